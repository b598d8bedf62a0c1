from actonce.drivers.pins import contact
from actonce.inputs import LocalInput
from actonce.setup import pick

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def attach(app: "App", config: "Document", settings: "Document") -> None:
    for name, options in config.items():
        read = contact(options.pop("pin"), options.pop("active_low", True), **pick(options, "pull"))
        local = app.controller.inputs[name] = LocalInput(app.controller, read, **options)
        app.readers.append(local.step)
