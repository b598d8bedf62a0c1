"""The record of commands on flash. recovery.py opens it; docs/journal.md gives the reasons.

Entries go to a ring of small files, which LittleFS commits without an erase. After each, a seal
in another folder counts them, so that a lost entry shows. A full ring is folded into the page
that has the fewest live records, together with a checkpoint of everything else.

RAM holds one row per live record, oldest first: a hash of its ID (2 bytes), its place (1: a slot,
or SLOTS plus a page), its ID space (1) and its rank (6).
"""

from binascii import crc32

from actonce.record import FrameError, Record, decode, pack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from actonce.store import Store
    from interfaces import Mirror, Pause

FORMAT = 1
SLOTS = 64
ROW = 10


def _tag(space: str, id: "str | int") -> bytes:
    check: int = crc32(f"{space} {id}".encode())
    return (check & 0xFFFF).to_bytes(2, "big")


def file_name(place: int) -> str:
    return f"/{place % 8}/{place}" if place < SLOTS else f"/pages/{place - SLOTS}"


class Journal:
    def __init__(self, store: "Store", capacity: int, mirror: "Mirror | None") -> None:
        self.store = store
        self.capacity = capacity
        self.mirror = mirror
        self.damage: str | None = None
        self.identity = 0
        self.boots = 0
        self.serial = 0  # of the next entry
        self.folded = 0  # entries below this serial are in pages
        self.horizons: dict[str, int] = {}
        self.channels: dict[str, list[Any]] = {}  # generation, held by [space, id], kept
        self.stamps: list[int] = []  # per page: `folded` when it was written
        self.counts = bytearray(256)  # live records per place
        self.spaces = [""]
        self.rows = bytearray(capacity * ROW)
        self.rows[:] = b""  # MicroPython keeps the room, so the index never has to move
        self.interrupted: Record | None = None  # a reservation found without its result

    def boot_name(self, boot: "int | None" = None) -> str:
        return f"{self.identity:08x}-{boot or self.boots}"

    def facts(self, channel: str) -> "list[Any]":
        return self.channels.get(channel) or [None, None, None]

    def check(self, fault: "str | None" = None) -> None:
        """Raise if damaged, or if `fault` names new damage."""
        self.damage = self.damage or fault
        if self.damage:
            raise FrameError("journal_damaged", self.damage)

    def find(self, wanted: Record, pause: "Pause") -> "Record | None":
        """The stored result with this ID. An ID that is new almost never costs a read."""
        self.check()
        for at in self._rows_with(_tag(wanted.space, wanted.id)):
            for record in self.records_at(at, pause):
                if record.same_id(wanted):
                    return record
        return None

    def records_at(self, at: int, pause: "Pause") -> "list[Record]":
        """What the row at byte `at` stands for: one record, or several whose rows are equal."""
        row = self.rows[at : at + ROW]
        found = []
        for payload in self.payloads(row[2]):
            pause()
            if self.row(decode(payload, 4), row[2]) == row:
                found.append(decode(payload))
        if len(found) < len(self._rows_with(row)):
            self.check("a record is lost from " + file_name(row[2]))
        return found

    def newest(self, count: int, pause: "Pause" = lambda: None) -> "Iterator[Record]":
        """The last `count` results, oldest first."""
        for at in range(max(0, len(self.rows) - count * ROW), len(self.rows), ROW):
            yield from self.records_at(at, pause)

    def droppable(self, passed_ms: int) -> "Iterator[int]":
        """Rows that hold no channel and whose deadline is at most `passed_ms`, oldest first."""
        held = [_tag(*facts[1]) for facts in self.channels.values() if facts[1]]
        passed = max(passed_ms, self.horizons.get("", 0)).to_bytes(6, "big")
        rows = self.rows
        for at in range(0, len(rows), ROW):
            by_id = self.spaces[rows[at + 3]].startswith("#")
            if (by_id or rows[at + 4 : at + ROW] <= passed) and rows[at : at + 2] not in held:
                yield at

    def make_room(self, passed_ms: int, wanted: int = 1) -> bool:
        """Drop rows until `wanted` are free. Their bytes stay until the horizon is on flash."""
        while len(self.rows) > (self.capacity - wanted) * ROW:
            for at in self.droppable(passed_ms):
                space = self.spaces[self.rows[at + 3]]
                rank = int.from_bytes(self.rows[at + 4 : at + ROW], "big")
                self.horizons[space] = max(rank, self.horizons.get(space, 0))
                self.counts[self.rows[at + 2]] -= 1
                self.rows[at : at + ROW] = b""
                break
            else:
                return False
        return True

    def append(self, record: Record) -> None:
        """Store a reservation, a result or a note. After OSError, nothing may rest on it."""
        self.check()
        # A reservation leaves a slot for its result, which so never needs a free block.
        if self.serial - self.folded + (record.state == "executing") >= SLOTS:
            from actonce.seldom.folding import fold_ring

            fold_ring(self)
        record.serial = self.serial
        self.store.write(file_name(self.serial % SLOTS), [record.encode()], self.identity)
        self.seal(self.serial + 1)
        self.apply(record)

    def seal(self, serial: int, mode: str = "r+b") -> None:
        values: list[Any] = [serial, self.boots]
        for pair in self.horizons.items():
            values.extend(pair)
        self.store.write("/seal/0", [pack(values)], self.identity, mode)

    def apply(self, record: Record) -> None:
        """Bring RAM up to date with an entry that is on flash."""
        self.serial = record.serial + 1
        if record.channel and (record.boot or record.state == "note"):
            facts = self.channels[record.channel] = self.facts(record.channel)
            if record.generation is not None:
                facts[0] = record.generation
            facts[1] = [record.space, record.id] if record.holds else None
            facts[2] = record.kept
        if record.state not in ("executing", "note"):
            self.rows.extend(self.row(record, record.serial % SLOTS))
            self.counts[record.serial % SLOTS] += 1

    def row(self, record: Record, place: int) -> bytes:
        if record.space not in self.spaces:
            self.spaces.append(record.space)
        where = bytes((place, self.spaces.index(record.space)))
        return _tag(record.space, record.id) + where + record.rank().to_bytes(6, "big")

    def payloads(self, place: int) -> "list[bytes]":
        try:
            if place < SLOTS:
                return list(self.store.read(file_name(place), self.identity))
            return list(self.store.read(file_name(place)))[1:]
        except OSError:
            return []  # every caller counts what it expected

    def _rows_with(self, prefix: "bytes | bytearray") -> "list[int]":
        """Where the rows that begin so are, newest first."""
        found = []
        at = self.rows.rfind(prefix)
        while at >= 0:
            if at % ROW == 0:
                found.append(at)
            at = self.rows.rfind(prefix, 0, at + len(prefix) - 1)
        return found
