"""A door's strike, which is only ever released for a time, and the cards that may release it."""

from actonce.cards import parse, row
from actonce.channel import Channel, Rejected, Sample

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from actonce.app import App
    from actonce.cards import CardList
    from actonce.channel import Args
    from actonce.clock import Clock
    from interfaces import Document, Input, Output

    Plan = tuple[str, list[bytes]]  # the command, and its cards


class Lock(Channel):
    """Its reading is true while the strike is released. No card number leaves it."""

    kind = "lock"

    def __init__(
        self,
        name: str,
        clock: "Clock",
        coil: "Output",
        cards: "CardList",
        feedback: "Input | None" = None,
        release_ms: int = 3000,
        confirm_ms: int = 500,
        max_cards: int = 1000,
        **options: "Any",
    ) -> None:
        super().__init__(name, clock, "sensor" if feedback else "output", **options)
        self.cards = cards
        self.command: str | None = None  # of the attempt that is running
        self.admitted = self.refused = 0
        self._coil = coil
        self._feedback = feedback
        self._release_ms = release_ms
        self._confirm_ms = confirm_ms + self.dwell_ms
        self._max_cards = max_cards
        self._strike = self.sample
        self._expected = (0, "")
        self._seen_released = False

    def plan(self, command: str, args: "Args") -> "Plan | None":
        if command in ("unlock", "lock"):
            return command, []
        if command not in ("add_cards", "remove_cards", "set_cards"):
            return None
        texts = args.take("cards")
        if not isinstance(texts, list):
            raise Rejected("invalid_args", "cards must be a list")
        cards = set()
        for index, text in enumerate(texts):
            card = parse(text)
            if not card:
                detail = f"cards[{index}] must be text: 8, 10, 12 or 14 hex digits, not all zero"
                raise Rejected("invalid_args", detail)
            cards.add(card)
        return command, sorted(cards)

    def ready(self, plan: "Plan") -> bool:
        if plan[0].endswith("cards"):
            try:
                self._expected = self.cards.summarise(self.cards.after(*plan))
            except (OSError, ValueError):
                self.cards.summary = None
                raise Rejected("sensor_fault", "the card list is damaged; send set_cards")  # noqa: B904
            count = self._expected[0]
            if count > self._max_cards and plan[0] != "remove_cards":
                raise Rejected("invalid_args", f"{count} cards, but max_cards is {self._max_cards}")
        return True

    def begin(self, now: int) -> None:
        self.sample = self._strike
        super().begin(now)

    def start(self, plan: "Plan") -> None:
        self.command = plan[0]
        self.run_limit_ms = self._confirm_ms
        self._seen_released = False
        if plan[0] == "unlock":
            self.run_limit_ms += self._release_ms
            self.switch(True)
        elif plan[0] != "lock":
            # An attempt starts only while no coil is energised, so flash may be written here.
            cards = self.cards
            if plan[0] == "set_cards":
                cards.check()  # the others have just read it
            if cards.summary != self._expected:
                cards.replace(cards.after(*plan), self._expected)
            self.sample = Sample(self.clock, "storage", "cards", 0)
            self.sample.take(cards.summary and cards.summary[0])
            self.changed = True

    def is_on(self) -> bool:
        return False  # so that a push button, which toggles, always releases

    def switch(self, on: bool) -> None:
        """Also the way in for a card and an exit button."""
        self._coil(on)
        self.due_ms = self.clock.now() + self._release_ms if on else None
        self.energised = self.awake = on
        self.changed = True

    def tick(self, now: int) -> None:
        if self.due_ms is not None and now >= self.due_ms:
            self.switch(False)
        value = self._feedback() if self._feedback else self.energised
        if value != self._strike.value:
            self.changed = True
        self._strike.take(value)

    def poll(self, elapsed_ms: int) -> "str | None":
        if self.sample is not self._strike:
            return "confirmed" if self.cards.summary == self._expected else "off_target"
        if self.energised:
            self._seen_released = self._seen_released or self._strike.value
            return None
        done = self._seen_released or self.command == "lock"
        return "confirmed" if done and self.shows(False) else None

    def finish(self, result: str) -> None:
        self.command = None
        self.switch(False)

    def release(self) -> None:
        self._coil(False)

    def stop(self) -> None:
        self.switch(False)

    def state(self, now: int) -> "Document":
        if not self.command:
            self.sample = self._strike
        document = super().state(now)
        count, digest = self.cards.summary or (None, None)
        document.update(
            output=self.energised,
            cards={"count": count, "digest": digest, "damaged": count is None},
            admitted=self.admitted,
            refused=self.refused,
        )
        return document


class Doorman:
    """Judges each card once for each time that it is shown. It needs no network, clock or journal.

    `read` gives the next card that the reader has reported, as 4 to 7 bytes, or None.
    """

    def __init__(
        self, app: "App", lock: Lock, read: "Callable[[], bytes | None]", card_gap_ms: int = 1000
    ) -> None:
        self._app = app
        self._lock = lock
        self._read = read
        self._gap_ms = card_gap_ms
        self._judged: dict[bytes, int] = {}  # cards still at the reader: when each was last read

    def step(self, now: int) -> bool:
        lock, judged = self._lock, self._judged
        card = self._read()
        if card:
            if card in judged:
                judged[card] = now
            elif len(judged) < 8 and not (lock.energised or lock.command):
                judged[card] = now
                if lock.cards.permits(row(card), self._app.controller.supervise):
                    lock.admitted += 1
                    lock.switch(True)
                else:
                    lock.refused += 1
                    lock.changed = True
        elif judged:
            # Only an empty reader shows that a card has gone; this loop may just have been slow.
            for other in list(judged):
                if now - judged[other] > self._gap_ms:
                    del judged[other]
        return bool(card)
