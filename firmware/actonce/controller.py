"""The at-most-once core. Requests go in, step() advances it, and listeners hear what happened.

    submit -> waiting -> expired, rejected, cancelled      one write
                 |
                 +-----> executing -> confirmed, failed, unknown      a write before and after

It never sleeps, touches no socket or pin, and knows no channel kind and no dialect.
"""

from actonce.channel import Args, Rejected
from actonce.journal import ROW
from actonce.record import FrameError, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from actonce.channel import Channel
    from actonce.clock import Clock
    from actonce.journal import Journal
    from interfaces import Document


class Controller:
    def __init__(
        self,
        device: str,
        journal: "Journal",
        clock: "Clock",
        channels: "list[Channel]",
        inbox_size: int = 32,
    ) -> None:
        self.device = device
        self.journal = journal
        self.clock = clock
        self.channels = channels
        # Each gets a command whose state is new, or a waiting one with the error that it met.
        self.listeners: list[Callable[[Record, FrameError | None], object]] = []
        self.inputs: dict[str, Any] = {}  # local inputs by name; state() shows their `active`
        self.reached: dict[str, int] = {}  # per ID space: a rank that a reset must cover too
        self.changes = 0  # rises whenever state() would differ
        self.inbox: list[Record] = []
        self.active = journal.interrupted  # from its reservation until its result is on flash
        self._running: Channel | None = None
        self._ending: str | None = None  # its result, should an exception interrupt _finish()
        self._inbox_size = inbox_size
        self._seq = 0
        self._lines: list[tuple[object, ...]] = []
        self._retry_ms = 0  # no write is tried before this uptime
        self._reusable = 0
        self._recount_ms = 0
        for channel in channels:
            channel.restore(None if journal.damage else journal.facts(channel.name)[2])
            if channel.name in journal.channels:
                channel.started_ms = 0  # it may have started just before the reset, so it is paced
        if self.active:
            self._conclude(self.active, "unknown", "restart")
            self._write_result(self.active)

    def channel(self, name: "str | None") -> "Channel | None":
        for channel in self.channels:
            if channel.name == name:
                return channel
        return None

    def get(self, wanted: Record) -> "Record | None":
        """The command with this ID, wherever it is."""
        self.journal.check()
        if self.active and self.active.same_id(wanted):
            if self.active.state != "executing" and not self._write_result(self.active):
                raise FrameError("not_recorded", "its result is not on flash yet")
            return self.active or self.journal.find(wanted, self.supervise)
        for record in self.inbox:
            if record.same_id(wanted):
                return record
        return self.journal.find(wanted, self.supervise)

    def submit(self, command: Record, retained: bool = False) -> "Record | None":
        """Returns what is known of a repeated ID. Listeners hear about a new one from step()."""
        known = self.get(command)
        if known:
            if known.fingerprint not in (None, command.fingerprint):
                raise FrameError("conflict", f"{command.id} was first sent with other parameters")
            return known
        if retained:
            raise FrameError("retained", "a retained message starts nothing; publish it unretained")
        # Parsed arguments take several times the RAM of their frame.
        if sum([record.size or 0 for record in self.inbox]) + (command.size or 0) > 8192:
            raise FrameError("overloaded", "the inbox is full")
        self._admit(command, self._inbox_size)
        return None

    def cancel(self, wanted: Record) -> "Record | None":
        """Returns the state of a command that is past withdrawing. Listeners hear the rest."""
        known = self.get(wanted)
        if not known:
            self._admit(wanted, 2 * self._inbox_size)  # a full inbox must not bar a cancel
        elif known.state != "waiting":
            return known
        self._withdraw(known or wanted)
        return None

    def stop(self, name: "str | None" = None, wanted: "Record | None" = None) -> None:
        """Stop and withdraw everything, or what is on one channel or has one ID."""
        for record in [self.active] + self.inbox:
            if record and name in (None, record.channel) and (not wanted or record.same_id(wanted)):
                if record.state == "executing":
                    self.interrupt(self._running)
                elif record.state == "waiting" and not record.withdrawn:
                    self._withdraw(record)
        channel = self.channel(name)
        if channel:
            channel.stop()

    def interrupt(self, channel: "Channel | None") -> None:
        """End the attempt on this channel, if there is one, as failed/stopped."""
        if channel and channel is self._running:
            self._finish(channel, "stopped")

    def quiet(self) -> bool:
        """No attempt runs and no coil is energised, so slow work does no harm."""
        for channel in self.channels:
            if channel.energised:
                return False
        return not self._running

    def require_quiet(self) -> None:
        # A result that a damaged journal cannot take must not stand in the way of its reset.
        if not self.quiet() or (self.active and not self.journal.damage):
            raise FrameError("overloaded", "a command is running")

    def log(self, *words: object) -> None:
        """A console can block for 200 ms, so step() prints the newest few once all is quiet."""
        self._lines = self._lines[-3:] + [words]

    def stamp(self, document: "Document") -> "Document":
        self._seq += 1
        document.update(device=self.device, boot=self.journal.boot_name(), seq=self._seq)
        return document

    def state(self) -> "Document":
        journal, now, interval = self.journal, self.clock.now(), self.clock.interval()
        if now >= self._recount_ms and self.quiet():  # it visits every row
            self._recount_ms = now + 5000
            self._reusable = sum(1 for _ in journal.droppable(interval[0] if interval else 0))
        channels = {}
        for channel in self.channels:
            generation, held, _ = journal.facts(channel.name)
            document = channels[channel.name] = channel.state(now)
            document.update(generation=generation, heldBy=held and held[1])
        used = len(journal.rows) // ROW
        return {
            "uptimeMs": now,
            "channels": channels,
            "inputs": {name: self.inputs[name].active for name in self.inputs},
            "executing": self.active and self.active.id,
            "waiting": len(self.inbox),
            "clock": {
                "trusted": bool(interval),
                "earliest": interval and interval[0],
                "latest": interval and interval[1],
            },
            "journal": {
                "capacity": journal.capacity,
                "used": used,
                "free": max(0, journal.capacity - used + min(used, self._reusable)),
                "horizon": journal.horizons.get("", 0),
                "damage": journal.damage,
            },
        }

    def step(self) -> None:
        """Call it every few milliseconds. It makes progress on at most one command."""
        self.supervise()
        while self._lines and self.quiet():
            print(*self._lines.pop(0))
        if self.quiet() and self.clock.now() >= self._retry_ms:
            if self.active:
                self._write_result(self.active)
                return  # so that its event goes out first
            for channel in self.channels:
                facts = self.journal.channels.get(channel.name)
                if channel.kept != (facts and facts[2]) and not self.journal.damage:
                    self.note(channel.name, facts and facts[1], channel.kept)
        if self.inbox:
            self._serve_inbox()

    def supervise(self) -> None:
        """Serve the channels alone. It uses no flash, so long work may call it at any point."""
        for channel in self.channels:
            result = None
            try:
                channel.tick(self.clock.now())
                if channel is self._running:
                    elapsed_ms = self.clock.now() - (channel.started_ms or 0)
                    result = self._ending or channel.poll(elapsed_ms)
                    if not result and elapsed_ms >= channel.run_limit_ms:
                        result = "timeout"
            except Exception as error:
                if channel.sample.good or channel is self._running:  # once, not on every step
                    self.log(channel.name, repr(error))
                channel.sample.good = False
                result = "driver_error"
            if result and channel is self._running:
                self._finish(channel, result)
            if channel.changed:
                channel.changed = False
                self.changes += 1

    def _admit(self, record: Record, limit: int) -> None:
        if record.rank() <= self.journal.horizons.get(record.space, -1):
            raise FrameError("forgotten", "it is at or below the horizon, and may have run")
        self.check_distance(record)
        if len(self.inbox) >= limit:
            raise FrameError("overloaded", "the inbox is full")
        self.inbox.append(record)

    def check_distance(self, record: Record) -> None:
        interval = self.clock.interval()
        if (record.expires_ms or 0) > (interval[1] + 2592000000 if interval else 1 << 47):
            raise FrameError("deadline_too_far", "expiresAt is more than 30 days ahead")

    def _withdraw(self, record: Record) -> None:
        record.withdrawn = True
        record.fingerprint = record.size = record.plan = None
        record.args = {}
        record.reason = "busy"
        self._retry_ms = 0
        self.inbox.remove(record)
        self.inbox.insert(0, record)

    def _serve_inbox(self) -> None:
        if self.journal.damage:
            self.dismiss_all(FrameError("journal_damaged", self.journal.damage))
            return
        blocked: dict[str | None, str] = {}  # per channel: why its first command waits
        busy = bool(self.active) or not self.quiet()
        for record in self.inbox[:]:
            reason = "busy" if busy else None if record.withdrawn else blocked.get(record.channel)
            try:
                reason = reason or self._take_turn(record)
            except FrameError as error:
                if not record.withdrawn:
                    self.inbox.remove(record)
                if not record.withdrawn or record.reason == "busy":  # once for each cancel
                    self._tell(record, error)
                record.reason = "journal_full"
                continue
            if not reason:
                busy = True
            elif not record.withdrawn:
                blocked[record.channel] = reason
                if reason != record.reason:
                    record.reason = reason
                    self._tell(record)

    def _take_turn(self, record: Record) -> "str | None":
        """Start or settle a command, or say why it waits."""
        resting = self.clock.now() < self._retry_ms
        if record.withdrawn:
            if resting or self._enter(record, "cancelled"):
                raise FrameError("not_recorded", "the journal is full")
            return None
        if resting:
            return "journal_full"
        self.check_distance(record)
        channel = self.channel(record.channel)
        try:
            if not channel:
                raise Rejected("unsupported", "no such channel")
            plan = self._plan(channel, record)
            verdict = self._judge_deadline(channel, record)
            started_ms = channel.started_ms
            paced = started_ms is not None and self.clock.now() - started_ms < channel.pacing_ms
            verdict = verdict or ("pacing" if paced else None if channel.ready(plan) else "busy")
        except Exception as error:  # a bug in a kind must not restart the board at every resend
            cause = error.args if isinstance(error, Rejected) else ("sensor_fault", repr(error))
            record.detail = cause[-1][:100]
            return self._enter(record, "rejected", cause[0])
        if verdict:
            return self._enter(record, verdict) if verdict == "expired" else verdict
        # Journal first: a reboot may lose this attempt but cannot repeat it.
        if self._enter(record, "executing"):
            return "journal_full"
        self._drive(channel, record, plan)
        return None

    def _plan(self, channel: "Channel", record: Record) -> "Any":
        if record.plan is None:  # once, however long it waits
            args = Args(record.args)
            plan = channel.plan(record.command, args)
            if plan is None:
                raise Rejected("unsupported", f"a {channel.kind} channel has no such command")
            for key in sorted(args.left):
                raise Rejected("invalid_args", "unknown argument " + key)
            record.plan, record.args = plan, {}
        generation, held, _ = self.journal.facts(channel.name)
        record.held_by = held and held[1]
        if held:
            raise Rejected("unresolved", "resolve heldBy first")
        if None not in (generation, record.generation) and record.generation <= generation:
            raise Rejected("stale_generation", f"the channel is at generation {generation}")
        return record.plan

    def _judge_deadline(self, channel: "Channel", record: Record) -> "str | None":
        if record.expires_ms is None:
            return None
        interval = self.clock.interval()
        if interval and interval[1] + channel.lead_ms < record.expires_ms:
            return None
        return "expired" if interval and interval[0] >= record.expires_ms else "clock_untrusted"

    def _enter(self, record: Record, state: str, reason: "str | None" = None) -> "str | None":
        """Move a command from the inbox to flash, or return "journal_full"."""
        interval = self.clock.interval()
        rows = len(self.journal.rows)
        if not self.journal.make_room(interval[0] if interval else 0):
            self._retry_ms = self.clock.now() + 250
            return "journal_full"
        self._reusable = max(0, self._reusable - (rows - len(self.journal.rows)) // ROW)
        waited = record.reason
        record.state, record.reason = state, reason
        if state != "rejected":
            record.detail = record.held_by = None
        if state == "executing":
            record.boot, record.started_ms = self.journal.boots, self.clock.now()
        if not self._write(record):
            record.state, record.reason = "waiting", waited
            record.boot = record.started_ms = None
            raise FrameError("not_recorded", "the flash write failed; is the filesystem full?")
        self.inbox.remove(record)
        if state != "executing":
            self._tell(record)
        return None

    def _drive(self, channel: "Channel", record: Record, plan: "Any") -> None:
        self.active = record
        verdict = self._judge_deadline(channel, record)  # the write may have taken 400 ms
        if verdict:
            record.boot = record.started_ms = None
            record.state = "expired" if verdict == "expired" else "rejected"
            record.reason = None if verdict == "expired" else "too_late"
        else:
            self._running = channel
            channel.begin(self.clock.now())
            try:
                channel.start(plan)
            except Exception as error:
                self._finish(channel, "driver_error")
                self.log(channel.name, repr(error))
            else:
                self._tell(record)
        self._write_result(record)

    def _finish(self, channel: "Channel", result: str) -> None:
        record, sample, now = self.active, channel.sample, self.clock.now()
        if not record:
            return
        result = self._ending = self._ending or result
        # Promise 3 is held here, whatever the channel claims. Failure needs evidence too.
        if result not in ("stopped", "driver_error") and not channel.witnessed(now):
            result = "no_evidence"
        unknown = result in ("no_evidence", "driver_error")
        value, age_ms = sample.value, now - sample.at_ms
        channel.finish(result)
        if not unknown and sample.good:
            record.source, record.unit, record.places = sample.source, sample.unit, sample.places
            record.value, record.before = value, channel.before
            record.age_ms, record.evaluated_ms = age_ms, now
        record.kept = channel.kept
        if result == "confirmed":
            self._conclude(record, result, None)
        else:
            self._conclude(record, "unknown" if unknown else "failed", result)
        self._running = self._ending = None

    def _conclude(self, record: Record, state: str, reason: "str | None") -> None:
        record.state, record.reason = state, reason
        channel = self.channel(record.channel)
        if state == "unknown" or reason in ("stalled", "wrong_direction"):
            record.holds = not channel or channel.hold

    def _write_result(self, record: Record) -> bool:
        if record.state == "executing" or not self.quiet() or not self._write(record):
            return False
        self.active = self.journal.interrupted = None
        self._tell(record)
        return True

    def note(self, name: str, held: "list[Any] | None", kept: "Any") -> bool:
        note = Record(*(held or ["", ""]))
        note.state, note.channel, note.holds, note.kept = "note", name, bool(held), kept
        return self._write(note)

    def _write(self, record: Record) -> bool:
        self.changes += 1
        try:
            self.journal.append(record)
        except (OSError, FrameError):
            self._retry_ms = self.clock.now() + 1000
            return False
        return True

    def dismiss_all(self, error: FrameError) -> None:
        while self.inbox:
            self._tell(self.inbox.pop(0), error)

    def _tell(self, record: Record, error: "FrameError | None" = None) -> None:
        for listener in self.listeners:
            listener(record, error)
        if self._running:
            self.supervise()
