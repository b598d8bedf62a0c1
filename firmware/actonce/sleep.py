"""Deep sleep between listening windows. Waking is a boot, so the clock starts untrusted."""

import esp32
import machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App


class Sleeper:
    """Sleeps `listen_ms` after the last sign of life, once the links are up and have drained.

    After `max_awake_ms` without a started command it gives up on links and waiting commands,
    which their senders repeat. It never sleeps on a running command, a timer or a live output.
    """

    def __init__(
        self,
        app: "App",
        held_pins: "list[int]",
        sleep_s: int,
        listen_ms: int = 3000,
        max_awake_ms: int = 30000,
    ) -> None:
        self._app = app
        self._held_pins = held_pins
        self._sleep_ms = sleep_s * 1000
        self._listen_ms = listen_ms
        self._max_awake_ms = max(max_awake_ms, listen_ms)
        self._worked_ms = self._needed_ms = 0

    def step(self, now: int) -> None:
        app, controller = self._app, self._app.controller
        working = bool(controller.active) or not controller.quiet()
        for channel in controller.channels:
            working = working or channel.awake
        if working:
            self._worked_ms = self._needed_ms = now
        if controller.inbox:
            self._needed_ms = now
        for needed_ms in app.needed:
            self._needed_ms = max(self._needed_ms, needed_ms(now))
        if not working and (
            now - self._needed_ms >= self._listen_ms or now - self._worked_ms >= self._max_awake_ms
        ):
            for prepare in app.before_sleep:
                prepare()
            # Unheld pins float in deep sleep, which could switch an active-low relay on.
            for number in self._held_pins:
                machine.Pin(number).init(hold=True)  # type: ignore[call-arg]
            esp32.gpio_deep_sleep_hold(True)  # type: ignore[attr-defined]
            machine.deepsleep(self._sleep_ms)
