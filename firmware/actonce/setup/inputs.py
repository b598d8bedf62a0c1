from actonce.drivers.pins import contact
from actonce.inputs import LocalInput
from actonce.setup import pick

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document, Input


def _reader(options: "Document") -> "Input":
    return contact(options.pop("pin"), options.pop("active_low", True), **pick(options, "pull"))


def stopped_channels(config: "Document") -> "list[str]":
    """Those named by a stop that is held now, before `on_boot` has switched anything on."""
    stops = [dict(each) for each in config.values() if each["action"] == "stop"]
    return [each["channel"] for each in stops if "channel" in each and _reader(each)()]


def attach(app: "App", config: "Document", settings: "Document") -> None:
    for name, options in config.items():
        read = _reader(options)
        local = app.controller.inputs[name] = LocalInput(app.controller, read, **options)
        app.readers.append(local.step)
