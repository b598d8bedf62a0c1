"""The main loop, and the ways out of it."""

import sys
import time

import machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from actonce.channel import Channel
    from actonce.clock import Clock
    from actonce.controller import Controller
    from actonce.links.mqtt import MqttLink
    from actonce.links.wifi import Wifi
    from interfaces import Document, Step


class App:
    """What the modules in actonce.setup put together, each from its section of the profile."""

    clock: "Clock"
    controller: "Controller"
    wifi: "Wifi"
    mqtt: "MqttLink"
    watchdog: "machine.WDT | None" = None

    def __init__(self, home: str) -> None:
        self.home = home  # the folder of this version's code, settings and certificates
        self.channels: list[Channel] = []
        self.readers: list[Step] = []  # run before the controller's step
        self.writers: list[Step] = []  # run after it
        self.operations: dict[str, Callable[[Document], object]] = {}  # further native ops
        self.needed: list[Callable[[int], int]] = []  # when each last had reason to stay awake
        self.before_sleep: list[Callable[[], object]] = []

    def start(self) -> None:
        from actonce.setup import build

        build(self)
        self._unload()

    def _unload(self) -> None:
        """Drop start-up code and actonce.seldom. What is still in use lives on until it ends."""
        for name in list(sys.modules):
            path = name.split(".")
            if path[0] == "actonce" and path[1:2] in (["setup"], ["recovery"], ["seldom"]):
                del sys.modules[name]
                if len(path) == 2:
                    delattr(sys.modules["actonce"], path[1])

    def step(self) -> bool:
        """One round, which waits for nothing. Returns True if more work is ready."""
        if self.watchdog:
            self.watchdog.feed()
        if "actonce.seldom" in sys.modules:
            self._unload()
        more = self._run(self.readers)
        self.controller.step()
        return self._run(self.writers) or more

    def _run(self, steps: "list[Step]") -> bool:
        more = False
        for step in steps:
            more = bool(step(self.clock.now())) or more
            if self.controller.active:
                self.controller.supervise()
        return more

    def release(self) -> None:
        for channel in self.channels:
            try:
                channel.release()
            except BaseException:  # a second Ctrl-C too: the others must still be released
                pass


def run(home: str) -> None:
    """Ctrl-C leaves the REPL, and any other exception restarts, with the outputs released first."""
    app = App(home)
    try:
        try:
            app.start()
            while True:
                if not app.step():
                    time.sleep_ms(1)
        finally:
            app.release()
    except Exception as error:
        sys.print_exception(error)
        time.sleep_ms(3000)  # time for mpremote to get in, should every start fail
        machine.reset()
