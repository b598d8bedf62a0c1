import machine

from actonce.setup import output_pins
from actonce.sleep import Sleeper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def attach(app: "App", config: "Document", settings: "Document") -> None:
    if machine.reset_cause() == machine.DEEPSLEEP_RESET:
        for channel in app.channels:
            channel.started_ms = None  # paced from every wake, it might never start
    pins = [number for number, _ in output_pins(settings)]
    app.writers.append(Sleeper(app, pins, **config).step)
