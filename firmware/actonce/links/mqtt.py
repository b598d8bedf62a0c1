"""An MQTT session that keeps itself up: dial, say online, ping, back off."""

from actonce.links.wifi import Backoff

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

    from actonce.controller import Controller
    from actonce.links.guard import Guard
    from actonce.links.wifi import Wifi
    from interfaces import Step


class MqttLink:
    """`client` is a GuardedClient, and `base` the start of this device's own topics."""

    online = False
    _dialling: "Generator[bool, tuple[int, bytes], None] | None" = None
    _dead_ms = _ping_ms = _online_ms = _heard_ms = 0
    _dropped = False

    def __init__(
        self,
        controller: "Controller",
        wifi: "Wifi",
        client: "Any",
        base: str,
        host: str,
        tls: "Any",
    ) -> None:
        # Topics, and what gets each message with its retain flag. Add to it before connecting.
        self.routes: dict[bytes, Callable[[bytes, bool], object]] = {}
        # Called on going online, and again after messages had to be dropped.
        self.greeters: list[Callable[[], object]] = []
        self.talkers: list[Step] = []  # stepped while online
        self._controller = controller
        self._wifi = wifi
        self._client = client
        self._base, self._host, self._tls = base, host, tls
        self._backoff = Backoff()

    def publish(self, topic: str, text: str, retain: bool = False) -> None:
        """At QoS 0, and dropped if the link is down or clogged: results can be asked for again."""
        guard = self._client.guard
        if guard and guard.accepted:
            if len(guard.queued) < 6144:
                # Bytes, as the client counts a str's characters as its length.
                self._client.publish(topic.encode(), text.encode(), retain)
            else:
                self._dropped = True

    def send(self, name: str, text: str) -> None:
        self.publish(self._base + name, text, name != "events")

    def step(self, now: int) -> bool:
        """Take at most one packet. Returns True if more may be ready."""
        guard, controller = self._client.guard, self._controller
        keepalive_ms = self._client.keepalive * 1000
        try:
            if not guard:
                # Certificates cannot be checked without the date.
                dated = not self._tls or controller.clock.trusted
                if now >= self._backoff.due_ms and dated and self._wifi.may_dial(self._host, now):
                    from actonce.seldom.dialling import dial

                    self._dialling = dial(self._client, self._host, self._tls, list(self.routes))
                    next(self._dialling)
                    self._dead_ms = controller.clock.now() + 10000
                return False
            if not self._wifi.up:
                raise OSError("no Wi-Fi")
            if not guard.opened and not controller.quiet():
                self._dead_ms = now + 10000
                return False
            left = guard.left
            packet = guard.receive() if guard.opened else None
            if packet:
                self._take(guard, now, *packet)
            # Ping replies that trickle into half a packet are no sign of life.
            # A backlog comes before SUBACK, and may take longer than dialling is allowed.
            if left - guard.left > 2 or (packet and (self.online or packet[0] >> 4 == 3)):
                self._dead_ms = now + keepalive_ms
            if now >= self._dead_ms:
                raise OSError("no answer")
            if guard.accepted and now >= self._ping_ms:
                self._ping_ms = now + keepalive_ms // 2
                self._client.ping()
            return bool(packet) or guard.left != left
        except (OSError, ValueError, MemoryError) as error:  # TLS refuses with ValueError
            self.close(error)
            return False

    def flush(self, now: int) -> None:
        guard = self._client.guard
        # A handshake is seconds of arithmetic, and the first write is what drives it.
        if guard and (guard.opened or self._controller.quiet()):
            try:
                guard.flush()
            except (OSError, ValueError) as error:
                self.close(error)
                return
            if self._dropped and self.drained():
                self._greet()
            if self.online:  # after the write, so that a result never waits for the state
                for talker in self.talkers:
                    talker(now)

    def drained(self) -> bool:
        """Online, with nothing left to send: a long series may publish its next message."""
        guard = self._client.guard
        return self.online and not guard.queued and not guard.sending

    def needed_ms(self, now: int) -> int:
        return self._heard_ms if self.drained() else now

    def close(self, cause: object = "closed") -> None:
        """It sends no DISCONNECT, so that the broker publishes the last will."""
        now = self._controller.clock.now()
        if self.online and now - self._online_ms >= 60000:
            self._backoff.failures = 0
        self._backoff.defer(now, 500, 30000)
        if self._client.guard:
            self._client.guard.socket.close()
        self._dialling = self._client.guard = None
        self.online = self._dropped = False
        self._controller.log("mqtt:", self._host, *str(cause).split())

    def _take(self, guard: "Guard", now: int, header: int, body: bytes) -> None:
        if header >> 4 == 3 and guard.accepted:
            guard.offer(header, body)
            self._client.wait_msg()
            # It is handled only now that the client has queued its acknowledgement.
            topic, message = self._client.messages.popitem()
            self._heard_ms = now
            try:
                if topic in self.routes:
                    self.routes[topic](message, bool(header & 1))
            except Exception as error:  # unacknowledged, it would come back after every restart
                self._controller.log("mqtt: a frame was dropped:", repr(error))
        elif self._dialling and self._dialling.send((header, body)):
            self._controller.log("mqtt: online")
            self._dialling, self.online = None, True
            self._online_ms = self._heard_ms = now
            self._greet()

    def _greet(self) -> None:
        self.send("availability", "online")
        for greeter in self.greeters:
            greeter()
        self._dropped = False
