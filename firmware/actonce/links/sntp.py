"""Bounds the clock by SNTP, without waiting for the reply."""

import os
import socket
import struct
import time

from machine import RTC

from actonce.links.wifi import Backoff

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.clock import Clock
    from actonce.links.wifi import Wifi


class Sntp:
    def __init__(
        self,
        clock: "Clock",
        wifi: "Wifi",
        host: str = "pool.ntp.org",
        port: int = 123,
        interval_s: int = 3600,
    ) -> None:
        self._clock = clock
        self._wifi = wifi
        self._host, self._port = host, port
        self._interval_ms = interval_s * 1000
        self._backoff = Backoff(4000, 300000)
        self._socket: socket.socket | None = None
        self._origin = b""
        self._asked_ms = self._refresh_ms = 0

    def step(self, now: int) -> None:
        try:
            if self._socket:
                self._listen(self._socket, now)
            elif (
                (now >= self._refresh_ms or not self._clock.trusted)
                and now >= self._backoff.due_ms
                and self._wifi.may_dial(self._host, now)
            ):
                self._ask()
        except OSError as error:
            print("sntp:", self._host, error)
            self._close()

    def _ask(self) -> None:
        address = self._wifi.address(self._host, self._port)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._socket.connect(address)
        self._origin = os.urandom(8)  # the server echoes it, which ties the reply to this request
        self._asked_ms = self._clock.now()
        self._socket.write(b"\x23" + bytes(39) + self._origin)

    def _listen(self, sock: "socket.socket", now: int) -> None:
        reply = sock.read(48)
        if reply and len(reply) == 48 and reply[24:32] == self._origin:
            seconds, fraction = struct.unpack("!II", reply[40:])
            # Mode 4 is a server. Leap 3, stratum 0 or 16 and time 0 all mean that it has no time.
            if reply[0] & 7 != 4 or reply[0] >> 6 == 3 or not 0 < reply[1] < 16 or not seconds:
                raise OSError("has no time")
            unix_s = (seconds - 2208988800) % (1 << 32)  # right across the wrap in 2036
            self._clock.observe(self._asked_ms, unix_s * 1000 + (fraction * 1000 >> 32))
            if self._clock.trusted:
                self._backoff.reset()
                self._refresh_ms = now + self._interval_ms
                # TLS checks a certificate's dates against the RTC, which counts from 2000.
                date = time.gmtime(unix_s - 946684800)
                RTC().datetime(date[:3] + (0,) + date[3:6] + (0,))
            self._close()
        elif now - self._asked_ms > 2000:
            raise OSError("no answer")

    def _close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None
        self._backoff.defer(self._clock.now())
