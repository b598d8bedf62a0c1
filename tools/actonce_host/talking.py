"""What `send` and its siblings share: their flags, their wording and their exit statuses."""

import argparse
import json
import sys
from collections.abc import Callable
from typing import Any

from actonce import envelope
from actonce.record import FrameError
from actonce_host import client, sending
from actonce_host.sending import Frame

CONFIRMED, TOO_LATE, NOT_STARTED, FAILED, UNKNOWN, REFUSED, NO_ANSWER = 0, 1, 3, 4, 5, 6, 7
_STATUSES = {"confirmed": CONFIRMED, "failed": FAILED, "unknown": UNKNOWN}
_STATUSES |= dict.fromkeys(sending.NOT_STARTED, NOT_STARTED)


def add_arguments(parser: argparse.ArgumentParser, timeout: str = "10s") -> None:
    parser.add_argument("--json", action="store_true", help="print the device's answer as JSON")
    client.add_arguments(parser, timeout)


def deadline_ms(text: str) -> int:
    """An argparse type, with the board's own reading of a deadline."""
    value = int(text) if text.strip().isdecimal() else text
    try:
        return envelope.unix_ms({"expiresat": value}, "expiresAt")
    except FrameError as error:
        raise argparse.ArgumentTypeError(error.args[1]) from None


def converse(args: argparse.Namespace, ask: Callable[[client.Client], Frame]) -> Frame | None:
    """Connect, ask, and print the answer. None means that there was none."""
    with client.connect(args) as board:
        try:
            answer = ask(board)
        except client.Refused as refusal:
            answer = refusal.event
        except client.NoAnswer as silence:
            note(str(silence))
            return None
    print(json.dumps(answer) if args.json else describe(answer))
    return answer


def status(answer: Frame | None) -> int:
    if answer is None:
        return NO_ANSWER
    if "error" in answer:
        return REFUSED
    return _STATUSES.get(answer["state"], NO_ANSWER) if "state" in answer else 0


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def describe(answer: Frame) -> str:
    """An event in one line, or the state document in several."""
    lines = _state(answer) if "channels" in answer else [_event(answer)]
    # What a device says must not steer the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def _event(event: Frame) -> str:
    if "error" in event:
        what = f"error {event['error']}"
    elif "state" in event:
        what = "/".join(str(event[key]) for key in ("state", "reason") if event.get(key))
    else:
        return json.dumps(event)
    name = ":".join(str(event[key]) for key in ("dialect", "id") if key in event)
    details = [event.get("detail"), event.get("evidence") and _reading(event["evidence"])]
    if event.get("heldBy") is not None:
        details.append(f"held by {event['heldBy']}")
    if event.get("holds"):
        details.append("the channel is held until this is resolved")
    return f"{name} {what}: {'; '.join(filter(None, details))}".strip().removesuffix(":")


def _reading(reading: Frame) -> str:
    unit = f" {reading['unit']}" if reading.get("unit") else ""
    text = f"{reading.get('source', 'reading')} {_word(reading.get('value'))}{unit}"
    if "before" in reading:
        text += f" (from {_word(reading['before'])})"
    if "ageMs" in reading:
        text += f", {reading['ageMs']} ms old"
    return text + (", BAD since" if reading.get("good") is False else "")


def _word(value: Any) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def _facts(table: Frame, *skipped: str) -> list[str]:
    return [
        f"{key} {value if isinstance(value, str) else json.dumps(value)}"
        for key, value in table.items()
        if value is not None and key not in skipped
    ]


def _state(state: Frame) -> list[str]:
    rows = []
    for name, channel in state["channels"].items():
        reading = _reading(channel["reading"]) if channel.get("reading") else "no reading"
        rows.append((name, [reading, *_facts(channel, "reading", "kind")]))
    tables = [key for key, value in state.items() if isinstance(value, dict)]
    rows += [(key, _facts(state[key])) for key in tables if key != "channels" and state[key]]
    rows.insert(0, (str(state.get("device", "")), _facts(state, "device", "ref", "seq", *tables)))
    width = max(len(name) for name, _ in rows)
    return [f"{name:{width}}  {', '.join(facts)}" for name, facts in rows]
