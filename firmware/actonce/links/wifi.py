"""The Wi-Fi station, and when it is safe to look up a name."""

import os
import socket

import network

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.controller import Controller


class Backoff:
    """Doubling waits up to a cap, each at random in its upper half, so that a fleet spreads out."""

    def __init__(self, first_ms: int, cap_ms: int) -> None:
        self._first_ms = self._wait_ms = first_ms
        self._cap_ms = cap_ms
        self.due_ms = 0

    def defer(self, now: int) -> None:
        self.due_ms = now + self._wait_ms * (256 + os.urandom(1)[0]) // 512
        self._wait_ms = min(2 * self._wait_ms, self._cap_ms)

    def reset(self) -> None:
        self._wait_ms = self._first_ms


class Wifi:
    def __init__(self, controller: "Controller", ssid: str, password: str = "") -> None:
        self._controller = controller
        self._credentials = ssid, password
        self._backoff = Backoff(20000, 120000)  # joining takes seconds, so no try is shorter
        self._station = network.WLAN(network.WLAN.IF_STA)
        self._station.active(True)
        # The driver's own retries have no pause; its power saving delays frames.
        self._station.config(reconnects=0, pm=network.WLAN.PM_NONE)
        self.up = False

    def step(self, now: int) -> None:
        if self._station.isconnected() != self.up:
            self.up = not self.up
            print("wifi:", "up" if self.up else "down")
        if self.up:
            if now - self._backoff.due_ms > 60000:
                self._backoff.reset()
        elif now >= self._backoff.due_ms and self._controller.quiet():
            self._backoff.defer(now)
            try:
                self._station.disconnect()
                self._station.connect(*self._credentials)
            except OSError as error:
                print("wifi:", error)

    def may_dial(self, host: str, now: int) -> bool:
        """A name lookup blocks for seconds, so it also waits for any timer that is nearly due."""
        if not self.up or not self._controller.quiet():
            return False
        for channel in self._controller.channels:
            if channel.due_ms is not None and channel.due_ms - now < 20000:
                return host.replace(".", "").isdigit()
        return True

    def address(self, host: str, port: int) -> "tuple[str, int]":
        address: tuple[str, int] = socket.getaddrinfo(host, port)[0][-1]  # type: ignore[assignment]
        return address
