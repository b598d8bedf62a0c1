"""A stand-in for Duster Broker, written from a reading of its source. It is not Duster.

It keeps the rules that matter to a device: when a message is sent, resent, cancelled or lost, and
what a reply does. Every period is multiplied by `scale`.
"""

import json
import threading
import time
from dataclasses import dataclass, field

from traffic import Tap

KNOWN = ("DELIVERED", "COMPLETED", "COMPLETED_WITH_ERROR")


@dataclass
class Message:
    id: int
    command: str
    data: dict | None
    guarantee: str
    status: str = "NOT_DELIVERED"
    created: float = field(default_factory=time.monotonic)
    sends: int = 0


class DusterStandIn:
    def __init__(self, address, device="D1", scale=1.0, sweep_s=60):
        self.messages = {}
        self.faults = []  # replies that would have raised in Duster, or undone a final status
        self.deaf = False  # its subscription is not persistent, so replies can vanish
        self.sweeping = threading.Lock()  # hold it to keep the sweep from sending
        self._device = device
        self._pace_s, self._age_s, self._sweep_s = 2 * scale, sweep_s / 2 * scale, sweep_s * scale
        self._sent_at = 0.0
        self._lock = threading.Lock()
        self._closing = threading.Event()

        def listen(client):
            client.on_message = lambda _client, _data, message: self._take(message.payload)

        self._client = Tap(address, listen, f"consumer/response/{device}")
        self._sweeper = threading.Thread(target=self._sweep, daemon=True)
        self._sweeper.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._sweeper.join()
        self._client.close()

    def produce(self, command, data=None, guarantee="RECEIPT_CONFIRMATION"):
        with self._lock:
            waiting = self._unacknowledged()
            id = max(self.messages, default=0) + 3  # other devices take IDs too
            message = self.messages[id] = Message(id, command, data, guarantee)
            if guarantee == "ONLY_LAST":
                for older in waiting:
                    if older.command == command:
                        older.status = "CANCELLED"
            if guarantee == "NO":
                message.status = "UNKNOWN"
            if not waiting and time.monotonic() - self._sent_at >= self._pace_s:
                self.send(message)
        return message

    def _unacknowledged(self):
        return [each for each in self.messages.values() if each.status == "NOT_DELIVERED"]

    def send(self, message):
        frame = {
            "id": message.id,
            "currentTimestamp": time.time_ns() // 1000000,
            "command": message.command,
            "believerGuarantee": message.guarantee,
            "data": message.data,
        }
        message.sends += 1
        self._sent_at = time.monotonic()
        self._client.client.publish(f"consumer/request/{self._device}", json.dumps(frame), 1)

    def _sweep(self):
        while not self._closing.wait(self._sweep_s):
            with self._lock:
                limit = time.monotonic() - self._age_s
                backlog = [each for each in self._unacknowledged() if each.created < limit]
            for message in backlog:
                with self.sweeping:
                    self.send(message)
                if self._closing.wait(self._pace_s) or message.status != "DELIVERED":
                    break

    def _take(self, payload):
        if self.deaf:
            return
        with self._lock:
            try:
                reply = json.loads(payload)
                message = self.messages[reply["id"]]
                status = KNOWN[KNOWN.index(reply.get("deliveryStatus") or "DELIVERED")]
            except (ValueError, KeyError, TypeError):
                self.faults.append(payload)
                return
            if message.status in KNOWN[1:] and status != message.status:
                self.faults.append(payload)
            message.status = status  # the last write wins
