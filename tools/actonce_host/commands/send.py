import argparse
import json
import re
import shlex
import sys
from typing import Any

from actonce_host import client, sending, talking
from actonce_host.errors import UsageError
from actonce_host.sending import Frame


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Example: actonce send drive move_to positionMm=40. Exit status: 0 confirmed, "
        "3 not started, 4 failed, 5 unknown, 6 frame refused, 7 no final answer."
    )
    add = parser.add_argument
    add("channel")
    add("command")
    add("arguments", nargs="*", metavar="NAME=VALUE", help="such as positionMm=40 or on=true")
    add("--id", help="to resume a command, with its --expires-at (default: a new one)")
    add(
        "--expires-in",
        type=client.duration_ms,
        default="30s",
        metavar="TIME",
        help="it must start within this (default: 30s)",
    )
    add(
        "--expires-at",
        type=talking.deadline_ms,
        metavar="WHEN",
        help="Unix ms or RFC 3339; overrides --expires-in",
    )
    add("--generation", type=int, metavar="N", help="run only if above the channel's")
    talking.add_arguments(parser, "60s")


def run(args: argparse.Namespace) -> int:
    frame: Frame = {
        "id": sending.mint_id() if args.id is None else sending.checked_id(args.id),
        "channel": args.channel,
        "command": args.command,
        "args": _arguments(args.arguments),
        "expiresAt": args.expires_at or client.now_ms() + args.expires_in,
    }
    if args.generation is not None:
        frame["generation"] = args.generation
    shown = set()

    def progress(event: Frame) -> None:
        if (line := talking.describe(event)) not in shown:
            shown.add(line)
            talking.note(line)

    def ask(board: client.Client) -> Frame:
        try:
            talking.note(f"{frame['id']} sending, expires at {frame['expiresAt']}")
            return board.ask(frame, progress, reused=args.id is not None)
        except (client.NoAnswer, OSError, KeyboardInterrupt) as error:
            raise client.NoAnswer(
                f"{str(error) or 'interrupted'}\n{_resume(args, frame)}"
            ) from None

    answer = talking.converse(args, ask)
    if answer is None and args.json:
        print(json.dumps({"id": frame["id"], "expiresAt": frame["expiresAt"], "gaveUp": True}))
    if answer and answer.get("error") == "conflict" and not args.expires_at:
        talking.note("The deadline is a parameter too: to resume, give the first --expires-at.")
    return talking.status(answer)


def _resume(args: argparse.Namespace, frame: Frame) -> str:
    words = ["actonce", *sys.argv[1:]]
    words += ["--id", frame["id"]] if args.id is None else []
    words += [] if args.expires_at else ["--expires-at", str(frame["expiresAt"])]
    advice = "It may have run, or may yet. Do not send it under a new ID; resume it with:"
    return f"{advice}\n  {shlex.join(words)}"


def _arguments(words: list[str]) -> Frame:
    arguments: Frame = {}
    for word in words:
        name, equals, text = (part.strip() for part in word.partition("="))
        if not (name and equals):
            raise UsageError(f"an argument is NAME=VALUE, such as positionMm=40, not {word!r}")
        if name.lower() in map(str.lower, arguments):
            raise UsageError(f"{name} is given twice")
        arguments[name] = _value(name, text)
    return arguments


def _value(name: str, text: str) -> Any:
    if text.startswith(("[", "{", '"')):
        try:
            return json.loads(text)
        except ValueError as error:
            raise UsageError(
                f"{name} is not valid JSON ({error}); mind the shell's quotes"
            ) from None
    if name.lower() == "cards":  # hexadecimal, even where it looks like a number
        return [card.strip() for card in text.split(",") if card.strip()]
    if re.fullmatch(r"[+-]?(\d{1,30}\.?\d*|\.\d+)", text):
        return float(text) if "." in text else int(text)
    return {"true": True, "false": False}.get(text.lower(), text)
