from machine import WDT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def attach(app: "App", config: "Document", settings: "Document") -> None:
    # Longer than the slowest call that blocks: a name lookup that no server answers.
    app.watchdog = WDT(timeout=config.get("timeout_s", 60) * 1000)
