"""Holds the firmware's JSON parser to CPython's, and to itself on the other runtime."""

import json
import re
from binascii import crc32
from collections import Counter
from typing import Any

from actonce_sim.torture.fuzz import frames, spell


def compare(
    seed: int, cpython: list[str], micropython: list[str], counts: Counter[str]
) -> list[str]:
    faults = []
    for frame, one, other in zip(frames(seed, len(cpython)), cpython, micropython, strict=True):
        expected = verdict(frame)
        counts["frames refused" if expected == "refused" else "frames parsed"] += 1
        if one != other:
            faults.append(f"fuzz: {frame[:300]!r} is {one} on CPython, and {other} on MicroPython")
        elif one.split()[0] != expected:
            faults.append(f"fuzz: {frame[:300]!r} is {one}, but {expected} to CPython's json")
    return faults


def verdict(frame: bytes) -> str:
    """What json.loads makes of it, under the firmware's own limits and spelling."""
    try:
        value = json.loads(
            frame.decode("utf-8-sig"),
            parse_float=_pair,
            parse_constant=_refuse,
            object_pairs_hook=lambda pairs: _Members(pairs),
        )
        if not isinstance(value, _Members):
            return "refused"
        return str(crc32(spell(_respell(value, 1)).encode()))
    except ValueError:
        return "refused"


class _Members(list[tuple[str, Any]]):
    pass


def _refuse(word: str) -> None:
    raise ValueError(word)


def _pair(text: str) -> tuple[int, int]:
    mantissa, _, power = text.lower().partition("e")
    digits, exponent = int(mantissa.replace(".", "")), int(power or 0)
    exponent -= len(mantissa.partition(".")[2])
    while digits and digits % 10 == 0:
        digits, exponent = digits // 10, exponent + 1
    return (digits, exponent) if digits else (0, 0)


def _respell(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return re.sub("[\ud800-\udfff]", "\ufffd", value)
    if not isinstance(value, list):
        return value
    if depth > 12:
        raise ValueError("too deep")
    if not isinstance(value, _Members):
        return [_respell(item, depth + 1) for item in value]
    members: dict[str, Any] = {}
    for key, item in value:
        item = _respell(item, depth + 1)
        first = members.setdefault(_respell(key, 0).encode().strip().lower().decode(), item)
        if spell(_plain(first)) != spell(_plain(item)):
            raise ValueError("a key is repeated with another value")
    return members


def _plain(value: Any) -> Any:
    """40.0 and 40 are one value."""
    whole = isinstance(value, tuple) and 0 <= value[1] <= 20
    return value[0] * 10 ** value[1] if whole else value
