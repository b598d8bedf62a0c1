"""JSON that reads the same on every runtime.

MicroPython's json.loads accepts broken frames and rounds numbers to 32-bit floats. Here a number
with a point or an exponent is the exact pair (digits, exponent): 40.3 is (403, -1). Keys are
folded to lower case, and a key that is given twice with different values is refused.
"""

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from interfaces import Document, Pause


def fold(text: str) -> str:
    """Drop spacing and letter case. Through bytes, as MicroPython folds ASCII alone."""
    return text.encode().strip().lower().decode()


def load_object(data: bytes, into: "Document", pause: "Pause") -> None:
    """Parse one object, or raise ValueError. `into` keeps the members read before a fault."""
    data += b"\0"  # ends every scan
    at = _skip(data, 3 if data.startswith(b"\xef\xbb\xbf") else 0)
    if data[at] != 0x7B:
        raise _fault("an object in UTF-8", at)
    at = _members(data, at, into, 1, pause)
    if at != len(data) - 1:
        raise _fault("the end", at)


def _fault(expected: str, at: int) -> ValueError:
    return ValueError(f"JSON: expected {expected} at byte {at}")


def _skip(data: bytes, at: int) -> int:
    while data[at] in b" \t\r\n":
        at += 1
    return at


def _members(data: bytes, at: int, into: "Any", depth: int, pause: "Pause") -> int:
    """Fill a dict or list from the bracket at `at`. Returns where the next token is."""
    if depth > 12:
        raise _fault("at most 12 levels", at)
    closer = data[at] + 2
    at = _skip(data, at + 1)
    more = data[at] != closer
    value: Any
    while more:
        pause()
        if closer == 0x7D:
            key, at = _string(data, at)
            at = _skip(data, at)
            if data[at] != 0x3A:
                raise _fault("a colon", at)
            at = _skip(data, at + 1)
        if data[at] in b"[{":
            value = [] if data[at] == 0x5B else {}
            at = _members(data, at, value, depth + 1, pause)
        else:
            value, at = _string(data, at) if data[at] == 0x22 else _literal(data, at)
            at = _skip(data, at)
        more = data[at] == 0x2C
        if not more and data[at] != closer:
            raise _fault("a comma or " + chr(closer), at)
        if closer == 0x5D:
            into.append(value)
        else:
            first = into.setdefault(fold(key), value)
            if first is not value and dumps(first) != dumps(value):
                raise _fault("no repeated key", at)
        if more:
            at = _skip(data, at + 1)
    return _skip(data, at + 1)


def _string(data: bytes, at: int) -> "tuple[str, int]":
    end = data.find(b'"', at + 1)
    escaped = data.find(b"\\", at, end) > 0
    if escaped:
        from actonce import escapes

        end = escapes.escaped_end(data, at)
    token = data[at : end + 1]
    if data[at] != 0x22 or end < 0 or min(token) < 0x20:
        raise _fault("a string in double quotes, with valid escapes", at)
    try:
        text = token.decode()
        if escaped or len(text) < len(token):
            from actonce import escapes

            return escapes.unescape(text), end + 1
    except ValueError:
        raise _fault("UTF-8", at)  # noqa: B904
    return text[1:-1], end + 1


def _literal(data: bytes, at: int) -> "tuple[Any, int]":
    end = at
    while data[end] not in b",]} \t\r\n\0":
        end += 1
    token = data[at:end]
    if token in (b"true", b"false", b"null"):
        return json.loads(token), end
    mantissa, scaled, power = token.lower().partition(b"e")
    units, point, fraction = mantissa.partition(b".")
    sign = -1 if units.startswith(b"-") else 1
    units = units[sign < 0 :]
    if (
        not units.isdigit()
        or (units[0] == 0x30 and len(units) > 1)
        or (point and not fraction.isdigit())
        or (scaled and not power[power[:1] in b"+-" :].isdigit())
    ):
        raise _fault("a value", at)
    if not point and not scaled:
        return sign * int(units), end
    digits = (units + fraction).rstrip(b"0")
    exponent = int(power or b"0") + len(units) - len(digits)
    return (sign * int(digits), exponent) if digits else (0, 0), end


def whole(value: "Any") -> "Any":
    """40.0 as 40, and anything else as it is."""
    if isinstance(value, tuple) and 0 <= value[1] <= 20:
        return value[0] * 10 ** value[1]
    return value


def dumps(value: "Any", quote: "Callable[[str], str]" = json.dumps) -> str:
    """Compact JSON with sorted keys, in which (403, -1) is 40.3."""
    if isinstance(value, str):
        return quote(value)
    parts = []  # a comprehension would double the depth on a board's small stack
    if isinstance(value, dict):
        for key in sorted(value):
            parts.append(quote(key) + ":" + dumps(value[key], quote))
        return "{" + ",".join(parts) + "}"
    if isinstance(value, list):
        for item in value:
            parts.append(dumps(item, quote))
        return "[" + ",".join(parts) + "]"
    value = whole(value)
    if not isinstance(value, tuple):
        return json.dumps(value)
    digits, exponent = value
    if not -20 <= exponent < 0:
        return f"{digits}e{exponent}"
    unit = 10**-exponent
    fraction = str(abs(digits) % unit + unit)[1:].rstrip("0") or "0"
    return ("-" if digits < 0 else "") + str(abs(digits) // unit) + "." + fraction
