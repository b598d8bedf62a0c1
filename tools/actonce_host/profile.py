"""Reads a TOML profile, checks it against keys/, and gives the settings that a board gets."""

import difflib
import importlib
import math
import pkgutil
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from actonce_host import home_assistant, resources, rules
from actonce_host.errors import UsageError

Table = dict[str, Any]
KEYS = Path(__file__).parent / "keys"
NAMED = ("channels", "inputs", "sim")  # sections made of named tables
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,31}")
PINS = ("output", "input", "analog")
# boot.py drives these idle, whatever the kind.
_OUTPUT_KEYS = ("pin", "set_pin", "reset_pin", "forward_pin", "reverse_pin", "enable_pin")
_ENABLED = {"enabled": {"type": "bool"}}


@dataclass
class Pin:
    key: str  # such as channels.relay.pin
    number: int
    use: str  # output, input or analog
    pull_key: str | None = None  # the key of its internal resistor, if that is on


@dataclass
class Profile:
    path: Path
    settings: Table = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)  # to go beside the settings, by name
    generated: dict[str, bytes] = field(default_factory=dict)  # so do these
    pins: list[Pin] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)  # the keys that hold one

    def uses(self, section: str) -> bool:
        return section in self.settings and self.settings[section].get("enabled") is not False

    def warn(self) -> None:
        for warning in self.warnings:
            print(f"warning: {warning}", file=sys.stderr)


def load(name: str | Path, overrides: Iterable[str] = ()) -> Profile:
    """`name` is a file or one of the shipped boards. Raises UsageError with every problem."""
    path = locate(name)
    document = _read(path)
    in_profile = set(_filled_keys(document))
    secrets = path.with_suffix(".secrets.toml")
    if secrets.exists():
        _merge(document, _read(secrets))
    for override in overrides:
        _merge(document, _override(override))
    profile = Profile(path)
    _check_sections(profile, document)
    for key in sorted(in_profile.intersection(profile.secrets)):
        profile.warnings.append(
            f"{key}: a secret, in a file that gets shared; move it to {secrets.name}"
        )
    if not profile.problems:
        for rule in pkgutil.iter_modules(rules.__path__):
            importlib.import_module(f"{rules.__name__}.{rule.name}").check(profile)
    if profile.problems:
        raise UsageError("\n  ".join([f"{path.name} needs mending:", *profile.problems]))
    profile.generated |= home_assistant.files(profile.settings)
    return profile


def locate(name: str | Path) -> Path:
    for path in (Path(name), resources.BOARDS / f"{str(name).removesuffix('.toml')}.toml"):
        if path.is_file():
            return path.resolve()
    boards = ", ".join(resources.board_names())
    raise UsageError(f"no profile {name}: give a file, or one of {boards}")


def keys_of(name: str) -> Table:
    """The keys of a section, such as "mqtt", or of a kind, such as "kinds/relay"."""
    keys = tomllib.loads((KEYS / f"{name}.toml").read_text())
    included = keys.pop("includes", None)
    return keys | keys_of(f"kinds/{included}") if included else keys


def _read(path: Path) -> Table:
    if path.stat().st_size > 1 << 18:
        raise UsageError(f"{path.name} is over 256 KiB, which is too large for a profile")
    try:
        return _fold(tomllib.loads(path.read_text("utf-8-sig")), path.name)
    except UnicodeError:
        raise UsageError(f"{path.name} is not UTF-8: save it again as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path.name} is not TOML: {error}{_toml_hint(path, error)}") from None
    except RecursionError:
        raise UsageError(f"{path.name} is nested too deeply to be a profile") from None


def _toml_hint(path: Path, error: Exception) -> str:
    """Names the key on the faulty line, but not its value, which may be a secret."""
    place = re.search(r"at line (\d+)", str(error))
    line = path.read_text("utf-8-sig").split("\n")[int(place[1]) - 1 if place else -1]
    key = re.match(r"\s*([\w.-]+)\s*=", line)
    if not key or "overwrite" in str(error):
        return f". {key[1]} is given twice; keep one" if key else ""
    return (
        f". For {key[1]}, write text in straight quotes ('single' if it has a backslash), "
        "a bare number such as 0.5, or true or false"
    )


def _fold(table: Table, source: str) -> Table:
    folded: Table = {}
    for key, value in table.items():
        if key.strip().lower() in folded:
            raise UsageError(f"{source} has {key} twice, in different letter case: keep one")
        folded[key.strip().lower()] = _fold(value, source) if isinstance(value, dict) else value
    return folded


def _filled_keys(table: Table, prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _filled_keys(value, f"{prefix}{key}.")
        elif value != "":
            yield prefix + key


def _merge(into: Table, other: Table) -> None:
    for key, value in other.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value)
        else:
            into[key] = value


class _Typed(str):
    """A value from the command line, where text needs no quotes: the key decides its type."""


def _override(text: str) -> Table:
    path, equals, raw = text.partition("=")
    if not equals:
        raise UsageError("--set takes KEY=VALUE, such as journal.capacity=8")
    value: Any = _Typed(raw.strip())
    for key in reversed(path.split(".")):
        value = {key.strip().lower(): value}
    return dict(value)


def _hint(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), 1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(sorted(known))}"


def _check_sections(profile: Profile, document: Table) -> None:
    sections = {path.stem for path in KEYS.glob("*.toml")} | {"channels"}
    required: Table = {"device": {}, "channels": {}}
    for section, table in (required | document).items():
        if section not in sections:
            profile.problems.append(f"[{section}]: no such section; {_hint(section, sections)}")
        elif not isinstance(table, dict):
            header = f"{section}.NAME" if section in NAMED else section
            profile.problems.append(f"{section}: write it as a section, [{header}]")
        elif section not in NAMED:
            switch = {} if section in ("device", "clock", "journal") else _ENABLED
            keys = keys_of(section) | switch
            profile.settings[section] = _check_table(profile, section, table, keys)
        else:
            profile.settings[section] = {
                name: _check_named(profile, section, name, each) for name, each in table.items()
            }


def _check_named(profile: Profile, section: str, name: str, table: Any) -> Table:
    where = f"{section}.{name}"
    if not isinstance(table, dict) or not _NAME.fullmatch(name):
        profile.problems.append(f"{where}: write [{section}.NAME], with up to 32 of a-z 0-9 _ -")
        return {}
    if section != "channels":
        return _check_table(profile, where, table, keys_of(section))
    kind = str(table.get("kind", "")).strip()
    keys = keys_of("kinds/any")
    if kind.endswith(".py"):  # the user's own kind, whose keys are not known here
        keys |= {"kind": {"type": "file"}, "active_low": {"type": "bool"}}
        keys |= {key: {"type": "output"} for key in _OUTPUT_KEYS}
        own = {key: table[key] for key in table if key not in keys}
        return own | _check_table(profile, where, {k: table[k] for k in table if k in keys}, keys)
    kinds = {path.stem for path in KEYS.glob("kinds/*.toml")} - {"any", "contact"}
    if kind.lower() not in kinds:
        profile.problems.append(f"{where}.kind: {_hint(kind, kinds)}")
        return {}
    keys |= keys_of(f"kinds/{kind.lower()}")
    return _check_table(profile, where, table | {"kind": kind.lower()}, keys)


def _check_table(profile: Profile, where: str, table: Table, keys: Table) -> Table:
    checked = {}
    pin_count = len(profile.pins)
    for key, value in table.items():
        if key not in keys:
            profile.problems.append(f"{where}.{key}: no such key; {_hint(key, keys)}")
            continue
        try:
            stored = key.removesuffix("_mm") + "_um" if keys[key]["type"] == "mm" else key
            checked[stored] = _check_value(profile, f"{where}.{key}", value, keys[key])
        except ValueError as error:
            profile.problems.append(f"{where}.{key}: {error}")
    for pin in profile.pins[pin_count:]:
        pull_key = pin.key.rpartition(".")[2].removesuffix("pin") + "pull"
        if pull_key in keys and checked.get(pull_key) != "none":
            pin.pull_key = pull_key
    if checked.get("enabled") is False:
        del profile.pins[pin_count:]
        return checked
    for key, spec in keys.items():
        if spec.get("required") and key not in table:
            profile.problems.append(f"{where}.{key}: missing; add it ({spec['help']})")
    return checked


def _check_value(profile: Profile, key: str, value: Any, spec: Table) -> Any:
    """Raises ValueError with the cure. It never quotes the value, which may be a secret."""
    kind = spec["type"]
    is_text = kind in ("text", "secret", "name", "word", "file")
    if isinstance(value, _Typed) and (not is_text or "count" in spec or value.startswith('"')):
        try:
            value = tomllib.loads(f"v = {value if is_text else value.lower()}")["v"]
        except tomllib.TOMLDecodeError:
            value = str(value)
    if "count" in spec:
        if not isinstance(value, list) or spec["count"] not in (0, len(value)):
            raise ValueError(f"write a list of {spec['count'] or 'its'} values, in [ ]")
        single = {name: spec[name] for name in spec if name != "count"}
        return [_check_value(profile, key, item, single) for item in value]
    if kind == "secret":
        profile.secrets.append(key)
    if is_text:
        return _check_text(profile, value, spec)
    if kind == "bool":
        if not isinstance(value, bool):
            raise ValueError("write true or false, without quotes")
        return value
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError("write a number, without quotes or a unit")
    low, high = spec.get("min", -1e6 if kind == "mm" else 0), spec.get("max", 1e6)
    if kind != "mm" and value != int(value):
        raise ValueError("write a whole number")
    if not low <= value <= high:
        raise ValueError(f"write a number from {low:.15g} to {high:.15g}")
    if kind in PINS:
        profile.pins.append(Pin(key, int(value), kind))
    return round(value * 1000) if kind == "mm" else int(value)


def _check_text(profile: Profile, value: Any, spec: Table) -> str:
    kind = spec["type"]
    if not isinstance(value, str):
        raise ValueError("write it as text, in quotes")
    text = str(value) if kind in ("text", "secret") else value.strip()
    if kind == "file":
        path = profile.path.parent / text
        if not path.is_file():
            raise ValueError(f"there is no file {path}")
        if profile.files.setdefault(path.name, path) != path:
            raise ValueError(f"another file is called {path.name} too; rename one")
        return path.name
    if kind in ("name", "word"):
        text = text.lower()
    if kind == "word":  # ESP32-C3 is esp32c3
        text = next((word for word in spec["choices"] if word == text.replace("-", "")), text)
    if kind == "word" and text not in spec["choices"]:
        raise ValueError(_hint(text, spec["choices"]))
    if kind == "name" and not _NAME.fullmatch(text):
        raise ValueError("write up to 32 of a-z 0-9 _ -")
    if not spec.get("min", 0) <= len(text.encode()) <= spec.get("max", 1024):
        raise ValueError(f"write {spec.get('min', 0)} to {spec.get('max', 1024)} bytes")
    return text
