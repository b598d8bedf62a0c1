from network import WLAN

from actonce.links.wifi import Wifi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.app import App
    from interfaces import Document


def attach(app: "App", config: "Document", settings: "Document") -> None:
    station = WLAN(WLAN.IF_STA)
    station.active(True)
    # The driver's own retries have no pause, and its power saving delays frames.
    station.config(reconnects=0, pm=WLAN.PM_NONE)
    app.wifi = Wifi(app.controller, station, config["ssid"], config.get("password", ""))
    app.readers.append(app.wifi.step)
