"""The example in the manual, tested as its user would: with the importable fakes."""

import asyncio
import json

from examples.dosing_pump import Pump, serve

from actonce.api import Clock, open_journal
from actonce_sim import Flash, VirtualTime


class Plant:
    """The pump's hardware and its link. Every poll is 10 ms, and 1 ml while the motor is on."""

    def __init__(self):
        self.time, self.flash = VirtualTime(), Flash(64)
        self.frames, self.events = [], []
        self.on = False
        self.starts = self.ml = 0

    def motor(self, on):
        self.starts += on and not self.on
        self.on = on

    def poll(self):
        self.time.sleep_ms(10)
        self.ml += self.on
        return self.frames.pop(0) if self.frames else None

    def send(self, topic, text):
        event = json.loads(text)
        if "id" in event:
            self.events.append(event)

    def run(self, frame, until):
        """Boot, take one frame, and lose power once the condition holds."""
        clock = Clock(self.time.ticks_ms)
        clock.observe(clock.now(), self.time.unix_ms())  # the user's own time source
        pump = Pump(clock, self.motor, lambda: self.ml)
        self.frames, self.events = [json.dumps(frame).encode()], []

        async def main():
            task = asyncio.create_task(serve(pump, open_journal(volume=self.flash.volume()), self))
            for _ in range(20000):
                await asyncio.sleep(0.001)
                if until():
                    break
            self.flash.cut()
            task.cancel()
            await asyncio.sleep(0.01)

        asyncio.run(main())
        assert until() and not self.on


def test_a_dose_is_given_once_and_an_interrupted_one_is_unknown():
    plant = Plant()
    dose = {"id": 1, "channel": "pump", "command": "dose", "args": {"ml": 20}}
    dose["expiresAt"] = plant.time.unix_ms() + 60000

    def said(state):
        return lambda: plant.events and plant.events[-1]["state"] == state

    for _ in range(2):
        plant.run(dose, said("confirmed"))
        assert (plant.starts, plant.ml, plant.events[-1]["evidence"]["value"]) == (1, 20, 20)
    second = dict(dose, id=2, args={"ml": 500})
    plant.run(second, lambda: plant.ml >= 30)
    plant.run(second, said("unknown"))
    plant.run(dict(dose, id=3), said("rejected"))
    assert plant.starts == 2 and plant.ml < 520 and plant.events[-1]["heldBy"] == 2
