"""A seeded run with every fault at once, then a calm in which every command must end.

The seed also picks the weather: the journal's size, and how often each fault comes.
"""

from actonce_sim.timebase import Chance
from actonce_sim.torture.checker import ERROR_MS
from actonce_sim.torture.station import CHANNELS, DRIFT_PPM, Station

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce_sim.torture.report import Report

    Document = dict[str, Any]

CUTS, FRAMES = 100, 1000  # a storm lasts until it has had both
STORM_MS, CALM_MS = 3600000, 60000  # the longest that each may take
_FAULTS = (
    "drive:jam", "drive:reversed", "drive:frozen-sensor", "drive:frozen-sensor",
    "drive:broken-wire", "relay:stuck", "relay:welded", "supply:stuck",
)  # fmt: skip
_STEPS_MS = (-3000000000, -3600000, -20000, -2000, -100, 100, 2000, 20000, 86400000)


class Storm:
    def __init__(self, paths: "list[str]", seed: int) -> None:
        self.below = Chance(seed).below
        self._raging = True
        pick = self.pick
        self._sntp = self.one_in(4)
        self.station = station = Station(paths, pick(1, 2, 3, 4, 6, 8, 8, 40), sntp=self._sntp)
        station.world.chance = Chance(self.below(1 << 31))
        station.listener, station.fuse = self._from_board, self._fuse
        station.drift_ppm = pick(-DRIFT_PPM, 0, DRIFT_PPM)
        self._loss, self._delay_ms = pick(3, 10, 50), pick(5, 20, 100)
        self._window = pick(2, 4, 9)  # commands unanswered at once; the inbox holds six
        self._cut_odds, self._fault_odds = pick(8, 12, 20), pick(30, 100, 400)
        self._clock_steps, self._flash_errors = self.one_in(2), self.one_in(4)
        self._reset_odds = pick(6, 100, 1000)
        self._flying: list[tuple[int, int, bool, Document]] = []  # due, order, to the board, frame
        self._handed: list[Document] = []  # to the broker, on this connection
        self._inside: set[str] = set()  # IDs that the board may still be working on
        self._open: dict[str, Document] = {}  # commands and cancels that are being resent
        self._generations = {name: 0 for name in CHANNELS}
        self._order = self._step_ms = self._resend_ms = self._horizon = self._resets = (
            self._spare_ms
        ) = 0
        self.issued: list[Document] = []

    def pick(self, *choices: "Any") -> "Any":
        return choices[self.below(len(choices))]

    def one_in(self, odds: int) -> bool:
        """Never, once the storm is over."""
        return self._raging and self.below(odds) == 0

    def run(self) -> None:
        station = self.station
        end_ms = station.time.unix_ms() + STORM_MS
        while station.cuts < CUTS or station.sent < FRAMES:
            if station.time.unix_ms() > end_ms:
                station.expect(False, "the board takes no more frames")
                return
            if not station.board.powered:
                station.time.sleep_ms(self.pick(0, 0, 0, 30, 30, 500))
                self._power_on()
            elif station.ready():
                self._act()
                self._harm()
            self._step()
        self._calm()

    def _calm(self) -> None:
        station = self.station
        self._raging = station.flash.failing = False
        station.world.faults.clear()
        self._step_clock(0)
        # A wrong time that is still on its way is a fault too, so the link loses it.
        self._flying = [each for each in self._flying if abs(each[3].get("wrongMs", 0)) <= ERROR_MS]
        # A clock that was told a wrong time keeps it for up to two hours, and a journal that
        # could not be written at boot stays shut. Both are mended by a restart.
        if station.checker.life in station.checker.misled or station.checker.flash_failed:
            station.cut()
        if not station.board.powered:
            self._power_on()
        self._drain()
        for name in sorted(CHANNELS):
            action = ("move_by", {"distanceMm": 1}) if name == "drive" else ("toggle", {})
            station.run(400, step_ms=20)  # timers end, and the last state heard is the latest
            station.time.sleep_ms(4000)  # every deadline passes, so the journal has room
            self._fly(True, {"op": "state"})
            self._drain()
            station.run(10)
            self._drain()
            probe = station.command("probe-" + name, name, action[0], action[1], 3000)
            self._issue(probe)
            self._drain()
            outcome = station.outcome(probe["id"])
            station.expect(outcome == "confirmed", f"in the calm, {probe['id']} is {outcome}")

    def _drain(self) -> None:
        station = self.station
        end_ms = station.time.unix_ms() + CALM_MS
        self._resend_ms = 0
        while self._open or self._flying or self._held() or not station.ready():
            if station.time.unix_ms() > end_ms:
                station.expect(False, f"in the calm, {sorted(self._open)} or a hold never ended")
                return
            self._step()

    def _step(self) -> None:
        station = self.station
        now = station.time.unix_ms()
        if now >= self._resend_ms and station.ready():
            self._resend_ms = now + 250
            for id in sorted(self._open):
                self._fly(True, self._open[id])
            if self._held() and self.below(2):
                self._fly(True, {"op": "resolve", "id": self._held()})
        flying = self._flying
        for entry in [entry for entry in flying if entry[0] <= now]:
            if not entry[2]:
                self._at_sender(entry[3])
            elif station.ready():
                self._at_board(entry[3])
            else:
                continue  # the broker keeps it
            flying.remove(entry)
        station.step(5 if station.broker.link or station.checker.energised else 20)

    # The link:

    def _fly(self, to_board: bool, frame: "Document") -> None:
        copies = 0 if self.one_in(self._loss) else 1 + self.one_in(6)
        for _ in range(copies):
            delay_ms = self.below(3000 if self.one_in(30) else self._delay_ms * self._raging + 1)
            self._order += 1
            self._flying.append(
                (self.station.time.unix_ms() + delay_ms, self._order, to_board, frame)
            )

    def _at_board(self, frame: "Document") -> None:
        station = self.station
        if frame.get("op") == "time":
            station.see("time_source", frame["wrongMs"])
        elif "expiresAt" in frame and frame["id"] not in station.checker.finals:
            self._inside.add(frame["id"])
            if 0 < frame["expiresAt"] - station.time.unix_ms() < 400 and self.one_in(4):
                station.flash.page_us = 400000  # the next write outlasts its deadline
        self._handed.append(frame)
        station.send(frame)

    def _from_board(self, document: "Document") -> None:
        if (
            document.get("id") in self.station.checker.finals
            or document.get("error") == "forgotten"
        ):
            self._inside.discard(document["id"])
        self._fly(False, document)

    def _redeliver(self) -> None:
        """What the board had not acknowledged comes again, as from a persistent session."""
        broker = self.station.broker
        for frame in self._handed[len(self._handed) - len(broker.unacknowledged) :]:
            self._fly(True, frame)
        broker.unacknowledged.clear()
        self._handed = []

    # The sender:

    def _at_sender(self, document: "Document") -> None:
        if "request" in document:
            wrong_ms = self._step_ms + self.pick(-ERROR_MS, 0, ERROR_MS)
            now = self.station.time.unix_ms() + wrong_ms
            frame = {"op": "time", "nonce": document["nonce"], "now": now, "wrongMs": wrong_ms}
            self._fly(True, frame)  # the board ignores a field that it does not know
        elif document.get("error") not in ("not_found", "conflict"):  # those answer other frames
            self.station.note(document)
            if document.get("id") in self.station.answers:
                self._open.pop(document["id"], None)

    def _held(self) -> "str | None":
        state = self.station.state
        held_by: str | None = state["channels"]["drive"]["heldBy"] if state else None
        return held_by

    def _next_id(self) -> str:
        return f"C{len(self.issued)}"

    def _issue(self, frame: "Document") -> None:
        self.issued.append(frame)
        self._open[frame["id"]] = frame
        self._horizon = max(self._horizon, frame["expiresAt"])
        self._fly(True, frame)

    def _act(self) -> None:
        station, roll = self.station, self.below(100)
        if roll < 12 or not self.issued:
            if len(self._open) < self._window:
                self._issue(self._invent())
            return
        if roll >= 24:
            return
        frame = self.issued[-1 - self.below(min(len(self.issued), self.pick(3, 12, 999)))]
        id = frame["id"]
        if roll < 18:
            self._fly(True, frame)
        elif roll == 18:
            self._fly(True, {"op": "get", "id": id})
        elif roll == 19:
            self._fly(True, {"op": "cancel", "id": id, "expiresAt": frame["expiresAt"]})
        elif roll == 20 and id in station.checker.finals and id in station.checker.commands:
            self._fly(True, dict(frame, command="pulse", args={"durationMs": 1}))
        elif roll == 21:
            scope = self.pick({}, {"id": id}, {"id": id}, {"channel": frame["channel"]})
            self._fly(True, dict(scope, op="stop"))
        elif roll == 22:
            self._fly(True, {"op": "state"})
        elif (
            self.one_in(self._reset_odds)
            and station.state
            and not station.state["journal"]["damage"]
        ):
            boot = station.state["boot"]
            self._fly(True, {"op": "reset_journal", "boot": boot, "horizon": self._horizon})

    def _invent(self) -> "Document":
        pick, below = self.pick, self.below
        channel = pick("relay", "relay", "lamp", "supply", "drive", "drive")
        run_ms = 1 + below(pick(20, 150))
        if channel == "drive":
            name, args = pick(
                ("move_to", {"positionMm": 48 + below(5)}),
                ("move_to", {"positionMm": 50}),
                ("move_by", {"distanceMm": pick(-2, -1, 0, 1, 2)}),
                ("jog", {"direction": pick("forward", "reverse"), "durationMs": run_ms}),
            )
        else:
            name, args = pick(
                ("toggle", {}),
                ("toggle", {}),
                ("set", {"on": below(2) == 0}),
                ("set", {"on": True, "forMs": 2 * run_ms}),
                ("pulse", {"durationMs": run_ms}),
            )
        if self.one_in(40):
            name, args = pick(("spin", {}), (name, dict(args, speed=3)))
        within_ms = below(pick(150, 400, 400, 1000, 1000, 3000)) - 20
        frame = self.station.command(self._next_id(), channel, name, args, within_ms)
        if self.one_in(4):
            self._generations[channel] += below(2)
            frame["generation"] = max(0, self._generations[channel] - pick(0, 0, 3))
        return frame

    # The faults:

    def _power_on(self) -> None:
        station = self.station
        self._redeliver()
        self._inside.clear()
        # After a reset the journal has room, so nothing but the horizon stands in the way.
        resets, self._resets = self._resets, len(station.checker.resets)
        due = self._resets > resets or (self._clock_steps and self.one_in(30))
        if due and self._raging and station.checker.attempts:
            self._turn_back()
        elif (self._clock_steps or self._step_ms) and self.one_in(2 if self._step_ms else 8):
            self._step_clock(0 if self._step_ms else self.pick(*_STEPS_MS))
        station.first_tick = self.pick(0, (1 << 30) - self.below(1000))
        station.flash.failing = False
        station.board.network.lookup_ms = self.pick(0, 0, 300)
        station.power_on()
        self._step_clock(self._step_ms)

    def _turn_back(self) -> None:
        """The worst for promise 1: commands that ran come again, and look as if still in time."""
        attempts = self.station.checker.attempts
        ran = [frame for frame in self.issued if frame["id"] in attempts]
        again = ran[-1 - self.below(min(len(ran), 20)) :][:4]
        self._step_clock(again[0]["expiresAt"] - 500 - self.station.time.unix_ms())
        self._spare_ms = self.station.time.unix_ms() + 600  # long enough to learn the wrong time
        for frame in again:
            self.station.answers.pop(frame["id"], None)
            self._open[frame["id"]] = frame

    def _step_clock(self, step_ms: int) -> None:
        self._step_ms = self.station.board.network.clock_error_ms = step_ms
        if self._sntp:
            self.station.see("time_source", step_ms)

    def _cut_comes(self, odds: int) -> bool:
        station = self.station
        return station.cuts < CUTS and station.time.unix_ms() > self._spare_ms and self.one_in(odds)

    def _fuse(self, kind: str) -> "int | None":
        station = self.station
        station.flash.erase_us = self.pick(45000, 400000)
        station.flash.page_us = 60000 if self.one_in(30) else 1000
        if self._flash_errors and kind == "program" and self.one_in(100):
            station.flash.failing = True
            station.see("flash_failing")
        if not self._cut_comes(self._cut_odds):
            return None
        return (0, 100, 1 + self.below(99))[self.below(2 if kind == "edge" else 3)]

    def _harm(self) -> None:
        station, faults = self.station, self.station.world.faults
        if self.one_in(self._fault_odds):
            faults.add(self.pick(*_FAULTS))
            if "drive:frozen-sensor" in faults:  # its last sample is then right on target
                self._issue(station.command(self._next_id(), "drive", "move_by", {"distanceMm": 0}))
        elif station.checker.energised and self.one_in(self._fault_odds):
            faults.add("drive:frozen-sensor")
        elif (faults or station.flash.failing) and self.one_in(50):
            faults.clear()
            station.flash.failing = False
        elif self._clock_steps and self.one_in(300):
            self._step_clock(0 if self._step_ms else self.pick(*_STEPS_MS))
        elif self._cut_comes(3 * self._cut_odds) or (
            len(station.checker.resets) > self._resets and self.one_in(4)
        ):
            station.cut()
        elif len(self._inside) <= 1 and self.one_in(40 if station.checker.energised else 400):
            # With more inside, a result could be written and dropped before anyone heard it.
            station.see("hang_up")
            station.broker.hang_up()
            self._redeliver()


def run(job: "Document", report: "Report") -> None:
    for seed in range(job["seed"], job["seed"] + job["count"]):
        storm = Storm(job["paths"], seed)
        station = storm.station
        report.prepare(station)
        try:
            storm.run()
        except Exception as error:
            if job.get("trace"):
                raise
            report.flag("crash", f"seed {seed}: {error!r}")
        report.judge(station, f"seed {seed}")
        report.count("seeds")
        report.count("power cuts", station.cuts)
        report.count("frames in", station.sent)
        report.count("frames out", station.heard)
        report.count("commands", len(storm.issued))
        report.count("edges", len(station.checker.edges))
        report.count("resets", len(station.checker.resets))
        for _, final in station.checker.finals.values():
            report.count("/".join(["final", final["state"], final.get("reason", "")]).rstrip("/"))
        if report.enough():
            return
