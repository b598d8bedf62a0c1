from actonce.channels.meter import Checkpoints, Meter
from actonce.drivers.wallclock import WallClock
from actonce.setup import contact_from, pick
from actonce.store import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def channel(app: "App", name: str, config: "Document") -> Meter:
    # The chip has one wake-up pin and one RTC memory. A second meter keeps the board awake.
    may_sleep = not any(each.kind == "meter" for each in app.channels)
    wall = WallClock(app.clock, may_sleep)
    number, active_low = config.get("pulse_pin"), config.setdefault("pulse_active_low", True)
    active, options, pulses = contact_from(config, "pulse"), pick(config, "debounce_ms"), None
    if active and number is not None:
        from actonce.drivers.pulses import Pulses

        pulses = Pulses(number, active, **options)
        may_sleep = may_sleep and pulses.wake_on_pulse(active_low)
    meter = Meter(name, app.clock, Store("/meter"), wall, pulses, **config)
    meter.awake = meter.sleepless = not may_sleep
    app.writers.append(Checkpoints(meter, app).step)
    app.before_sleep += [meter.checkpoint, wall.before_sleep]
    return meter
