"""A lock's card list. It stays on flash and is read in blocks, so its length costs no RAM.

The file is rows of 8 bytes: a header, the cards in order, and a CRC-32 of all before it. A card's
row is its bytes, zeros up to seven, and its length.
"""

import os
from binascii import crc32
from hashlib import sha256

from actonce.store import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from interfaces import Pause

    Summary = tuple[int, str]  # count and digest

_FOLDER = "/cards"
_HEADER = b"cards 1\n"  # with the format's version


def row(card: bytes) -> bytes:
    return card + bytes(7 - len(card)) + bytes((len(card),))


def parse(text: object) -> "bytes | None":
    """The row for a card number as people write it, or None if it is not one."""
    if not isinstance(text, str):
        return None
    spaced = text.encode().strip().lower()
    for separator in (b":", b"-", b".", b"_", b",", b"\xc2\xa0"):
        spaced = spaced.replace(separator, b" ")
    groups = [group[2:] if group.startswith(b"0x") else group for group in spaced.split()]
    if groups and max([len(group) for group in groups]) <= 2:  # bytes, as in 4:a2:2b:1a
        groups = [(b"00" + group)[-2:] for group in groups]
    digits = b"".join(groups)
    if len(digits) not in (8, 10, 12, 14) or digits.strip(b"0123456789abcdef"):
        return None
    card = bytes.fromhex(digits.decode())
    if len(card) == 6 and card[0] ^ card[1] ^ card[2] ^ card[3] ^ card[4] == card[5]:
        card = card[:5]  # an RDM6300's frame, copied with its checksum
    return row(card) if any(card) else None


def _short(card: bytes) -> bytes:
    """A 5-byte card is also known by its last four bytes, which is what is printed on it."""
    return row(card[1:5]) if card[7] == 5 else card


def _trailer(check: int) -> bytes:
    return check.to_bytes(4, "big") + b"end\n"


class CardList:
    """Reading a damaged list raises ValueError or OSError, at the latest after its last card."""

    def __init__(self, name: str, salt: str = "") -> None:
        self._path = _FOLDER + "/" + name
        self._salt = salt.encode()
        self.summary: Summary | None = None  # None while it is damaged
        self.check()

    def check(self) -> None:
        try:
            self.summary = self.summarise(self._rows(self._path))
        except (OSError, ValueError):
            self.summary = None

    def permits(self, card: bytes, pause: "Pause") -> bool:
        wanted, found = (card, _short(card)), False
        try:
            for block in self._blocks(self._path):
                pause()
                if wanted[0] in block or wanted[1] in block:  # perhaps astride two rows
                    for at in range(0, len(block), 8):
                        found = found or block[at : at + 8] in wanted
        except (OSError, ValueError):
            self.summary = None
            return False
        return found

    def after(self, command: str, cards: "list[bytes]") -> "Iterator[bytes]":
        """The rows that the list would have after a command. `cards` are sorted and distinct."""
        stored = () if command == "set_cards" else self._rows(self._path)
        if command == "remove_cards":
            # A card must stop working, in whichever of its two forms it was added.
            named = set(cards)
            forms = set(cards + [_short(card) for card in cards])
            for card in stored:
                if card not in forms and _short(card) not in named:
                    yield card
            return
        at = 0
        for card in stored:
            while at < len(cards) and cards[at] <= card:
                if cards[at] != card:
                    yield cards[at]
                at += 1
            yield card
        yield from cards[at:]

    def summarise(self, rows: "Iterable[bytes]") -> "Summary":
        count, digest = 0, sha256(self._salt)
        for card in rows:
            count += 1
            digest.update(card[: card[7]].hex().upper().encode() + b"\n")
        return count, digest.digest()[:8].hex()

    def replace(self, rows: "Iterable[bytes]", expected: "Summary") -> None:
        """Whatever interrupts it, the list is the old or the new. `summary` shows which."""
        draft = self._path + ".draft"
        try:
            Store(_FOLDER).mkdir()
            with open(draft, "wb") as file:
                file.write(_HEADER)
                check = crc32(_HEADER)
                for card in rows:
                    file.write(card)
                    check = crc32(card, check)
                file.write(_trailer(check))
            # On a full volume, close() can discard what was written without a word.
            if self.summarise(self._rows(draft)) == expected:
                os.rename(draft, self._path)
        except (OSError, ValueError):
            pass
        self.check()

    def _rows(self, path: str) -> "Iterator[bytes]":
        for block in self._blocks(path):
            for at in range(0, len(block), 8):
                yield block[at : at + 8]

    def _blocks(self, path: str) -> "Iterator[bytes]":
        try:
            left = os.stat(path)[6] - 16
        except OSError as error:
            if error.errno == 2:  # ENOENT: no card was ever added
                return
            raise
        with open(path, "rb") as file:
            check = crc32(file.read(8))
            if check != crc32(_HEADER) or left % 8:
                raise ValueError("not a card list")
            for at in range(0, left, 256):
                block = file.read(min(256, left - at))
                check = crc32(block, check)
                yield block
            if file.read(8) != _trailer(check):
                raise ValueError("bad checksum")
