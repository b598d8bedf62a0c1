"""The benchmark's measurements that run inside MicroPython. The job comes as JSON on stdin.

Each runs in a process of its own, on the compiled firmware, through its MQTT link.
"""

import gc
import json
import sys
import time as host

from actonce_sim import Board, FakeBroker, Flash, VirtualTime
from actonce_sim.timebase import Chance, RealTime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Job = dict[str, Any]


def cpu_us() -> int:
    """Processor time, which other work on the host hardly changes."""
    return int(host.clock() * 1000000)  # type: ignore[attr-defined]


def median(values: "list[int]") -> int:
    return sorted(values)[len(values) // 2]


def live_bytes() -> int:
    gc.collect()
    return gc.mem_alloc()  # type: ignore[attr-defined,no-any-return]


class Driver:
    """Sends toggles with 36-character IDs, and keeps nothing that would grow."""

    def __init__(self, job: "Job", flash: Flash, time: "VirtualTime | None" = None) -> None:
        self.broker = FakeBroker()
        self.broker.on_publish = self._hear
        self.board = Board(job["settings"], job["paths"], self.broker, flash, time)
        self.board.world.on_edge = self._see
        self.topic = "devices/" + job["settings"]["device"]["name"] + "/commands"
        self.chance = Chance(7)
        self.edges = self.edge_us = 0
        self.last = b""

    def _hear(self, message: "tuple[str, bytes]") -> None:
        if message[0].endswith("events"):
            self.last = message[1]

    def _see(self, _: object) -> None:
        self.edges += 1
        self.edge_us = self.board.flash.modelled_us

    def boot(self) -> None:
        self.board.reboot()
        self.await_online()

    def await_online(self) -> None:
        if not self.board.run(60000, lambda: self.board.app.mqtt.drained()):
            raise RuntimeError(self.board.log)

    def frame(self, command: str = '"channel":"relay","command":"toggle"') -> bytes:
        id, expires_ms = self.chance.bytes(18).hex(), self.board.time.unix_ms() + 5000
        return f'{{"id":"{id}",{command},"expiresAt":{expires_ms}}}'.encode()

    def ask(self, frame: bytes, expected: bytes) -> None:
        self.last = b""
        self.broker.publish(self.topic, frame)
        if not self.board.run(5000, lambda: expected in self.last):
            raise RuntimeError(self.last)

    def toggle(self) -> int:
        """Returns the modelled flash time from the frame to the edge, in microseconds."""
        before_us, edges = self.board.flash.modelled_us, self.edges
        self.ask(self.frame(), b'"confirmed"')
        if self.edges != edges + 1:
            raise RuntimeError("confirmed without exactly one edge")
        self.board.time.sleep_ms(20)
        return self.edge_us - before_us

    def fill(self, capacity: int) -> None:
        for _ in range(capacity + 128):
            self.toggle()


def used_kib(volume: "Any") -> int:
    info = volume.statvfs("/")
    return int((info[2] - info[3]) * 4)


def append_log(job: "Job") -> "Job":
    """The baseline: two 96-byte records a command, in two logs that take turns."""
    flash = Flash()
    volume, count = flash.volume(), min(job["commands"], 20000)
    flash.wear, flash.erases = [0] * flash.blocks, 0
    first_us = []
    for number in range(count):
        for record in range(2):
            before_us = flash.modelled_us
            with volume.open(
                f"/log{number // 512 % 2}", "ab" if number % 512 or record else "wb"
            ) as log:
                log.write(bytes(96))
            if not record:
                first_us.append(flash.modelled_us - before_us)
    return {
        "erases_per_command": flash.erases / count,
        "frame_to_edge_ms": median(first_us) / 1000,
        "commands_to_wear_out": count * 100000 // max(flash.wear),
    }


def endurance(job: "Job") -> "Job":
    flash, count = Flash(), job["commands"]
    driver = Driver(job, flash)
    edge_us, heap = [0] * min(count, 5000), [0] * 10
    driver.board.volume = flash.volume()
    empty_kib, space_kib = used_kib(driver.board.volume), 0
    driver.board.reload = False  # so that the fakes, installed here, stay in place
    driver.board.loader.start(driver.board.volume, {}, False)
    fakes = live_bytes()
    driver.boot()
    driver.board.reload = True
    driver.fill(512)
    flash.erases = 0
    for number in range(count):
        edge_us[number % len(edge_us)] = driver.toggle()
        if (number + 1) % (count // 10) == 0:
            driver.board.run(100, step_ms=10)
            driver.broker.retained.clear()
            heap[min(9, number // (count // 10))] = live_bytes() - fakes
            space_kib = max(space_kib, used_kib(driver.board.volume) - empty_kib)
    result = {
        "erases_per_command": flash.erases / count,
        "frame_to_edge_ms": median(edge_us) / 1000,
        "frame_to_edge_worst_ms": max(edge_us) / 1000,
        "commands_to_wear_out": (count + 640) * 100000 // max(flash.wear),
        "heap_kib": [size / 1024 for size in heap],
        "space_kib": space_kib,
    }
    frame = driver.frame()
    driver.ask(frame, b'"confirmed"')
    writes = flash.programs + flash.erases
    driver.ask(frame, b'"confirmed"')
    driver.ask(b'{"op":"get",' + frame[1:], b'"confirmed"')
    driver.ask(frame[:-1], b'"malformed"')
    driver.broker.hang_up()
    driver.board.run(5)
    driver.await_online()
    result["needless_writes"] = flash.programs + flash.erases - writes
    before_us, started_us = flash.modelled_us, cpu_us()
    driver.board.reboot()
    result["boot_host_ms"] = (cpu_us() - started_us) / 1000
    result["boot_flash_ms"] = (flash.modelled_us - before_us) / 1000
    return result


def idle(job: "Job") -> "Job":
    """Bytes allocated by 1,000 steps, a millisecond apart, between two pings. Fakes count too."""
    driver = Driver(job, Flash())
    driver.boot()
    driver.toggle()
    driver.board.run(1000)
    step, time = driver.board.app.step, driver.board.time
    gc.disable()
    before = live_bytes()
    for _ in range(1000):
        step()
        time.spend_us(1000)
    allocated = gc.mem_alloc() - before  # type: ignore[attr-defined]
    return {"bytes": allocated}


def scale(job: "Job") -> "Job":
    """Both volumes exist throughout, so that the collector has the same work in each run."""
    flashes = {512: Flash(), 5120: Flash(5120)}
    result: Job = {}
    for capacity in sorted(flashes):
        flash = flashes[capacity]
        job["settings"]["journal"] = {"capacity": capacity}
        driver = Driver(job, flash)
        driver.boot()
        driver.fill(capacity)
        before = flash.erases, flash.modelled_us
        laps_us = []
        for _ in range(7):
            started_us = cpu_us()
            for _ in range(320):
                driver.toggle()
            laps_us.append(cpu_us() - started_us)
        result[str(capacity)] = {
            "erases": (flash.erases - before[0]) / 2240,
            "flash_ms": (flash.modelled_us - before[1]) / 2240000,
            "host_ms": median(laps_us) / 320000,
        }
    return result


class _Busy(RealTime):
    """The host's own time, plus the modelled time of the flash."""

    _spent_us = 0

    def spend_us(self, us: int) -> None:
        self._spent_us += us

    def unix_us(self) -> int:
        return super().unix_us() + self._spent_us


def flood(job: "Job") -> "Job":
    """A frame is always waiting: old duplicates, gets, new commands, cancels and 2 KiB of JSON."""
    driver = Driver(job, Flash(), _Busy())
    board, broker = driver.board, driver.broker
    driver.boot()
    old = driver.frame()
    driver.ask(old, b'"confirmed"')
    for _ in range(40):
        driver.toggle()
    move = '"channel":"drive","command":"move_to","args":{"positionMm":80}'
    driver.ask(driver.frame(move), b'"executing"')
    pin = job["settings"]["channels"]["drive"]["sensor_pin"]
    read, stamps, frames = board.world.voltages[pin], [], 0

    def stamped() -> int:
        stamps.append(board.time.unix_us())
        return read()

    board.world.voltages[pin] = stamped
    heavy = b'{"op":"state","x":[' + b"1," * 1000 + b"1]}"
    edges = driver.edges
    while driver.edges == edges:
        if len(broker.unacknowledged) < 2:
            fresh = driver.frame()
            for frame in (
                old,
                b'{"op":"get",' + old[1:],
                fresh,
                b'{"op":"cancel",' + fresh[1:],
                heavy,
            ):
                broker.publish(driver.topic, frame)
                frames += 1
        board.step()
    gaps_us = [stamps[at] - stamps[at - 1] for at in range(1, len(stamps))]
    return {"longest_gap_ms": max(gaps_us) / 1000, "frames": frames}


def main() -> None:
    job = json.loads(sys.stdin.readline())
    sys.stdout.write(json.dumps(globals()[job["name"]](job)))
