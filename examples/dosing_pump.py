"""A dosing pump on the at-most-once core alone, inside an asyncio program."""

import asyncio

from actonce.api import Channel, Controller, Native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from actonce.api import Args, Clock


class Pump(Channel):
    def __init__(
        self, clock: "Clock", motor: "Callable[[bool], object]", meter_ml: "Callable[[], int]"
    ) -> None:
        super().__init__("pump", clock, unit="ml", hold=True)
        self.motor, self.meter_ml = motor, meter_ml

    def plan(self, command: str, args: "Args") -> "int | None":
        return args.number("ml", 1, 500) if command == "dose" else None

    def start(self, ml: int) -> None:
        self.before = self.meter_ml()
        self.target = self.before + ml
        self.motor(True)

    def poll(self, elapsed_ms: int) -> "str | None":
        self.sample.take(self.meter_ml())
        return "confirmed" if self.sample.value >= self.target else None

    def release(self) -> None:
        self.motor(False)


async def serve(pump: Pump, journal: "Any", link: "Any") -> None:
    """`link` is yours: poll() gives a frame or None, and send(topic, text) must not wait."""
    controller = Controller("doser", journal, pump.clock, [pump])
    native = Native(controller, link.send)
    try:
        while True:
            if frame := link.poll():
                native.receive(frame)
            controller.step()
            native.step(pump.clock.now())
            await asyncio.sleep(0.002)
    finally:
        pump.release()
