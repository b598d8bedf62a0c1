"""A command and what became of it, in RAM and as bytes. docs/journal.md has the layout."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from interfaces import Document

# Both tables are part of the stored format: add at the end, and never reorder.
_FIELDS = (
    "serial", "space", "id", "expires_ms", "fingerprint", "state", "reason", "channel",
    "generation", "boot", "started_ms", "holds", "kept", "source", "value", "places", "unit",
    "age_ms", "evaluated_ms", "before", "detail", "held_by",
)  # fmt: skip
_WORDS = (None, False, True, "executing", "confirmed", "sensor", "output", "mm")


class FrameError(Exception):
    """About one frame, never about a command's fate. Its args are a code and a detail."""


class Record:
    """`space` keeps the IDs of dialects apart, and is "" for the native one.

    In a space that starts with "#", IDs are rising integers and take the place of deadlines in
    the horizon. Only there may `expires_ms` be None.
    """

    serial: int
    fingerprint: "int | None"  # None: cancelled, so every copy matches
    reason: "str | None"
    channel: "str | None"
    generation: "int | None"
    boot: "int | None"  # with started_ms: set exactly when it may have started
    started_ms: "int | None"
    holds: "bool | None"
    kept: "Any"  # what its channel remembers across a reboot
    source: "str | None"
    value: "Any"
    places: "int | None"
    unit: "str | None"
    age_ms: "int | None"
    evaluated_ms: "int | None"
    before: "Any"
    detail: "str | None"
    held_by: "str | int | None"
    # In RAM only, while it waits:
    command: str
    args: "Document"
    plan: "Any"
    size: "int | None"  # of its frame
    withdrawn: "bool | None"

    def __init__(self, space: str, id: "str | int", expires_ms: "int | None" = None) -> None:
        self.space = space
        self.id = id
        self.expires_ms = expires_ms
        self.state = "waiting"

    def __getattr__(self, name: str) -> None:
        return None  # a field that was never set takes no RAM

    def same_id(self, other: "Record") -> bool:
        return self.space == other.space and str(self.id) == str(other.id)

    def rank(self) -> int:
        """What the horizon is compared with."""
        return int(self.id) if self.space.startswith("#") else self.expires_ms or 0

    def encode(self) -> bytes:
        return pack([getattr(self, name) for name in _FIELDS])


def decode(payload: bytes, field_count: int = 99) -> Record:
    record = Record("", "")
    for index, value in enumerate(unpack(payload, min(field_count, len(_FIELDS)))):
        if value is not None:
            setattr(record, _FIELDS[index], value)
    return record


def pack(values: "list[Any]") -> bytes:
    """Each value is a varint whose low two bits say: word, integer, negative integer or text."""
    data = bytearray()
    for value in values:
        text = b""
        if type(value) is int:
            head = value << 2 | 1 if value >= 0 else -value << 2 | 2
        elif value in _WORDS:
            head = _WORDS.index(value) << 2
        else:
            text = value.encode()
            head = len(text) << 2 | 3
        while head > 0x7F:
            data.append(head & 0x7F | 0x80)
            head >>= 7
        data.append(head)
        data.extend(text)
    return bytes(data)


def unpack(data: bytes, count: int = 99) -> "list[Any]":
    """Raises ValueError for bytes that pack() cannot have made."""
    values: list[Any] = []
    at = head = shift = 0
    while at < len(data) and len(values) < count:
        head |= (data[at] & 0x7F) << shift
        shift += 7
        at += 1
        if data[at - 1] < 0x80:
            kind, size = head & 3, head >> 2
            if kind == 3 and at + size <= len(data):
                values.append(data[at : at + size].decode())
                at += size
            elif kind == 0 and size < len(_WORDS):
                values.append(_WORDS[size])
            elif kind in (1, 2):
                values.append(size if kind == 1 else -size)
            else:
                break
            head = shift = 0
    if shift:
        raise ValueError("bad value")
    return values
