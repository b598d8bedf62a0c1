from actonce.channels.latching import LatchingRelay
from actonce.drivers.pins import output
from actonce.setup import contact_from

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def channel(app: "App", name: str, config: "Document") -> LatchingRelay:
    active_low = config.pop("active_low", False)
    set_coil = output(config.pop("set_pin"), active_low)
    reset_coil = output(config.pop("reset_pin"), active_low)
    feedback = contact_from(config, "feedback")
    return LatchingRelay(name, app.clock, set_coil, reset_coil, feedback=feedback, **config)
