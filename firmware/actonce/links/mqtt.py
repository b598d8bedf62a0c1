"""An MQTT session that keeps itself up: connect, subscribe, say online, ping, back off."""

import socket
from errno import EINPROGRESS  # `errno.X` is folded to the compiling port's number

from actonce.links.guard import Guard, GuardedClient, Pending
from actonce.links.wifi import Backoff

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from actonce.controller import Controller
    from actonce.links.wifi import Wifi
    from interfaces import Step


class MqttLink:
    def __init__(
        self,
        controller: "Controller",
        wifi: "Wifi",
        base: str,
        host: str,
        port: int,
        client_id: str,
        user: "str | None" = None,
        password: str = "",
        keepalive_s: int = 30,
        tls: "Any" = None,
    ) -> None:
        # Topics, and what gets each message with its retain flag. Add to it before connecting.
        self.routes: dict[bytes, Callable[[bytes, bool], object]] = {}
        # Called on going online, and again after messages had to be dropped.
        self.greeters: list[Callable[[], object]] = []
        self.talkers: list[Step] = []  # stepped while online
        self.online = False
        self._controller = controller
        self._wifi = wifi
        self._base = base  # of this device's own topics
        self._host, self._port, self._tls = host, port, tls
        self._keepalive_ms = keepalive_s * 1000
        # Bytes throughout: the client counts a str's characters as its length.
        self._client: Any = GuardedClient(client_id.encode(), "", port, keepalive=keepalive_s)
        if user:
            self._client.user, self._client.pswd = user.encode(), password.encode()
        self._client.set_last_will((base + "availability").encode(), b"offline", True, 1)
        self._client.set_callback(self._keep)
        self._guard: Guard | None = None
        self._backoff = Backoff(500, 30000)
        self._message = (b"", b"")
        self._unanswered = -1  # subscriptions; -1 until the broker has accepted the connection
        self._dead_ms = self._ping_ms = self._online_ms = self._heard_ms = 0
        self._dropped = False

    def publish(self, topic: str, text: str, retain: bool = False) -> None:
        """At QoS 0, and dropped if the link is down or clogged: results can be asked for again."""
        if self._guard and self._unanswered >= 0:
            if len(self._guard.queued) < 6144:
                self._client.publish(topic.encode(), text.encode(), retain)
            else:
                self._dropped = True

    def send(self, name: str, text: str) -> None:
        self.publish(self._base + name, text, name != "events")

    def step(self, now: int) -> bool:
        """Take at most one packet. Returns True if more may be ready."""
        guard = self._guard
        try:
            if not guard:
                if now >= self._backoff.due_ms and self._may_dial(now):
                    self._dial()
                return False
            if not self._wifi.up:
                raise OSError("Wi-Fi is down")
            if not guard.opened and not self._controller.quiet():
                self._dead_ms = now + 10000
                return False
            left = guard.skipping()
            packet = guard.receive() if guard.opened else None
            skipped = guard.skipping() != left
            if self.online and (packet or (skipped and left - guard.skipping() > 2)):
                self._dead_ms = now + self._keepalive_ms
            if packet:
                self._take(guard, now, *packet)
            elif now >= self._dead_ms:
                raise OSError("the broker is silent")
            if self.online and now >= self._ping_ms:
                self._ping_ms = now + self._keepalive_ms // 2
                self._client.ping()
            return bool(packet) or skipped
        except (OSError, ValueError, MemoryError) as error:  # TLS refuses with ValueError
            self._drop(error)
            return False

    def flush(self, now: int) -> None:
        guard = self._guard
        # A handshake is seconds of arithmetic, and the first write is what drives it.
        if guard and (guard.opened or self._controller.quiet()):
            try:
                guard.flush()
            except (OSError, ValueError) as error:
                self._drop(error)
                return
            if self._dropped and not guard.sending:
                self._greet()
            if self.online:  # after the write, so that a result never waits for the state
                for talker in self.talkers:
                    talker(now)

    def drained(self) -> bool:
        """Online, with nothing left to send: a long series may publish its next message."""
        guard = self._guard
        return bool(self.online and guard and not guard.queued and not guard.sending)

    def needed_ms(self, now: int) -> int:
        return self._heard_ms if self.drained() else now

    def close(self) -> None:
        """Leave without DISCONNECT, so that the broker publishes the last will."""
        self._drop("closed")

    def _may_dial(self, now: int) -> bool:
        # Certificates cannot be checked without the date.
        trusted = not self._tls or self._controller.clock.trusted
        return trusted and self._wifi.may_dial(self._host, now)

    def _dial(self) -> None:
        address = self._wifi.address(self._host, self._port)
        sock = socket.socket()
        guard = self._guard = self._client.guard = Guard(sock)
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            sock.connect(address)
        except OSError as error:
            if error.errno != EINPROGRESS:
                raise
        if self._tls:
            guard.socket = self._tls(sock)
        self._dead_ms = self._controller.clock.now() + 10000
        self._client.server = address[0]  # it looks this up again, which for a number is instant
        self._request(self._client.connect, False)

    def _request(self, method: "Callable[..., object]", *args: object) -> None:
        try:
            method(*args)
        except Pending:
            pass

    def _take(self, guard: Guard, now: int, header: int, body: bytes) -> None:
        if self._unanswered < 0:
            if header != 0x20 or len(body) != 2:
                raise OSError("not an MQTT broker")
            if body[1]:
                raise OSError("refused: " + ("check user and password" if body[1] > 3 else "busy"))
            # Always subscribe: the broker may have lost the session, or the profile has changed.
            self._unanswered, self._client.pid = len(self.routes), 0
            for topic in self.routes:
                self._request(self._client.subscribe, topic, 1)
        elif header >> 4 == 3:
            guard.offer(header, body)
            self._client.wait_msg()
            (topic, message), self._message = self._message, (b"", b"")
            self._heard_ms = now
            if topic in self.routes:
                self.routes[topic](message, bool(header & 1))
        elif header == 0x90 and self._unanswered:
            if len(body) != 3 or body[2] > 1:
                raise OSError("subscription refused: check the broker's ACL")
            self._unanswered -= 1
            if not self._unanswered:
                print("mqtt: online")
                self.online, self._online_ms, self._heard_ms = True, now, now
                self._dead_ms = now + self._keepalive_ms
                self._ping_ms = now + self._keepalive_ms // 2
                self._greet()

    def _keep(self, topic: bytes, message: bytes) -> None:
        self._message = topic, message  # handled once the client has queued its acknowledgement

    def _greet(self) -> None:
        self.send("availability", "online")
        for greeter in self.greeters:
            greeter()
        self._dropped = False

    def _drop(self, error: object) -> None:
        now = self._controller.clock.now()
        if self.online and now - self._online_ms >= 60000:
            self._backoff.reset()
        self._backoff.defer(now)
        if self._guard:
            self._guard.socket.close()
        self._guard = self._client.guard = None
        self.online, self._unanswered = False, -1
        print("mqtt:", self._host, " ".join(str(error).split()))
