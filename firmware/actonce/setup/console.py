from actonce.links.console import Console

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def attach(app: "App", config: "Document", settings: "Document") -> None:
    console = Console(app, settings["device"].get("chip", "esp32") != "esp32")
    app.readers.append(console.read)
    app.writers.append(console.write)
    app.needed.append(console.needed_ms)
