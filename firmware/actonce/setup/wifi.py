from actonce.links.wifi import Wifi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def attach(app: "App", config: "Document", settings: "Document") -> None:
    app.wifi = Wifi(app.controller, **config)
    app.readers.append(app.wifi.step)
