"""Renders a profile's entities for Home Assistant's MQTT discovery. See docs/home-assistant.md.

The board only copies them to the broker, from a file of line pairs: a topic, then its payload.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from actonce import __version__

Table = dict[str, Any]
Entity = tuple[str, str, Table]  # its component, its name in topics, and its own settings

_ID = "'ha-%d-%04x%04x' % (t, range(65536) | random, range(65536) | random)"
_NOW = "{% set t = (now().timestamp() * 1000) | int %}"
_TROUBLE = (
    "{% set s = value_json %}{% set found = namespace(all=[]) %}"
    "{% for name, c in s.channels.items() %}"
    "{% for what, why in [('is held by', c.get('heldBy')), ('has a fault:', c.get('fault')),"
    " ('has a damaged', 'card list' if c.get('cards', {}).get('damaged') else none)]"
    " if why is not none %}"
    "{% set found.all = found.all + ['%s %s %s' % (name, what, why)] %}{% endfor %}{% endfor %}"
    "{% set damage = s.journal.damage %}"
    "{% set problems = found.all + (['journal: ' ~ damage] if damage else []) %}"
)


def files(settings: Table) -> dict[str, bytes]:
    """What goes beside settings.json."""
    if settings.get("home_assistant", {"enabled": False}).get("enabled") is False:
        return {}
    lines = [
        f"{topic}\n{json.dumps(config, separators=(',', ':'))}\n"
        for topic, config in discovery(settings).items()
    ]
    return {"discovery.txt": "".join(lines).encode()}


def discovery(settings: Table) -> dict[str, Table]:
    """Each entity's settings, by discovery topic."""
    options, name = settings["home_assistant"], settings["device"]["name"]
    base = f"{settings.get('mqtt', {}).get('prefix', 'devices')}/{name}/"
    node = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if node != name:  # two names must not become one
        node += "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
    sleep = settings.get("sleep", {})
    sleep_s = 0 if sleep.get("enabled") is False else sleep.get("sleep_s", 0)
    templates = _Templates(base, options.get("deadline_s", 10 + 2 * sleep_s))
    shared: Table = {
        "device": {"identifiers": [f"actonce/{node}"], "name": name, "sw_version": __version__}
    }
    # A sleeping board is offline nearly always, and an unavailable entity takes no action.
    available = {} if sleep_s else {"availability_topic": base + "availability"}
    prefix = options.get("prefix", "homeassistant")
    return {
        f"{prefix}/{component}/{node}/{key}/config": (
            {"unique_id": f"actonce/{node}/{key}"}
            | shared
            | ({} if key == "connection" else available)
            | config
        )
        for component, key, config in _entities(settings, templates)
    }


class _Templates:
    """Only channel names and numbers get into a template, and neither can hold Jinja's syntax."""

    def __init__(self, base: str, deadline_s: int) -> None:
        self.base = base
        self._deadline_s = deadline_s

    def command(self, channel: str, command: str, args: str = "{}") -> Table:
        """`command` and `args` are expressions, which may use the action's `value`."""
        return self._action(
            f"'id': {_ID}, 'expiresAt': t + {self._deadline_s * 1000}, "
            f"'channel': '{channel}', 'command': {command}, 'args': {args}"
        )

    def operation(self, channel: str, op: str, more: str = "") -> Table:
        # In an operation, `id` names the command to act on. Its own ID goes in `ref`.
        return self._action(f"'op': '{op}', 'ref': {_ID}, 'channel': '{channel}'{more}")

    def _action(self, members: str) -> Table:
        return {
            "command_topic": self.base + "commands",
            "command_template": _NOW + "{{ { " + members + " } | to_json }}",
            "qos": 1,
        }

    def state(self, template: str) -> Table:
        return {"state_topic": self.base + "state", "value_template": template}

    def attributes(self, template: str) -> Table:
        return {"json_attributes_topic": self.base + "state", "json_attributes_template": template}


def _of(channel: str, expression: str) -> str:
    """A template in which `c` is the channel's state. It gives None, or unknown, without one."""
    return (
        f"{{% set c = value_json.channels.get('{channel}') %}}"
        f"{{{{ ({expression}) if c else none }}}}"
    )


def _reading(channel: str, config: Table, expression: str, condition: str = "") -> str:
    """The same for `r`, the channel's reading, provided that it is good and recent."""
    age_ms = max(2000, config.get("sample_age_ms", 0))  # a flash write may delay a sample
    return (
        f"{{% set r = value_json.channels.get('{channel}', {{}}).get('reading') %}}"
        f"{{{{ ({expression}) if r and r.good and r.ageMs <= {age_ms}{condition} else none }}}}"
    )


def _entities(settings: Table, make: _Templates) -> Iterator[Entity]:
    yield from _board(make)
    for name, config in sorted(settings["channels"].items()):
        if config["kind"] in _KINDS:
            yield from _KINDS[config["kind"]](name, config, make)
        if config.get("hold", config["kind"] == "actuator" or config["kind"] not in _KINDS):
            yield _resolve(name, make)


def _resolve(name: str, make: _Templates) -> Entity:
    """The button keeps `heldBy` as an attribute, so it lifts only the hold that was on show."""
    held = f"value_json.channels.get('{name}', {{}}).get('heldBy')"
    button = make.operation(name, "resolve", ", 'id': '-' if held is none else held")
    button["command_template"] = (
        "{% set held = this.attributes.get('heldBy') %}" + button["command_template"]
    )
    button |= make.attributes("{{ {'heldBy': " + held + "} | to_json }}")
    return "button", f"{name}_resolve", button | {"name": f"{name} resolve"}


def _board(make: _Templates) -> Iterator[Entity]:
    diagnostic = {"entity_category": "diagnostic"}
    connection = {"name": "Connection", "device_class": "connectivity"}
    connection |= {"state_topic": make.base + "availability"}
    connection |= {"payload_on": "online", "payload_off": "offline"}
    yield "binary_sensor", "connection", diagnostic | connection
    clock = make.state("{{ 'ON' if value_json.clock.trusted else 'OFF' }}")
    yield "binary_sensor", "clock", diagnostic | clock | {"name": "Clock trusted"}
    problem = {"name": "Problem", "device_class": "problem"}
    problem |= make.state(_TROUBLE + "{{ 'ON' if problems else 'OFF' }}")
    problem |= make.attributes(_TROUBLE + "{{ {'problems': problems} | to_json }}")
    yield "binary_sensor", "problem", problem
    # With its reason, since a bare "unknown" is Home Assistant's word for no value at all.
    verdict = "{{ [value_json.state, value_json.get('reason')] | select | join('/') }}"
    result = {"name": "Last result", "value_template": verdict}
    result |= dict.fromkeys(["state_topic", "json_attributes_topic"], make.base + "result")
    yield "sensor", "result", result


def _relay(name: str, config: Table, make: _Templates) -> Iterator[Entity]:
    switch = make.command(name, "'set'", "{'on': value == 'ON'}")
    switch |= make.state(_reading(name, config, "'ON' if r.value else 'OFF'"))
    yield "switch", f"{name}_switch", switch | {"name": name}


def _actuator(name: str, config: Table, make: _Templates) -> Iterator[Entity]:
    low, high = config.get("min_um", 0) / 1000, config["max_um"] / 1000
    slack = config.get("tolerance_um", 500) / 1000
    # Home Assistant ignores a number outside its range, and would go on showing the old one.
    near = f" and r.unit == 'mm' and {low - slack:.3f} <= r.value <= {high + slack:.3f}"
    number = make.command(name, "'move_to'", "{'positionMm': value | float}")
    number |= make.state(
        _reading(name, config, f"[[r.value | round(1), {low}] | max, {high}] | min", near)
    )
    number |= {"min": low, "max": high, "step": 0.1, "unit_of_measurement": "mm"}
    yield "number", f"{name}_position", number | {"name": f"{name} position"}
    yield "button", f"{name}_stop", make.operation(name, "stop") | {"name": f"{name} stop"}


def _lock(name: str, config: Table, make: _Templates) -> Iterator[Entity]:
    lock = make.command(name, "'unlock' if value == 'UNLOCK' else 'lock'")
    lock |= make.state(_reading(name, config, "'UNLOCKED' if r.value else 'LOCKED'"))
    yield "lock", f"{name}_lock", lock | {"name": name}
    cards = make.state(_of(name, "c.cards.count"))
    yield (
        "sensor",
        f"{name}_cards",
        cards | {"name": f"{name} cards", "entity_category": "diagnostic"},
    )


def _meter(name: str, config: Table, make: _Templates) -> Iterator[Entity]:
    tariffs = range(1, config.get("tariffs", 4) + 1)
    select = make.command(name, "'set_tariff'", "{'tariff': value | int}")
    select |= make.state(_reading(name, config, "r.value"))
    select |= {"name": f"{name} tariff", "options": [str(tariff) for tariff in tariffs]}
    yield "select", f"{name}_tariff", select
    if "pulse_pin" not in config:
        return
    # Not total_increasing: a power cut takes a total back to its checkpoint, which is no new meter.
    energy = {"device_class": "energy", "state_class": "total", "unit_of_measurement": "Wh"}
    total = make.state(_of(name, "none if c.fault else c.totalWh"))
    yield "sensor", f"{name}_energy", energy | total | {"name": f"{name} energy"}
    for tariff in tariffs:
        part = make.state(_of(name, f"none if c.fault else c.energyWh[{tariff - 1}]"))
        label = {"name": f"{name} energy {tariff}"}
        yield "sensor", f"{name}_energy{tariff}", energy | part | label


_KINDS = {
    "relay": _relay,
    "latching": _relay,
    "actuator": _actuator,
    "lock": _lock,
    "meter": _meter,
}
