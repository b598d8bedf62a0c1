"""A meter's pulse output, and the wake-up pin that it may be wired to.

Set `world.plants[NAME].load_w`; nothing flows while a channel named "supply" is open. `pulses` is
the truth. Fault: NAME:bounce (every edge chatters).
"""

from actonce_sim import chip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce_sim.board import Board

FAULTS = ("bounce",)
_EXT0_WAKE, _TIMER_WAKE = 2, 4
_WIDTH_MS = 40
_RTC_PINS = {
    "esp32": (0, 2, 4, 12, 13, 14, 15, 25, 26, 27, 32, 33, 34, 35, 36, 37, 38, 39),
    "esp32s3": tuple(range(22)),
}


class Waker:
    """The chip's ext0: one RTC pin whose level ends deep sleep. Each boot must arm it anew."""

    def __init__(self, board: "Board") -> None:
        self._board = board
        self._pins = _RTC_PINS.get(board.settings["device"].get("chip", "esp32"))
        self._armed = (0, 0, 0)  # boot, pin, level
        self._woke_boot = 0
        machine = board.fakes["machine"]
        machine.EXT0_WAKE, machine.wake_reason = _EXT0_WAKE, self._reason
        if self._pins:
            board.fakes["esp32"].wake_on_ext0 = self._arm
        board.world.movers.append(self.watch)

    def _arm(self, pin: "Any", level: bool) -> None:
        if pin.number not in (self._pins or ()):
            raise ValueError("invalid pin")
        self._armed = (self._board.boots, pin.number, int(level))

    def _reason(self) -> int:
        return _EXT0_WAKE if self._woke_boot == self._board.boots else _TIMER_WAKE

    def watch(self) -> None:
        board, (boot, pin, level) = self._board, self._armed
        asleep = not board.powered and board.cause == chip.DEEP_SLEEP and boot == board.boots
        if asleep and board.world.inputs[pin]() == level:
            board.wake_ms, self._woke_boot = board.time.unix_ms(), boot + 1


class Source:
    def __init__(self, board: "Board", name: str, config: "dict[str, Any]", load_w: int) -> None:
        self._world = world = board.world
        self._bounce = name + ":bounce"
        self._pin = config.get("pulse_pin")
        self._pulse_w_ms = 3600000000 // config.get("pulses_per_kwh", 1000)
        self._w_ms = 0
        self._moved_ms = world.time.unix_ms()
        self._ends_ms: int | None = None
        self._active = False
        self.load_w = load_w
        self.pulses = 0
        if self._pin is not None:
            active_low = config.get("pulse_active_low", True)
            world.inputs[self._pin] = lambda: int(self._active != active_low)
            world.movers.append(self._move)

    def set(self, active: bool) -> None:
        """Move the line, as a pulse or as interference does."""
        for level in (active, not active, active)[: 3 if self._bounce in self._world.faults else 1]:
            self._active = level
            self._interrupt()

    def _interrupt(self) -> None:
        if self._pin in self._world.watchers:
            self._world.watchers[self._pin]()

    def _move(self) -> None:
        now, supply = self._world.time.unix_ms(), self._world.plants.get("supply")
        if not supply or supply.closed():
            self._w_ms += self.load_w * (now - self._moved_ms)
        self._moved_ms = now
        if self._ends_ms is not None and now >= self._ends_ms:
            self._ends_ms = None
            self.set(False)
        while self._w_ms >= self._pulse_w_ms:
            self._w_ms -= self._pulse_w_ms
            self.pulses += 1
            late_ms = self._w_ms // max(1, self.load_w)
            if late_ms < _WIDTH_MS:
                self._ends_ms = now + _WIDTH_MS - late_ms
                self.set(True)
            else:  # it came and went during a flash erase, and soft interrupts run only now
                self._interrupt()


def plant(board: "Board", name: str, config: "dict[str, Any]", options: "dict[str, Any]") -> Source:
    source = Source(board, name, config, options.get("load_w", 0))
    if not hasattr(board.fakes["machine"], "wake_reason"):
        Waker(board)
    return source
