"""Rewrites package.json, and the key tables in docs/profile.md. Run it with .venv/bin/python."""

import json
from pathlib import Path

from actonce import __version__
from actonce_host import profile

TOP = Path(__file__).resolve().parents[1]
MARK = "<!-- The rest is written by tools/regenerate.py from tools/actonce_host/keys. -->\n"
_TYPES = {"int": "integer", "bool": "true or false", "mm": "millimetres", "secret": "secret text"}


def package() -> str:
    paths = sorted(
        path.relative_to(TOP / "firmware").as_posix()
        for path in TOP.glob("firmware/actonce/**/*.py")
    )
    urls = ",\n".join(f"    {json.dumps([path, f'firmware/{path}'])}" for path in paths)
    return f'{{\n  "version": "{__version__}",\n  "urls": [\n{urls}\n  ]\n}}\n'


def manual() -> str:
    sections = sorted(
        (path.stem for path in profile.KEYS.glob("*.toml")), key=lambda s: (s != "device", s)
    )
    kinds = sorted({path.stem for path in profile.KEYS.glob("kinds/*.toml")} - {"any", "contact"})
    text = (TOP / "docs/profile.md").read_text().partition(MARK)[0] + MARK + "\n## Sections\n"
    for name in sections:
        text += _table(f"`[{name}{'.NAME' * (name in profile.NAMED)}]`", profile.keys_of(name))
    text += "\n## Channels\n" + _table("Every `[channels.NAME]`", profile.keys_of("kinds/any"))
    return text + "".join(_table(f'`kind = "{k}"`', profile.keys_of(f"kinds/{k}")) for k in kinds)


def _table(title: str, keys: profile.Table) -> str:
    lines = ["| Key | Value | Default | Meaning |", "|---|---|---|---|"]
    for key, spec in keys.items():
        default = spec.get("default", "**required**" if spec.get("required") else "")
        shown = json.dumps(default) if isinstance(default, bool) else default
        lines.append(f"| `{key}` | {_value(spec)} | {shown} | {spec['help']} |")
    return f"\n### {title}\n\n" + "\n".join(lines if keys else ["It has no keys."]) + "\n"


def _value(spec: profile.Table) -> str:
    kind: str = spec["type"]
    text: str = f"{kind} pin" if kind in profile.PINS else _TYPES.get(kind, kind)
    if kind == "word":
        text = ", ".join(f"`{word}`" for word in spec["choices"])
    if "max" in spec:
        text += f", {spec.get('min', 0)} to {spec['max']}" + " bytes" * (kind in ("text", "secret"))
    elif "min" in spec:
        text += f", from {spec['min']}"
    return f"list of {spec['count'] or 'any length'}: {text}" if "count" in spec else text


if __name__ == "__main__":
    (TOP / "package.json").write_text(package())
    (TOP / "docs/profile.md").write_text(manual())
