"""What a channel kind is built from: its arguments, its latest sample and its base class."""

from actonce.strictjson import dumps, fold, whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce.clock import Clock
    from interfaces import Document

_SCALARS = (bool, int, str)


class Rejected(Exception):
    """Raised before a start. Its args are a reason, such as "invalid_args", and a detail."""


class Args:
    """A command's arguments. One that plan() does not take makes the command `invalid_args`."""

    def __init__(self, values: "Document") -> None:
        self.left = dict(values)

    def has(self, name: str) -> bool:
        return fold(name) in self.left

    def take(self, name: str) -> "Any":
        """The value as parsed, or None. A fraction is a pair: 40.3 is (403, -1)."""
        return self.left.pop(fold(name), None)

    def flag(self, name: str) -> bool:
        value = self.take(name)
        if not isinstance(value, bool):
            raise Rejected("invalid_args", name + " must be true or false")
        return value

    def choice(self, name: str, options: "tuple[str, ...]") -> str:
        value = self.take(name)
        if not isinstance(value, str) or fold(value) not in options:
            raise Rejected("invalid_args", name + " must be " + " or ".join(options))
        return fold(value)

    def number(self, name: str, low: int, high: int, places: int = 0) -> int:
        """An integer from `low` to `high`. With places=3, in thousandths: 40.3 gives 40300."""
        value = whole(self.take(name))
        if type(value) is int:
            value *= 10**places
        elif places and isinstance(value, tuple) and value[1] < 0:
            unit = 10 ** min(-value[1], 2100)  # no frame has that many digits
            value = (value[0] * 10**places + unit // 2) // unit
        if type(value) is not int or not low <= value <= high:
            span = dumps((low, -places)) + " to " + dumps((high, -places))
            kind = "a number" if places else "an integer"
            raise Rejected("invalid_args", f"{name} must be {kind} from {span}")
        return value


class Sample:
    """A channel's latest reading. Its time means something only on the clock that stamped it."""

    def __init__(self, clock: "Clock", source: str, unit: "str | None", places: int) -> None:
        self.clock = clock
        self.source = source
        self.unit = unit
        self.places = places
        self.value: Any = None
        self.good = False
        self.at_ms = 0
        self.new = False  # since the latest start; a millisecond is too coarse to tell

    def take(self, value: "Any", good: bool = True, age_ms: int = 0) -> None:
        """`value` is a bool, an integer or a short text. Anything else is a bad reading."""
        self.good = good and type(value) in _SCALARS
        if self.good:
            self.value = value
        self.at_ms = self.clock.now() - age_ms
        self.new = True


def shown(value: "Any", places: "int | None") -> "Any":
    return (value, -places) if places and value is not None else value


class Channel:
    """Subclass it, and give plan(), start(), poll() and release(). None of them may wait.

    A command passes through plan(), ready(), start(), then tick() and poll() until there is a
    result, and finish(). An exception from start() onwards ends it as unknown/driver_error.
    """

    kind = "custom"
    run_limit_ms = 60000  # the controller ends an attempt that outlasts it
    lead_ms = 0  # the longest that start() may put off the output's edge
    energised = False  # a motor or pulsed coil is on outside any command, so flash must wait
    awake = False  # an output or a timer would not survive deep sleep
    due_ms: "int | None" = None  # the uptime at which a timer needs tick()
    changed = False  # set it to have `state` published
    kept: "Any" = None  # a bool, integer or short text that restore() gets after a reboot
    before: "Any" = None  # the reading before the start, if the evidence should show it
    started_ms: "int | None" = None

    def __init__(
        self,
        name: str,
        clock: "Clock",
        source: str = "sensor",
        unit: "str | None" = None,
        places: int = 0,
        hold: bool = False,
        pacing_ms: int = 0,
        sample_age_ms: int = 200,
        dwell_ms: int = 0,
    ) -> None:
        self.name = name
        self.clock = clock
        self.sample = Sample(clock, source, unit, places)
        self.hold = hold
        self.pacing_ms = pacing_ms
        self.sample_age_ms = sample_age_ms
        self.dwell_ms = dwell_ms
        self._within_ms: int | None = None

    def plan(self, command: str, args: Args) -> "Any":
        """Check a command, with no side effect. Return what start() needs, or None if unknown."""

    def ready(self, plan: "Any") -> bool:
        """The last check before the reservation. False waits as `busy`; Rejected refuses."""
        return True

    def start(self, plan: "Any") -> None:
        """Drive. The command is on flash and its deadline has not passed."""

    def tick(self, now: int) -> None:
        """Called on every step, running or not: take samples and serve timers."""

    def poll(self, elapsed_ms: int) -> "str | None":
        """None while it runs; then "confirmed", "no_evidence", or the reason that it failed."""

    def finish(self, result: str) -> None:
        """The attempt is over, and its result is about to be written."""
        self.release()

    def release(self) -> None:
        """Switch every output off, now."""

    def stop(self) -> None:
        """A stop has named this channel."""

    def restore(self, kept: "Any") -> None:
        """Called once at boot. `kept` is None if the last attempt's outcome is not known."""

    def state(self, now: int) -> "Document":
        sample = self.sample
        document: Document = {"kind": self.kind, "reading": None}
        if sample.value is not None:
            document["reading"] = {
                "source": sample.source,
                "value": shown(sample.value, sample.places),
                "unit": sample.unit,
                "ageMs": max(0, now - sample.at_ms),
                "good": sample.good,
            }
        return document

    def begin(self, now: int) -> None:
        self.started_ms = now
        self.sample.new = False
        self._within_ms = None

    def fresh(self, now: "int | None" = None) -> bool:
        """The sample is good, from this boot, and young enough."""
        sample = self.sample
        age_ms = (self.clock.now() if now is None else now) - sample.at_ms
        return sample.good and sample.clock is self.clock and 0 <= age_ms <= self.sample_age_ms

    def witnessed(self, now: "int | None" = None) -> bool:
        """The sample is fresh, and was taken at or after the start."""
        return self.fresh(now) and self.sample.new and self.sample.at_ms >= (self.started_ms or 0)

    def shows(self, target: int, tolerance: int = 0) -> bool:
        """This attempt's samples have been within tolerance for the dwell time."""
        if not self.witnessed() or abs(self.sample.value - target) > tolerance:
            self._within_ms = None
            return False
        if self._within_ms is None:
            self._within_ms = self.sample.at_ms
        return self.sample.at_ms - self._within_ms >= self.dwell_ms
