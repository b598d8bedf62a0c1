"""Stands between umqtt.simple and the socket, so that the client can never block or lose its place.

The client reads only from one whole, bounded packet, and its writes are joined and queued. Where
it would wait for a reply, Pending unwinds it, and the link picks the reply up on a later step.
docs/design.md lists the client's hazards, each with its answer.
"""

from umqtt.simple import MQTTClient

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The longest topic, a packet ID, and one byte more than a frame may have: a message that is cut
# to this size is still refused as too large.
_KEEP_BYTES = 2 + 256 + 2 + 2049


class Pending(Exception):
    pass


class Guard:
    def __init__(self, sock: "Any") -> None:
        self.socket = sock  # non-blocking, plain or TLS
        self.queued = bytearray()
        self.sending = b""  # TLS needs the same bytes again after a write that did not finish
        self.opened = False  # a write has succeeded, so the connection and handshake are done
        self.accepted = False  # by the broker, with CONNACK
        self.left = 0  # bytes still to come of the packet that is arriving
        self._byte = bytearray(1)
        self._header = self._length = self._shift = 0
        self._body: bytearray | None = None
        self._packet = b""
        self._at = 0

    def receive(self) -> "tuple[int, bytes] | None":
        """The next whole packet's first byte and body, if it has arrived. Does bounded work."""
        while self._body is None:
            if not self._check(self.socket.readinto(self._byte)):
                return None
            byte = self._byte[0]
            if not self._header:
                self._header, self._length, self._shift = byte, 0, 0
            else:
                self._length |= (byte & 0x7F) << self._shift
                self._shift += 7
                if byte < 0x80:
                    self._body, self.left = bytearray(), self._length
            if not self._header or (self._shift > 21 and self._body is None):
                raise OSError("not MQTT")
        if self.left:
            chunk = self.socket.read(min(self.left, 1024))
            self.left -= self._check(None if chunk is None else len(chunk))
            self._body.extend((chunk or b"")[: _KEEP_BYTES - len(self._body)])
            if self.left:
                return None
        packet = self._header, bytes(self._body)
        self._header, self._body = 0, None
        return packet

    def _check(self, count: "int | None") -> int:
        if count == 0:
            raise OSError("closed by the broker")
        return count or 0

    def offer(self, header: int, body: bytes) -> None:
        """Give the client a PUBLISH to read, if it is one that the client can take."""
        topic_bytes = int.from_bytes(body[:2], "big")
        if header & 4 or topic_bytes > 256 or 2 + topic_bytes + (header & 2) > len(body):
            raise OSError("bad PUBLISH")
        self._packet = bytes((header, len(body) & 0x7F | 0x80, len(body) >> 7)) + body
        self._at = 0

    def flush(self) -> None:
        if self.queued and not self.sending:
            self.sending, self.queued = bytes(self.queued), bytearray()
        if self.sending:
            count = self.socket.write(self.sending)
            if count:
                self.sending = self.sending[count:]
                self.opened = True

    # What the client takes for its socket:

    def read(self, count: int) -> bytes:
        data = self._packet[self._at : self._at + count]
        if len(data) < count:
            raise Pending
        self._at += count
        if self._at == len(self._packet):
            self._packet = b""
        return data

    def write(self, data: bytes, count: "int | None" = None) -> None:
        if len(self.queued) > 16384:  # only acknowledgements come past the link's own limit
            raise OSError("the broker is not reading")
        self.queued.extend(data[:count])

    def close(self, _: object = None) -> None:
        pass

    connect = setblocking = settimeout = close


class GuardedClient(MQTTClient):
    """connect() makes a blocking socket of its own. This closes it, and keeps the guard."""

    guard: "Guard | None" = None
    messages: "dict[bytes, bytes]"  # where the callback leaves the one that was just read

    @property
    def sock(self) -> "Guard | None":
        return self.guard

    @sock.setter
    def sock(self, unwanted: "Any") -> None:
        if unwanted:
            unwanted.close()
