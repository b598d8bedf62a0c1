"""What to send to each device, and when. It does no I/O and reads no clock.

hear() takes a message and tick() returns frames to send. Call both inside a transaction, and send
only after it has committed: then whatever a device may have seen is on disk as sent.
"""

import heapq
import json
import threading
from dataclasses import dataclass, field
from typing import Any

from actonce_host import sending
from actonce_host.gateway.ledger import Ledger, Row
from actonce_host.links import Message
from actonce_host.sending import Frame, Retry

OPERATION_ATTEMPTS = 3


@dataclass
class Policy:
    """Times are in the unit of `now`, which for the server is Unix milliseconds."""

    timeout: int = 2000
    attempts: int | None = None  # None: until answered
    min_interval: int = 0  # from a command, cancel or resolve to the device's next frame
    awake: int = 0  # a device listens this long after it was heard; 0: always
    presence: bool = True  # the link tells who is online, as MQTT does
    tell_time: bool = True


@dataclass
class Operation:
    frame: Frame
    retry: Retry
    answer: Frame | None = None
    over: threading.Event = field(default_factory=threading.Event)


@dataclass
class _Lane:
    """One device's timers. None of it needs to outlast the process."""

    online: bool
    heard: int | None = None
    asked: int | None = None  # when the first frame went that nothing has been heard since
    free: int = 0  # when the minimum interval ends
    due: int | None = None  # its place in the heap
    time_request: Message | None = None
    operations: list[Operation] = field(default_factory=list)
    flight: tuple[int, int] | None = None  # the serial and `recalled` that `retry` is about
    retry: Retry = field(default_factory=lambda: Retry(0))
    probing: Retry | None = None
    probes: list[str] = field(default_factory=list)
    recalls: int = 0

    def retries(self) -> list[Retry]:
        timers = [self.retry, self.probing, *(each.retry for each in self.operations)]
        return [timer for timer in timers if timer]


class Queue:
    def __init__(self, ledger: Ledger, policy: Policy) -> None:
        self.ledger, self.policy = ledger, policy
        self._lanes: dict[str, _Lane] = {}
        self._heap: list[tuple[int, str]] = []
        self._now = 0
        self._touch_all()

    def link_up(self, device: str, now: int) -> bool:
        lane = self._lane(device)
        if awake := self.settings(device)["awakeMs"]:
            return lane.online and lane.heard is not None and now - lane.heard < awake
        return lane.online

    def stale(self, device: str, now: int) -> bool:
        """What was last heard may be out of date. On a radio, only silence shows that."""
        lane = self._lane(device)
        silent = lane.asked is not None and now - lane.asked > self.policy.timeout
        return lane.heard is None or silent or not self.link_up(device, now)

    def settings(self, device: str) -> dict[str, int]:
        own: dict[str, int] = json.loads(self.ledger.device(device)["settings"])
        return {"minIntervalMs": self.policy.min_interval, "awakeMs": self.policy.awake} | own

    def operate(self, device: str, op: str, **fields: Any) -> Operation:
        """Send stop, resolve or state ahead of the queue, which waits for the answer."""
        lane = self._lane(device)
        frame = {"op": op, **{key: value for key, value in fields.items() if value is not None}}
        self.ledger.touched.add(device)
        for waiting in lane.operations:
            if waiting.frame == frame | {"ref": waiting.frame["ref"]} and not waiting.retry.sent:
                return waiting
        retry = Retry(self.policy.timeout, OPERATION_ATTEMPTS)
        operation = Operation(frame | {"ref": sending.mint_id()}, retry)
        lane.operations.insert(0 if op == "stop" else len(lane.operations), operation)
        return operation

    def hear(self, message: Message, now: int) -> None:
        device, body = message.device, message.body
        lane = self._lane(device)
        self.ledger.touched.add(device)
        if message.topic == "availability":
            lane.online, lane.probing = body["online"], None
            for retry in lane.retries() if lane.online else ():
                if retry.sent != retry.attempts:
                    retry.due = 0  # a sleeper listens only briefly
            if lane.online and self.policy.presence:
                # A board repeats old results on connecting. They come before this answer does,
                # so none of them can be taken for that of a new command with a reused ID.
                self.operate(device, "state")
        if not message.retained and body.get("online", True):
            lane.heard, lane.asked = now, None
        if message.topic == "state":
            self.ledger.take_state(message, now)
        elif self.policy.tell_time and sending.time_answer(message, now):
            lane.time_request = message
        elif message.topic == "events" and (row := self.ledger.take_event(message)):
            if row["delivery"] == "in_flight":  # it is there, so the count starts again
                lane.retry.sent, lane.retry.due = 0, now + self.policy.timeout
            if body.get("holds"):  # it may be resolved by now
                self.operate(device, "state")
        for operation in lane.operations[:]:
            if sending.answers(operation.frame, message):
                operation.answer = body
                if sending.settles(operation.frame, body):
                    self._end(lane, operation)

    def tick(self, now: int) -> list[tuple[str, Frame]]:
        if now < self._now:  # the clock was set back, and the timers would wait that much longer
            self._rewind(now)
        self._now = now
        self.ledger.expire(now)
        touched = self.ledger.touched
        while self._heap and self._heap[0][0] <= now:
            due, device = heapq.heappop(self._heap)
            if self._lanes[device].due == due:
                self._lanes[device].due = None
                touched.add(device)
        frames = []
        while touched:
            device = touched.pop()
            lane = self._lane(device)
            while frame := self._next_frame(device, lane, now):
                frames.append((device, frame))
                if lane.asked is None and frame.get("op") != "time":
                    lane.asked = now
                if frame.get("op") not in ("time", "state"):  # or a sleeper's wake is spent on them
                    lane.free = now + self.settings(device)["minIntervalMs"]
            touched.discard(device)
            times = [lane.free, *(retry.due for retry in lane.retries())]
            soonest = min((time for time in times if time > now), default=None)
            if soonest is not None and (lane.due is None or soonest < lane.due):
                lane.due = soonest
                heapq.heappush(self._heap, (soonest, device))
        return frames

    def _next_frame(self, device: str, lane: _Lane, now: int) -> Frame | None:
        row = self._in_flight(device, lane, now)
        ready = now >= lane.free and self.link_up(device, now)
        for operation in lane.operations[:]:
            if operation.retry.spent(now):
                self._end(lane, operation)
            elif (ready or operation.frame["op"] == "stop") and operation.retry.take(now):
                return operation.frame
        if not ready:
            return None
        if request := lane.time_request:
            lane.time_request = None
            return sending.time_answer(request, now)
        if lane.operations:  # a further copy of a stop must not hit a newer command
            return None
        if probe := self._probe(device, lane, now):
            return probe
        if not row and (row := self.ledger.next_ticket(device)):
            if row["level"] == "once" and lane.heard is None and lane.asked is None:
                # A radio spends its first frame on finding the device, which must not be this one.
                self.operate(device, "state")
                return self._next_frame(device, lane, now)
            self._board(lane, row)
        if not row or not lane.retry.take(now):
            return None
        if row["recalled"] or (row["level"] == "once" and row["copies"]):
            return _question(row, now)
        self.ledger.change(row, delivery="in_flight", copies=row["copies"] + 1)
        frame: Frame = json.loads(row["frame"])
        return frame

    def _in_flight(self, device: str, lane: _Lane, now: int) -> Row:
        for row in self.ledger.tickets(device, "in_flight"):
            if lane.flight != (row["serial"], row["recalled"]):
                self._board(lane, row)
            if not lane.retry.spent(now):
                return row
            self.ledger.change(row, delivery="failed")
            pause = 10 * self.policy.timeout
            lane.probing = lane.probing or Retry(pause, due=now + pause)
        return None

    def _board(self, lane: _Lane, row: Row) -> None:
        once = row["level"] == "once" and not row["recalled"]
        lane.flight = row["serial"], row["recalled"]
        lane.retry = Retry(self.policy.timeout, 1 if once else self.policy.attempts)

    def _probe(self, device: str, lane: _Lane, now: int) -> Frame | None:
        """Ask after commands whose attempts ran out: in rounds, each further from the last."""
        stale = {row["id"]: row for row in self.ledger.tickets(device, "failed")}
        recalls = sum(row["recalled"] for row in stale.values())
        if recalls > lane.recalls or not stale:
            lane.probing = None
        lane.recalls = recalls
        if stale and not lane.probing:
            lane.probing = Retry(10 * self.policy.timeout)
        if lane.probing and lane.probing.take(now):
            lane.probing.timeout = min(2 * lane.probing.timeout, 160 * self.policy.timeout)
            urgent = sorted(stale.values(), key=lambda row: (-row["recalled"], row["expires_ms"]))
            lane.probes = [row["id"] for row in urgent[:16]]
        while lane.probes:
            if row := stale.get(lane.probes.pop(0)):
                return _question(row, now)
        return None

    def _end(self, lane: _Lane, operation: Operation) -> None:
        lane.operations.remove(operation)
        operation.over.set()

    def _lane(self, device: str) -> _Lane:
        if device not in self._lanes:
            self._lanes[device] = _Lane(online=not self.policy.presence)
        return self._lanes[device]

    def _rewind(self, now: int) -> None:
        for lane in self._lanes.values():
            lane.free, lane.heard, lane.asked = 0, lane.heard and now, lane.asked and now
            for retry in lane.retries():
                retry.due = min(retry.due, now + self.policy.timeout)
        self._touch_all()

    def _touch_all(self) -> None:
        rows = self.ledger.store.run("SELECT DISTINCT device FROM commands WHERE open")
        self.ledger.touched.update(self._lanes, (device for (device,) in rows))


def _question(row: Row, now: int) -> Frame:
    """A frame that starts nothing. Unlike `get`, a cancel settles a command that never arrived."""
    if row["recalled"] or now >= row["expires_ms"]:
        return {"op": "cancel", "id": row["id"], "expiresAt": row["expires_ms"]}
    return {"op": "get", "id": row["id"]}
