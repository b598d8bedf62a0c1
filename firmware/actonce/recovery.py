"""Creating, opening and resetting a journal. A board unloads this module once it has started.

Creation and reset are one procedure: write page 0 with a new identity, then the seal, then the
mirror. Files of another identity count as absent, so nothing has to be deleted first.
"""

import json
import os

from actonce.journal import FORMAT, ROW, SLOTS, Journal, file_name
from actonce.record import decode, unpack
from actonce.seldom.folding import write_page
from actonce.store import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from interfaces import Document, Mirror, Volume


def open_journal(
    folder: str = "/journal",
    capacity: int = 512,
    mirror: "Mirror | None" = None,
    volume: "Volume | None" = None,
) -> Journal:
    """Open or create the journal, and count a boot. Damage is reported in `.damage`."""
    if not 1 <= capacity <= 6000:  # a page's number must fit a row's byte
        raise ValueError("capacity must be 1 to 6000")
    journal = Journal(Store(folder, volume), capacity, mirror)
    try:
        mirrored = mirror.load() if mirror else None
        sealed = load(journal, mirrored)
        if not journal.identity:
            _create(journal)
            return journal
        journal.boots += 1
        journal.seal(journal.serial, "r+b" if sealed else "wb")
        if mirror and mirrored != journal.identity:
            mirror.store(journal.identity)
    except (OSError, ValueError) as error:
        journal.damage = str(error) if isinstance(error, ValueError) else f"flash error {error}"
        # The boot count cannot be trusted, and reset_journal must not accept a replay.
        journal.identity = _new_identity()
    return journal


def load(journal: Journal, mirrored: "int | None") -> bool:
    """Read without writing, and say whether a seal was there. Damage raises ValueError.

    Where there never was a journal, its identity stays 0.
    """
    try:
        return _load(journal, mirrored)
    except (TypeError, LookupError, AttributeError, OverflowError):
        # A sound checksum does not show that a file holds what its name says.
        raise ValueError("a file holds something else")  # noqa: B904


def _load(journal: Journal, mirrored: "int | None") -> bool:
    newest = _load_pages(journal)
    if newest is None:
        if mirrored is not None or journal.store.contents("/seal/0"):
            raise ValueError("the journal is missing, or its first page is unreadable")
        return False
    seal = _first(journal.store.read("/seal/0", journal.identity))
    serial = 0
    if seal:
        values = unpack(seal)
        serial, journal.boots = values[0], max(journal.boots, values[1])
        for at in range(2, len(values), 2):
            journal.horizons[values[at]] = max(values[at + 1], journal.horizons.get(values[at], 0))
    _replay(journal)
    if newest["pages"] != [len(journal.stamps), sum(journal.stamps)]:
        raise ValueError("a page is lost or has a bad checksum")
    if journal.serial < serial:
        raise ValueError(f"entry {journal.serial} is lost or has a bad checksum")
    if not seal and (journal.serial or mirrored == journal.identity):
        raise ValueError("the seal is lost or has a bad checksum")
    if mirrored not in (None, journal.identity, newest["previous"]):
        raise ValueError("this is not the journal that the board had")
    journal.make_room(0, 0)  # drop again what the horizon already covers
    return bool(seal)


def reset(
    old: Journal, horizons: "dict[str, int]", hold_channels: "list[str]", farthest_ms: int = 1 << 48
) -> Journal:
    """A new, empty journal. Horizons and generations that can still be read are kept.

    A deadline past `farthest_ms` was stored while the clock could not refuse it. Nothing started
    under it, and as the horizon it would bar every command for good.
    """
    journal = Journal(old.store, old.capacity, old.mirror)
    journal.horizons = dict(old.horizons)
    for space, rank in _ranks(horizons, old):
        if rank <= farthest_ms:
            journal.horizons[space] = max(rank, journal.horizons.get(space, 0))
    for name, facts in old.channels.items():
        journal.channels[name] = [facts[0], None, None]
    for name in hold_channels:
        journal.channels[name] = [journal.facts(name)[0], ["", "reset-" + old.boot_name()], None]
    _create(journal)
    return journal


def _ranks(horizons: "dict[str, int]", journal: Journal) -> "Iterator[tuple[str, int]]":
    yield from horizons.items()
    if journal.interrupted:
        yield journal.interrupted.space, journal.interrupted.rank()
    for at in range(0, len(journal.rows), ROW):
        row = journal.rows[at : at + ROW]
        yield journal.spaces[row[3]], int.from_bytes(row[4:], "big")


def _create(journal: Journal) -> None:
    for name in ["", "/pages", "/seal"] + [f"/{number}" for number in range(8)]:
        journal.store.mkdir(name)
    journal.identity = _new_identity()
    journal.boots = 1
    write_page(journal, 0, [], journal.mirror.load() if journal.mirror else None)
    journal.seal(0, "wb")
    if journal.mirror:
        journal.mirror.store(journal.identity)


def _new_identity() -> int:
    return int.from_bytes(os.urandom(4), "big") >> 1 or 1  # NVS holds signed 32-bit integers


def _first(payloads: "Iterator[bytes]") -> "bytes | None":
    for payload in payloads:
        return payload
    return None


def _load_pages(journal: Journal) -> "Document | None":
    """Index pages up to the first that is not whole or not ours. Returns the newest checkpoint."""
    newest = None
    serials = bytearray()  # of the rows, 6 bytes each, to keep them in order of age
    for place in range(SLOTS, 256):
        payloads = list(journal.store.read(file_name(place)))
        checkpoint = json.loads(payloads.pop(0)) if payloads else None
        if checkpoint and checkpoint["format"] > FORMAT:
            raise ValueError("newer firmware wrote this journal: deploy that version")
        if not checkpoint or checkpoint["records"] != len(payloads):
            break
        if newest and checkpoint["identity"] != journal.identity:
            break
        if not newest or checkpoint["serial"] > newest["serial"]:
            newest = checkpoint
            journal.identity, journal.boots = newest["identity"], newest["boots"]
            journal.serial = journal.folded = newest["serial"]
            journal.horizons, journal.channels = newest["horizons"], newest["channels"]
        journal.stamps.append(checkpoint["serial"])
        journal.counts[place] = len(payloads)
        for payload in payloads:
            record = decode(payload, 4)
            serial = record.serial.to_bytes(6, "big")
            low, high = 0, len(serials) // 6
            while low < high:
                middle = (low + high) // 2
                if serials[middle * 6 : middle * 6 + 6] < serial:
                    low = middle + 1
                else:
                    high = middle
            serials[low * 6 : low * 6] = serial
            journal.rows[low * ROW : low * ROW] = journal.row(record, place)
    return newest


def _replay(journal: Journal) -> None:
    for serial in range(journal.folded, journal.folded + SLOTS):
        payload = _first(journal.store.read(file_name(serial % SLOTS), journal.identity))
        record = decode(payload) if payload else None
        if not record or record.serial != serial:
            return
        journal.apply(record)
        journal.boots = max(journal.boots, record.boot or 0)
        journal.interrupted = record if record.state == "executing" else None
