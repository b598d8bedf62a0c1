from actonce.links.sntp import Sntp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def attach(app: "App", config: "Document", settings: "Document") -> None:
    app.readers.append(Sntp(app.clock, app.wifi, **config).step)
