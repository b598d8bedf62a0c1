from actonce.home_assistant import Announcer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def attach(app: "App", config: "Document", settings: "Document") -> None:
    link = app.mqtt
    announcer = Announcer(app.controller, link, app.home + "/discovery.txt")
    link.routes[config.get("status_topic", "homeassistant/status").encode()] = announcer.hear
    link.greeters.append(announcer.greet)
    link.talkers.append(announcer.step)
    app.controller.listeners.append(announcer.tell)
    app.needed.append(announcer.needed_ms)
