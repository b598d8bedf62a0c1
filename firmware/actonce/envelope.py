"""The fields that every JSON dialect shares, checked and brought to one spelling."""

from hashlib import sha256

from actonce.record import FrameError, Record
from actonce.strictjson import dumps, fold, load_object, whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from interfaces import Document, Pause

FRAME_BYTES = 2048


def malformed(detail: str) -> FrameError:
    return FrameError("malformed", detail)


def parse(frame: bytes, into: "Document", pause: "Pause") -> None:
    """Raises FrameError. `into` keeps what came before the fault, so an error can name the ID."""
    fault = None
    try:
        load_object(frame[:FRAME_BYTES], into, pause)
    except ValueError as error:
        fault = str(error)
    if len(frame) > FRAME_BYTES:
        raise FrameError("too_large", "a frame may have 2048 bytes")
    if fault:
        raise malformed(fault)


def is_id(value: "Any") -> bool:
    if type(value) is not int and not isinstance(value, str):
        return False
    text = str(value).encode()
    return 0 < len(text) <= 64 and min(text) >= 0x20 and max(text) < 0x7F


def command_id(fields: "Document") -> "str | int":
    value: str | int = fields.get("id", "")
    if not is_id(value):
        raise malformed("id must be 1 to 64 printable ASCII characters, or an integer")
    return value


def name(fields: "Document", key: str) -> str:
    value = fields.get(key)
    if not isinstance(value, str) or not fold(value):
        raise malformed(key + " must be a name")
    return fold(value)


def unix_ms(fields: "Document", key: str) -> int:
    value = fields.get(fold(key))
    if isinstance(value, str):
        from actonce import rfc3339

        try:
            return rfc3339.parse(value)
        except ValueError as error:
            raise malformed(f"{key} {error}")  # noqa: B904
    if isinstance(value, tuple):
        raise malformed(key + " is a float; send whole Unix milliseconds")
    if type(value) is not int:
        raise malformed(key + " is required: Unix milliseconds or RFC 3339")
    if value < 100000000000:
        raise malformed(key + " looks like seconds; send Unix milliseconds")
    return value


def fill(record: Record, fields: "Document", args: "Any", pause: "Pause") -> None:
    """Set a record's channel, command, arguments and generation, and the hash of them all."""
    record.channel = name(fields, "channel")[:33]  # no profile has a longer name
    record.command = name(fields, "command")
    record.args = {} if args is None else args
    if not isinstance(record.args, dict):
        raise malformed("args must be an object")
    generation = record.generation = whole(fields.get("generation"))
    if generation is not None and (type(generation) is not int or not 0 <= generation < 1 << 63):
        raise malformed("generation must be an integer, 0 or more")

    def quote(text: str) -> str:  # json.dumps escapes differently on each runtime
        pause()
        return f"{len(text)}:{text}"

    text = dumps(
        [record.channel, record.command, record.args, record.expires_ms, generation], quote
    )
    record.fingerprint = int.from_bytes(sha256(text.encode()).digest()[:6], "big")
