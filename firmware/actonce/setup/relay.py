from actonce.channels.relay import Relay
from actonce.drivers.pins import output
from actonce.setup import contact_from

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


_groups: "dict[str, list[Relay]]" = {}


def channel(app: "App", name: str, config: "Document") -> Relay:
    coil = output(config.pop("pin"), config.pop("active_low", False))
    feedback = contact_from(config, "feedback")
    if "interlock" in config:
        config["group"] = _groups.setdefault(config.pop("interlock"), [])
    return Relay(name, app.clock, coil, feedback, **config)
