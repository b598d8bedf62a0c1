"""What one job has counted and found."""

import sys

from actonce_sim.torture.planted import plant

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce_sim.torture.station import Station


class Report:
    def __init__(self, job: "dict[str, Any]") -> None:
        self._job = job
        self.counts: dict[str, int] = {}
        self.violations: list[tuple[str, str]] = []  # the rule, and what broke it where
        self.output: dict[str, Any] = {}

    def count(self, name: str, amount: int = 1) -> None:
        self.counts[name] = self.counts.get(name, 0) + amount

    def flag(self, rule: str, text: str) -> None:
        if [pair[0] for pair in self.violations].count(rule) < 3:
            self.violations.append((rule, text))

    def enough(self) -> bool:
        """A search for a planted fault ends when the rule that it should break is broken."""
        return self._job.get("until") in [pair[0] for pair in self.violations]

    def prepare(self, station: "Station") -> None:
        if self._job.get("plant"):
            plant(self._job["plant"], station.board.loader.load)
        if self._job.get("trace"):
            see = station.see

            def traced(kind: str, *details: object) -> None:
                at = station.at()
                try:
                    if kind != "reading":  # print() belongs to the board on MicroPython
                        sys.stderr.write(f"{at >> 32}:{at & 0xFFFFFFFF} {kind} {details}\n")
                except OSError:  # the firmware must not take a closed pipe for its own trouble
                    sys.exit(1)
                see(kind, *details)

            station.see = traced  # type: ignore[method-assign]

    def judge(self, station: "Station", where: str) -> None:
        for rule, text in station.checker.finish():
            self.flag(rule, f"{where}: {text}")
