"""The Wi-Fi station: joining, asking the time, and when it is safe to look up a name."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from actonce.controller import Controller


class Backoff:
    """Doubling waits up to a cap, each at random in its upper half, so that a fleet spreads out."""

    due_ms = 0
    failures = 0  # set it to 0 to start again from the shortest wait

    def defer(self, now: int, first_ms: int, cap_ms: int) -> None:
        wait_ms = min(first_ms << min(self.failures, 10), cap_ms)
        self.due_ms = now + wait_ms * (256 + os.urandom(1)[0]) // 512
        self.failures += 1


class Wifi:
    up = False
    time_server: "tuple[str, int, int] | None" = None  # host, port, and ms between exchanges
    _exchange: "Iterator[bool] | None" = None
    _refresh_ms = 0

    def __init__(self, controller: "Controller", station: "Any", ssid: str, password: str) -> None:
        self._controller = controller
        self._station = station
        self._credentials = ssid, password
        self._joining = Backoff()
        self._asking = Backoff()

    def step(self, now: int) -> None:
        if self._station.isconnected() != self.up:
            self.up = not self.up
            self._controller.log("wifi:", "up" if self.up else "down")
        joining = self._joining
        if self.up:
            if now - joining.due_ms > 60000:
                joining.failures = 0
        elif now >= joining.due_ms and self._controller.quiet():
            joining.defer(now, 20000, 120000)  # joining takes seconds, so no try is shorter
            try:
                self._station.disconnect()
                self._station.connect(*self._credentials)
            except OSError as error:
                self._controller.log("wifi:", error)
        if self.time_server:
            self._keep_time(now, self.time_server)

    def _keep_time(self, now: int, server: "tuple[str, int, int]") -> None:
        clock = self._controller.clock
        if (
            not self._exchange
            and (now >= self._refresh_ms or not clock.trusted)
            and now >= self._asking.due_ms
            and self.may_dial(server[0], now)
        ):
            from actonce.seldom.sntp import exchange

            self._exchange = exchange(clock, server[0], server[1], self._controller.log)
        if self._exchange:
            for answered in self._exchange:
                if not answered:
                    return
                self._asking.failures, self._refresh_ms = 0, now + server[2]
            self._exchange = None
            self._asking.defer(clock.now(), 4000, 300000)

    def may_dial(self, host: str, now: int) -> bool:
        """A name lookup blocks for seconds, so it also waits for any timer that is nearly due."""
        if not self.up or not self._controller.quiet():
            return False
        for channel in self._controller.channels:
            if channel.due_ms is not None and channel.due_ms - now < 20000:
                return host.replace(".", "").isdigit()
        return True
