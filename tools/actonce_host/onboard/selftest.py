"""The board's half of `actonce selftest`. It touches no pin, and reads no identifier."""

import gc
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from actonce_host.onboard.common import tell, watchdog  # noqa: TC004 (shared globals)

_time: "Any" = time
_gc: "Any" = gc
_SCRATCH = "/selftest.tmp"


def _timed(count: int, work: "Callable[[int], object]") -> "list[int]":
    """The median and the longest of `count` runs, in microseconds."""
    spans = []
    for turn in range(count):
        watchdog.feed()
        start = _time.ticks_us()
        work(turn)
        spans.append(_time.ticks_diff(_time.ticks_us(), start))
    spans.sort()
    return [spans[count // 2], spans[-1]]


def _write(path: str, size: int, turn: int) -> None:
    data = bytes([turn & 0xFF]) * size
    with open(path, "wb") as file:
        file.write(data)


def _holds(size: int, turn: int) -> bool:
    with open(_SCRATCH, "rb") as file:
        return file.read() == bytes([turn & 0xFF]) * size


def _writes(size: int, count: int) -> "list[int]":
    spans = _timed(count, lambda turn: _write(_SCRATCH, size, turn))
    if not _holds(size, count - 1):
        raise OSError(5)
    return spans


def _rename() -> bool:
    _write(_SCRATCH, 8, 1)
    _write(_SCRATCH + "2", 8, 2)
    os.rename(_SCRATCH + "2", _SCRATCH)
    return _holds(8, 2)


def _nvs() -> "list[int]":
    nvs = __import__("esp32").NVS("actonce")

    def cycle(turn: int) -> None:
        nvs.set_i32("selftest", turn)
        nvs.commit()
        if nvs.get_i32("selftest") != turn:
            raise OSError(5)

    spans = _timed(10, cycle)
    nvs.erase_key("selftest")
    nvs.commit()
    return spans


def _nvs_missing() -> object:
    try:
        return __import__("esp32").NVS("actonce").get_i32("never-set")
    except OSError as error:
        return error.args[0]


def _heap() -> object:
    gc.collect()
    return _gc.mem_free()


def _second() -> "list[int]":
    """One second's sleep, in ms by the ticks and by the wall clock."""
    ticks, wall = _time.ticks_ms(), time.time_ns()
    _time.sleep_ms(1000)
    return [_time.ticks_diff(_time.ticks_ms(), ticks), (time.time_ns() - wall) // 1000000]


def measure() -> None:
    probes: list[tuple[str, Callable[[], object]]] = [
        ("heap", _heap),
        ("collect", lambda: _timed(5, lambda _: gc.collect())),
        ("period", lambda: _time.ticks_add(0, -1) + 1),
        ("epoch", lambda: time.gmtime(0)[0]),
        ("second", _second),
        ("block", lambda: os.statvfs("/")[0]),
        ("free", lambda: os.statvfs("/")[0] * os.statvfs("/")[3]),
        ("small", lambda: _writes(96, 200)),  # enough to meet several erases
        ("large", lambda: _writes(4000, 10)),
        ("rename", _rename),
        ("nvs", _nvs),
        ("nvs_missing", _nvs_missing),
        ("umqtt", lambda: bool(__import__("umqtt.simple"))),
    ]
    for name, probe in probes:
        try:
            tell("measured", [name, probe()])
        except Exception as error:
            tell("raised", [name, repr(error)])
    for path in (_SCRATCH, _SCRATCH + "2"):
        try:
            os.remove(path)
        except OSError:
            pass
