"""Wall switches and stop buttons. They need no network, clock or journal."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce.controller import Controller
    from interfaces import Input


class LocalInput:
    """`action` is "toggle" (a push button), "follow" (a rocker) or "stop".

    The level found at boot moves nothing. A stop that is held keeps withdrawing what arrives,
    and keeps the relay that it names off.

    """

    def __init__(
        self,
        controller: "Controller",
        read: "Input",
        action: str,
        channel: "str | None" = None,
        debounce_ms: int = 30,
    ) -> None:
        self._controller = controller
        self._read = read
        self._action = action
        self._name = channel
        self._debounce_ms = debounce_ms
        self.active = read()
        self._agreed_ms = controller.clock.now()  # when the pin last matched `active`
        self._differing = False

    def step(self, now: int) -> None:
        # Counted from the first differing read, so one read after a long pause is not enough.
        differing = self._read() != self.active
        if not (differing and self._differing):
            self._agreed_ms = now
        self._differing = differing
        controller = self._controller
        if differing and now - self._agreed_ms >= self._debounce_ms:
            self.active, self._differing = not self.active, False
            controller.changes += 1
            if self._action == "follow" or (self._action == "toggle" and self.active):
                relay: Any = controller.channel(self._name)
                on = self.active if self._action == "follow" else not relay.is_on()
                controller.interrupt(relay)
                relay.switch(on)
            elif self.active:
                controller.stop(self._name)
        elif self._action == "stop" and self.active:
            named = controller.channel(self._name)
            if controller.inbox or (named and named.awake):
                controller.stop(self._name)
