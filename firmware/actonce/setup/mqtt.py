from actonce.links.mqtt import MqttLink
from actonce.native import Native
from actonce.setup import pick

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def attach(app: "App", config: "Document", settings: "Document") -> None:
    device = app.controller.device
    base = config.pop("prefix", "devices") + "/" + device + "/"
    config.setdefault("client_id", "actonce-" + device)
    files = pick(config, "ca_file", "cert_file", "key_file")
    config.setdefault("port", 8883 if files else 1883)
    if files:
        from actonce.links.tls import Tls

        config["tls"] = Tls(config["host"], **{key: app.home + "/" + files[key] for key in files})
    link = app.mqtt = MqttLink(app.controller, app.wifi, base, **config)
    native = Native(app.controller, link.send, app.operations)
    link.routes[(base + "commands").encode()] = native.receive
    link.greeters.append(native.greet)
    link.talkers.append(native.step)
    app.readers.append(link.step)
    app.writers.append(link.flush)
    app.needed.append(link.needed_ms)
    app.before_sleep.append(link.close)
