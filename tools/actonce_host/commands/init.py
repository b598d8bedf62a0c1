import argparse
import json
import os
import re
import shlex
from pathlib import Path
from secrets import token_hex

from actonce_host import profile, resources
from actonce_host.errors import UsageError

_IGNORED = ("*secrets.toml", "*.key")
_SECRETS = """\
# Merged into the profile of the same name. Keep it out of version control.
# In 'single quotes', a backslash or a double quote is plain text.
"""


def configure(parser: argparse.ArgumentParser) -> None:
    boards = ", ".join(resources.board_names())
    add = parser.add_argument
    add(
        "profile", nargs="?", default="device.toml", help="the file to write (default: device.toml)"
    )
    add("--board", default="devkit-relay", help=f"one of {boards} (default: devkit-relay)")
    add("--device", help="the device's name (default: the file's)")
    add("--ssid", help="the Wi-Fi network")
    add("--broker", metavar="HOST[:PORT]", help="the MQTT broker")


def run(args: argparse.Namespace) -> int:
    path = Path(args.profile)
    if path.suffix.lower() != ".toml":
        path = Path(f"{path}.toml")
    secrets = path.with_suffix(".secrets.toml")
    for each in (path, secrets):
        if each.exists():
            raise UsageError(f"{each} exists already: choose another name, or remove it")
    host, colon, port = (args.broker or "").strip().rpartition(":")
    if not port.isdecimal() or not colon:
        host, port = (args.broker or "").strip(), ""
    values = {"device.name": args.device or path.stem, "wifi.ssid": args.ssid, "mqtt.host": host}
    literals = {key: json.dumps(text, ensure_ascii=False) for key, text in values.items() if text}
    literals |= {"mqtt.port": str(int(port))} if port else {}
    template = profile.load(args.board, [f"{key}={text}" for key, text in literals.items()])
    text = template.path.read_text("utf-8-sig")
    for key, literal in literals.items():
        text = _assign(text, key, literal)

    path.parent.mkdir(parents=True, exist_ok=True)
    _ignore_secrets(path.parent / ".gitignore")
    path.write_text(text, "utf-8")
    with open(secrets, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(_secrets_for(template))
    print(f"Wrote {path}, and {secrets}, which git ignores.")
    print("Set the network, broker and pins in the first and the passwords in the second, then:")
    print(f"  actonce deploy {shlex.quote(str(path))} --port PORT")
    return 0


def _secrets_for(template: profile.Profile) -> str:
    """Only for sections that it has, since a section in either file turns its feature on."""
    text = _SECRETS + "".join(
        f"\n[{name}]\npassword = ''\n" for name in ("wifi", "mqtt") if template.uses(name)
    )
    if template.uses("radio") and template.settings["radio"].get("dialect") != "text":
        text += f"\n[radio]\nkey = '{token_hex(16)}'\n"
    return text


def _assign(text: str, dotted: str, literal: str) -> str:
    """Set one key in the template's text, so that its comments stay."""
    section, key = dotted.split(".")
    header = rf"^\[{section}\].*\n(?:(?!\[|{key} =).+\n)*"
    return re.sub(
        rf"({header})(?:{key} =.*\n)?",
        lambda m: f"{m[1]}{key} = {literal}\n",
        text,
        count=1,
        flags=re.M,
    )


def _ignore_secrets(gitignore: Path) -> None:
    old = gitignore.read_bytes() if gitignore.exists() else b""
    if missing := [line for line in _IGNORED if line.encode() not in old.splitlines()]:
        with gitignore.open("a") as file:
            file.write("\n" * (old[-1:] not in b"\n") + "\n".join(missing) + "\n")
