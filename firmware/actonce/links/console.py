"""Lines of JSON on the USB console, which it shares with log lines and the REPL.

A write to stdout blocks once the UART's FIFO is full, so this one never outruns the baud rate.
"""

import select
import sys

from actonce.native import Native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce.app import App
    from interfaces import Document

_RING_BYTES = 259  # stdin's buffer, which drops what does not fit without a sign
_BYTES_PER_MS = 11  # at 115200 baud
_AUDIENCE_MS = 60000  # it falls silent this long after the last line from a host


class Console:
    """`native_usb` writes block for 200 ms or more when a host leaves, so they wait for quiet."""

    def __init__(self, app: "App", native_usb: bool) -> None:
        self._app = app
        self._native_usb = native_usb
        self._native: Native | None = None  # made when a host first speaks
        self._stdin: Any = sys.stdin.buffer
        self._poll: Any = select.poll()
        self._poll.register(sys.stdin, select.POLLIN)
        self._byte = bytearray(1)
        self._line = bytearray()
        self._unsent = bytearray()
        self._run = 0  # bytes read since stdin was last empty
        self._torn = self._dropped = False
        self._heard_ms = self._wrote_ms = -_AUDIENCE_MS

    def read(self, now: int) -> bool:
        """Take at most one line. Returns True if more may be ready."""
        for _ in range(64):
            for _ in self._poll.ipoll(0):
                break
            else:
                self._run = 0
                return False
            self._stdin.readinto(self._byte)
            self._run += 1
            if self._byte[0] in b"\r\n":
                self._take(now)
            elif len(self._line) <= 2048:  # one more than a frame may have, so it is refused
                self._line.extend(self._byte)
            # A frame that has lost a digit may still parse, and must not run.
            self._torn = self._torn or self._run >= _RING_BYTES
            if not self._line:
                break
        return True

    def write(self, now: int) -> None:
        if not self._native:
            return
        if now - self._heard_ms >= _AUDIENCE_MS:
            if self._unsent:
                self._unsent = bytearray()
        elif self._unsent:
            count = min((now - self._wrote_ms) * _BYTES_PER_MS, 96)
            if count and (not self._native_usb or self._app.controller.quiet()):
                sys.stdout.buffer.write(self._unsent[:count])
                self._wrote_ms = self._app.clock.now()
                self._unsent[:count] = b""
                self._unsent = self._unsent or bytearray()  # an emptied one keeps its room
        elif self._dropped:
            self._dropped = False
            self._native.greet()
        else:
            self._native.step(now)

    def needed_ms(self, now: int) -> int:
        return now if self._unsent else self._heard_ms

    def _take(self, now: int) -> None:
        line, torn = bytes(self._line).strip(), self._torn
        self._line, self._torn, self._heard_ms = bytearray(), False, now
        app = self._app
        if not self._native:
            self._native = Native(
                app.controller, self._send, dict(app.operations, records=self._list)
            )
        if line and torn:
            self._send("", "console: a line came too fast, and was dropped")
        elif line:
            self._native.receive(line)

    def _send(self, topic: str, text: str) -> None:
        if len(self._unsent) >= 4096:
            self._dropped = True
        elif self._app.clock.now() - self._heard_ms < _AUDIENCE_MS:
            self._unsent.extend(text.encode() + b"\r\n")

    def _list(self, fields: "Document") -> None:
        from actonce.seldom.listing import page

        self._send("events", page(self._app.controller, fields))
