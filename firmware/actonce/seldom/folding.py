"""Writes the journal's pages."""

import json

from actonce.journal import FORMAT, ROW, SLOTS, file_name
from actonce.record import decode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from actonce.journal import Journal


def fold_ring(journal: "Journal") -> None:
    """Move the ring's live records to the page that has the fewest of its own.

    There is a page for every 32 records and two more, so that page has fewer than 32.
    """
    counts, rows = journal.counts, journal.rows
    pages = list(counts[SLOTS : SLOTS + len(journal.stamps)])
    if len(pages) < journal.capacity // 32 + 2:
        pages.append(0)
    target = SLOTS + pages.index(min(pages))
    places = [place for place in [target] + list(range(SLOTS)) if counts[place]]
    count = sum([counts[place] for place in places])
    moved: list[int] = []
    at = len(rows)
    while len(moved) < count:  # the ring's rows are the newest, so this seldom goes far
        at -= ROW
        if rows[at + 2] < SLOTS or rows[at + 2] == target:
            moved.append(at)
    live = {bytes(rows[at : at + ROW]) for at in moved}
    payloads, found = [], set()
    for place in places:
        for payload in journal.payloads(place):
            row = journal.row(decode(payload, 4), place)
            if row in live:
                payloads.append(payload)
                found.add(row)
    if found != live or len(payloads) < count:
        journal.check("a record is lost")
    write_page(journal, target - SLOTS, payloads)
    for at in moved:
        counts[rows[at + 2]] -= 1
        rows[at + 2] = target
        counts[target] += 1


def write_page(
    journal: "Journal", page: int, payloads: "list[bytes]", previous: "int | None" = None
) -> None:
    stamps = journal.stamps[:page] + [journal.serial] + journal.stamps[page + 1 :]
    checkpoint = {
        "format": FORMAT,
        "identity": journal.identity,
        "previous": previous,
        "serial": journal.serial,
        "boots": journal.boots,
        "pages": [len(stamps), sum(stamps)],
        "records": len(payloads),
        "horizons": journal.horizons,
        "channels": journal.channels,
    }
    journal.store.replace(file_name(SLOTS + page), [json.dumps(checkpoint).encode()] + payloads)
    journal.stamps, journal.folded = stamps, journal.serial
