"""A latching relay: a pulse on one of two coils moves its contact, which then stays."""

from actonce.channel import Rejected
from actonce.channels.relay import Relay

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce.channels.relay import Plan
    from actonce.clock import Clock
    from interfaces import Output


class LatchingRelay(Relay):
    def __init__(
        self,
        name: str,
        clock: "Clock",
        set_coil: "Output",
        reset_coil: "Output",
        coil_ms: int = 100,
        **options: "Any",
    ) -> None:
        super().__init__(name, clock, set_coil, **options)
        self._reset_coil = reset_coil
        self._coil_ms = coil_ms
        self._confirm_ms += 2 * coil_ms
        self._release_ms = 0
        self.on = None  # not known until a whole pulse has been given

    def ready(self, plan: "Plan") -> bool:
        if plan[0] is None and self.is_on() is None:
            raise Rejected("sensor_fault", "the contact's state is not known; send set")
        return super().ready(plan)

    def is_on(self) -> "bool | None":
        return self.sample.value if self._feedback and not self.energised else self.on

    def _drive(self, on: bool) -> None:
        self.release()  # both coils at once can burn the relay
        (self._coil if on else self._reset_coil)(True)
        now = self.clock.now()
        if on != self.on:
            self._edge_ms = now
        self._release_ms = now + self._coil_ms
        self.on = on
        self.energised = self.changed = True

    def _remember(self, on: bool) -> None:
        self.kept = None

    def tick(self, now: int) -> None:
        if self.energised and now >= self._release_ms:
            self.release()
            self.kept = self.on
        if not self.energised:  # a timer never cuts a coil's pulse short
            super().tick(now)
        self.awake = self.energised or self.due_ms is not None

    def poll(self, elapsed_ms: int) -> "str | None":
        return None if self.energised or (self._pulsing and self.on) else super().poll(elapsed_ms)

    def finish(self, result: str) -> None:
        if result == "confirmed":
            return
        if self._pulsing:
            if self.on:  # a pulse must not be left on for ever, nor be ended twice
                self.switch(False)
        elif self.energised:
            self.release()
            self.on = None  # the contact may or may not have moved

    def release(self) -> None:
        self._coil(False)
        self._reset_coil(False)
        self.energised = False

    def stop(self) -> None:
        pass  # moving the contact takes a command

    def restore(self, kept: "Any") -> None:
        self.on = self.kept = kept
