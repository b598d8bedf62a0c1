import argparse
import re
import statistics
from dataclasses import dataclass, field
from typing import Any

from actonce_host import client, talking
from actonce_host.errors import UsageError

_HELP = """\
Jog to two places far apart, measure each, and type its position.
Until that is done there are no soft limits, and endstops may act the wrong way: jog in short steps.
  f or r     jog one way or the other for {ms} ms; `f 1000` sets the time
  12.5       the carriage is at 12.5 mm
  q          leave the calibration as it was"""
_SPAN_MV, _NOISE_MV = 100, 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("channel", nargs="?", type=str.lower, help="default: the only actuator")
    add("--forget", action="store_true", help="drop the stored calibration, and use the profile's")
    client.add_arguments(parser, "20s")


def run(args: argparse.Namespace) -> int:
    with client.connect(args) as board:
        channels = board.operate("state")["channels"]
        actuators = [name for name in channels if channels[name]["kind"] == "actuator"]
        name = args.channel or (actuators[0] if len(actuators) == 1 else None)
        if not name or name not in actuators:
            raise UsageError(f"name an actuator; this board has {', '.join(actuators) or 'none'}")
        session = _Session(board, name)
        if args.forget:
            session.operate("forget")
            print(f"{name} has no stored calibration now.")
            return 0
        if (held := channels[name].get("heldBy")) is not None:
            raise UsageError(f"{name} is held by {held}: look at it, then use `actonce resolve`")
        session.boot = session.operate("begin")["boot"]
        try:
            result = session.converse()
            session.operate("store", **result)
        except BaseException:
            _abandon(session)
            raise
    wires = "; the motor's wires are reversed, which the board now allows for" * result["swapped"]
    print(f"Stored on the board{wires}.")
    return 0


def _abandon(session: "_Session") -> None:
    try:
        session.board.timeout_ms = min(session.board.timeout_ms, 5000)
        session.board.operate("stop", channel=session.name)
        session.operate("cancel")
    except (UsageError, OSError):
        talking.note("Restart the board to be sure that its stored calibration is in use.")


@dataclass
class _Session:
    board: client.Client
    name: str
    boot: str | None = None  # once begun; a restart brings the old polarity back
    jog_ms: int = 300
    gains_mv: list[int] = field(default_factory=list)  # per jog, as if each had been forward

    def operate(self, action: str, **fields: Any) -> dict[str, Any]:
        state = self._state()
        guard = {"boot": state["boot"], "seq": state["seq"]}
        return self.board.operate("calibrate", channel=self.name, action=action, **guard, **fields)

    def converse(self) -> dict[str, Any]:
        print(_HELP.format(ms=self.jog_ms))
        first: tuple[int, float] | None = None
        while True:
            try:
                text = input(f"{'second' if first else 'first'} point> ").strip().lower()
            except EOFError:
                text = "q"
            jog = re.fullmatch(r"(f|r|forward|reverse)\s*(\d{1,7})?\s*(ms)?", text)
            place = re.fullmatch(r"([+-]?\d{1,6}(?:\.\d*|,\d{1,2})?)\s*(mm)?", text)
            if text in ("q", "quit"):
                raise UsageError("nothing was stored")
            if jog:
                self.jog_ms = int(jog[2] or self.jog_ms)
                self._jog("forward" if text[0] == "f" else "reverse")
            elif not place:
                print("Type f, r, q, or a position in mm such as 12.5")
            else:
                point = self._millivolts(), float(place[1].replace(",", "."))
                if not first:
                    first = point
                elif result := self._result(first, point):
                    return result
                print(f"{point[1]:g} mm is {point[0]} mV")

    def _state(self) -> dict[str, Any]:
        state = self.board.operate("state")
        if self.boot not in (None, state["boot"]):
            raise UsageError("the board restarted; check the motor's supply, and begin again")
        return state

    def _millivolts(self) -> int:
        seen = [self._state()["channels"][self.name] for _ in range(5)]
        if not all(each["reading"] and each["reading"]["good"] for each in seen):
            raise UsageError(
                f"the sensor reads {seen[-1]['millivolts']} mV, outside min_mv to max_mv: "
                "check its wiring (docs/wiring.md)"
            )
        return round(statistics.fmean(each["millivolts"] for each in seen))

    def _jog(self, direction: str) -> None:
        self._state()
        arguments = {"direction": direction, "durationMs": self.jog_ms}
        # A short deadline: hands may be on the carriage soon after.
        answer = self.board.command(self.name, "jog", arguments, expires_in_ms=5000)
        if answer.get("state") != "confirmed":
            print(talking.describe(answer))
            return
        before, after = answer["evidence"]["before"], answer["evidence"]["value"]
        print(f"{before:g} mV to {after:g} mV")
        if abs(after - before) >= _NOISE_MV:
            self.gains_mv.append((after - before) * (1 if direction == "forward" else -1))

    def _result(self, first: tuple[int, float], second: tuple[int, float]) -> dict[str, Any] | None:
        rise_mv, rise_mm = second[0] - first[0], second[1] - first[1]
        if abs(rise_mv) < _SPAN_MV or not rise_mm:
            print(f"Too near the first point: jog until they are {_SPAN_MV} mV or more apart.")
        elif not self.gains_mv:
            print("No jog has moved it enough to show the motor's polarity: jog for longer.")
        elif min(self.gains_mv) < 0 < max(self.gains_mv):
            raise UsageError("the jogs disagree about its direction: check the bridge's wiring")
        else:
            points = {"firstMv": first[0], "firstMm": first[1]}
            points |= {"secondMv": second[0], "secondMm": second[1]}
            return points | {"swapped": self.gains_mv[0] * rise_mv * rise_mm < 0}
        return None
