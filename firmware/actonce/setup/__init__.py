"""Builds the firmware from settings.json, which `actonce deploy` makes from a profile.

A channel of kind K is made by `actonce.setup.K.channel(app, name, config)`, and a section S is
put to work by `actonce.setup.S.attach(app, config, settings)`. A kind or an extension that ends
in .py is the user's own module, with the same function. All of this is unloaded after start-up.
"""

import json
import time

from actonce.drivers.pins import contact, output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from actonce.app import App
    from interfaces import Document, Input

# In the order in which they are stepped. Inputs follow the links, so a held stop is heard last.
SECTIONS = (
    "wifi",
    "sntp",
    "mqtt",
    "duster",
    "home_assistant",
    "console",
    "radio",
    "inputs",
    "sleep",
    "watchdog",
)
_COMMON_KEYS = ("hold", "pacing_ms", "sample_age_ms", "dwell_ms")
OUTPUT_KEYS = ("pin", "set_pin", "reset_pin", "forward_pin", "reverse_pin")


def read_settings(home: str) -> "Document":
    with open(home + "/settings.json") as file:
        settings: Document = json.load(file)
        return settings


def output_pins(settings: "Document") -> "list[tuple[int, bool]]":
    """Every output's number, and whether it is active low."""
    pins = []
    for config in settings["channels"].values():
        pins += [
            (config[key], config.get("active_low", False)) for key in OUTPUT_KEYS if key in config
        ]
        pins += [(config["enable_pin"], False)] if "enable_pin" in config else []
    return pins


def release_outputs(home: str) -> None:
    for number, active_low in output_pins(read_settings(home)):
        output(number, active_low)


def pick(config: "Document", *keys: str) -> "Document":
    """Take these keys out of a config, where it has them. Defaults live in the constructors."""
    return {key: config.pop(key) for key in keys if key in config}


def contact_from(config: "Document", prefix: str) -> "Input | None":
    """Take `prefix`_pin, _active_low and _pull out of a config, and make that input."""
    options = {key: config.pop(f"{prefix}_{key}", None) for key in ("pin", "active_low", "pull")}
    if options["pin"] is None:
        return None
    return contact(options["pin"], bool(options["active_low"]), options["pull"] or "auto")


def module_name(name: str) -> str:
    return name[:-3] if name.endswith(".py") else "actonce.setup." + name


def enabled(settings: "Document") -> "list[str]":
    """The sections and extensions that this profile uses."""
    names = [name for name in SECTIONS if name in settings]
    extensions: list[str] = settings["device"].get("extensions", [])
    return [name for name in names if settings[name].get("enabled") is not False] + extensions


def _load(name: str) -> "Any":
    return __import__(module_name(name), None, None, ["_"])


def build(app: "App") -> None:
    from actonce.clock import Clock
    from actonce.controller import Controller
    from actonce.drivers.nvs import NvsInteger
    from actonce.recovery import open_journal

    settings = read_settings(app.home)
    app.clock = Clock(time.ticks_ms, **settings.get("clock", {}))  # type: ignore[arg-type]
    if "inputs" in settings:
        for name in _load("inputs").stopped_channels(settings["inputs"]):
            settings["channels"][name].pop("on_boot", None)
    for name in sorted(settings["channels"]):
        config = dict(settings["channels"][name])
        kind = config.pop("kind")
        # Every kind takes these, so a user's own must not be able to lose them.
        common = pick(config, *_COMMON_KEYS) if kind.endswith(".py") else {}
        app.channels.append(_load(kind).channel(app, name, config))
        for key in common:
            setattr(app.channels[-1], key, common[key])
    options = settings.get("journal", {})
    journal = open_journal(mirror=NvsInteger("journal"), **pick(options, "capacity"))
    print("journal:", journal.damage or "boot " + journal.boot_name())
    app.controller = Controller(
        settings["device"]["name"], journal, app.clock, app.channels, **options
    )
    for name in enabled(settings):
        config = dict(settings.get(name, {}))
        config.pop("enabled", None)
        _load(name).attach(app, config, settings)
