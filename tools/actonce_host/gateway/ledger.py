"""What is true of each command and device. Call every method inside a transaction.

A row holds a command's delivery and, apart from it, the last state that is known of it:

    pending -> in_flight -> done      the device gave a final state
       |           |         ^        (it may come late)
       |           +------> failed    attempts ran out, or the device refused the frame
       +-> cancelled                  never sent: withdrawn, replaced or past its deadline

A row is `open` while a verdict can still come, which is so after attempts have run out too.
"""

import json
from typing import Any

from actonce_host import sending
from actonce_host.gateway.intake import Posted, Refusal
from actonce_host.gateway.store import Store
from actonce_host.links import Message
from actonce_host.sending import Frame

Row = Any
PENDING_MAX = 1000  # per device
_FARTHEST_MS = 30 * 86_400_000
_STAMP = ("device", "id", "boot", "seq")


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.touched: set[str] = set()  # devices whose queue should be looked at again

    def device(self, name: str) -> Row:
        row = self.store.one("SELECT * FROM devices WHERE name = ?", name)
        return row or self.store.one("INSERT INTO devices (name) VALUES (?) RETURNING *", name)

    def find(self, device: str, id: str) -> Row:
        return self.store.one("SELECT * FROM commands WHERE device = ? AND id = ?", device, id)

    def tickets(self, device: str, delivery: str) -> list[Row]:
        """The open ones, oldest first."""
        sql = "SELECT * FROM commands WHERE device = ? AND delivery = ? AND open ORDER BY serial"
        return self.store.run(sql, device, delivery)

    def accept(self, device: str, posted: Posted, now: int) -> bool:
        """Store a command with its ticket. Returns False for a repeat. Raises Refusal."""
        frame, level = posted.frame, posted.level
        if known := self.find(device, frame["id"]):
            if (known["fingerprint"], known["level"]) != (posted.fingerprint, level):
                raise Refusal(409, "conflict", "that ID was first sent with other parameters")
            return False
        if frame["expiresAt"] <= now:
            raise Refusal(422, "deadline_passed", "expiresAt has passed", now=now)
        if frame["expiresAt"] > now + _FARTHEST_MS:
            raise Refusal(422, "deadline_too_far", "expiresAt is more than 30 days ahead", now=now)
        current = self.device(device)["generation"]
        if posted.expected_generation not in (None, current):
            detail = f"the device is at generation {current}"
            raise Refusal(409, "stale_generation", detail, generation=current)
        count = "SELECT count(*) FROM commands WHERE device = ? AND delivery = 'pending' AND open"
        if self.store.one(count, device)[0] >= PENDING_MAX:
            raise Refusal(429, "overloaded", f"{PENDING_MAX} commands wait for this device")
        if level == "latest":
            same = "SELECT * FROM commands WHERE device = ? AND open AND level = 'latest'"
            same += " AND channel = ? AND command = ?"
            for row in self.store.run(same, device, frame["channel"], frame["command"]):
                self.withdraw(row, "superseded")
        self.store.run(
            "INSERT INTO commands (device, id, channel, command, expires_ms, generation, frame,"
            " fingerprint, level) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            device,
            *(frame.get(key) for key in ("id", "channel", "command", "expiresAt", "generation")),
            *(json.dumps(frame), posted.fingerprint, level),
        )
        self.set_device(device, generation=max(current, frame.get("generation", 0)))
        return True

    def withdraw(self, row: Row, reason: str) -> None:
        """Cancel what was never sent. What was sent is recalled, and the device decides."""
        if row["delivery"] == "pending":
            self._close_unsent(row, {"state": "cancelled", "reason": reason})
        elif row["open"]:
            self.change(row, recalled=1)

    def expire(self, now: int) -> None:
        sql = "SELECT * FROM commands WHERE delivery = 'pending' AND expires_ms <= ?"
        for row in self.store.run(sql, now):
            self._close_unsent(row, {"state": "expired"})

    def next_ticket(self, device: str) -> Row:
        """The oldest pending command that need not wait. Each channel keeps its order."""
        sql = "SELECT *, min(serial) AS first FROM commands WHERE device = ? AND open"
        heads = self.store.run(f"{sql} AND delivery = 'pending' GROUP BY channel", device)
        ordered = sorted(heads, key=lambda row: int(row["first"]))
        return next((row for row in ordered if self.waits_for(row) is None), None)

    def waits_for(self, row: Row) -> str | None:
        """The ID of the unresolved command that keeps this pending one back."""
        held_by = json.loads(self.device(row["device"])["holds"]).get(row["channel"])
        if held_by is not None or row["generation"] is None:
            return None if held_by is None else str(held_by)
        # An intent was formed on a known situation, so it waits until that is known again.
        stale = self.tickets(row["device"], "failed")
        return next((each["id"] for each in stale if each["channel"] == row["channel"]), None)

    def take_event(self, message: Message) -> Row:
        """Returns the row that the event answers, as it was, or None if it answers none."""
        event = message.body
        row = None
        if isinstance(event.get("id"), str | int) and str(event["id"]).isascii():
            row = self.find(message.device, str(event["id"]))
        if not row or not row["open"] or not row["copies"]:
            return None
        frame, last = json.loads(row["frame"]), json.loads(row["report"])
        foreign = any(event.get(k) not in (None, frame.get(k)) for k in ("channel", "generation"))
        if foreign or not sending.answers(frame, message):
            return None
        if "error" in event:
            error = json.dumps({key: event.get(key) for key in ("error", "detail", "retry")})
            # Once the device has taken ours, one conflict may be about somebody else's frame.
            doubted = event["error"] == "conflict" and last["state"] != "accepted"
            final = sending.settles(frame, event) and (row["error"] or not doubted)
            over = {"delivery": "failed", "open": 0} if final else {}
            self.change(row, error=error, **over)
        elif sending.settles(frame, event):
            self.change(row, report=json.dumps(event), error=None, delivery="done", open=0)
            if event.get("holds"):
                holds = json.loads(self.device(row["device"])["holds"])
                self.set_device(
                    row["device"], holds=json.dumps(holds | {row["channel"]: row["id"]})
                )
        elif event["state"] not in ("waiting", "executing") or not _newer(event, last):
            return None
        elif last["state"] != "executing" and _content(event) != _content(last):
            self.change(row, report=json.dumps(event), error=None)
        return row

    def take_state(self, message: Message, now: int) -> None:
        state, device = message.body, self.device(message.device)
        channels = state.get("channels")
        if not isinstance(channels, dict) or not _newer(state, json.loads(device["state"])):
            return
        if not all(isinstance(channel, dict) for channel in channels.values()):
            return
        holds = {name: each.get("heldBy") for name, each in channels.items()}
        # Another sender may have gone further, and the device would refuse anything lower.
        generations = [_integer(each, "generation") or 0 for each in channels.values()]
        self.set_device(
            message.device,
            state=json.dumps(state),
            # A retained document may be of any age. The device's clock bounds it, if anything.
            stated_ms=_integer(state.get("clock"), "earliest") if message.retained else now,
            holds=json.dumps({name: id for name, id in holds.items() if id is not None}),
            generation=max([device["generation"], *generations]),
        )

    def change(self, row: Row, **columns: Any) -> None:
        if any(row[name] != value for name, value in columns.items()):
            names = "".join(f"{name} = ?, " for name in columns)
            sql = f"UPDATE commands SET {names} version = version + 1 WHERE serial = ?"
            self.store.run(sql, *columns.values(), row["serial"])
            self.touched.add(row["device"])

    def set_device(self, device: str, **columns: Any) -> None:
        names = ", ".join(f"{name} = ?" for name in columns)
        self.store.run(f"UPDATE devices SET {names} WHERE name = ?", *columns.values(), device)
        self.touched.add(device)

    def _close_unsent(self, row: Row, report: Frame) -> None:
        self.change(row, delivery="cancelled", open=0, report=json.dumps(report))

    def view(self, row: Row, link_stale: bool) -> Frame:
        """A command as the API shows it."""
        report = _content(json.loads(row["report"]))
        pending = row["delivery"] == "pending"
        unsettled = report["state"] not in sending.FINAL and not pending
        return {
            **report,
            **json.loads(row["frame"]),
            "device": row["device"],
            "version": row["version"],
            "stale": unsettled and (row["delivery"] == "failed" or link_stale),
            "delivery": {
                "status": row["delivery"],
                "level": row["level"],
                "copies": row["copies"],
                "recalled": bool(row["recalled"]),
                "waitsFor": self.waits_for(row) if pending else None,
                "error": json.loads(row["error"] or "null"),
            },
        }


def _content(event: Frame) -> Frame:
    return {key: value for key, value in event.items() if key not in _STAMP}


def _newer(heard: Frame, last: Frame) -> bool:
    """`seq` starts again with each boot, so it says nothing across two."""
    new, old = _integer(heard, "seq"), _integer(last, "seq")
    return heard.get("boot") != last.get("boot") or new is None or old is None or new > old


def _integer(table: Any, key: str) -> int | None:
    value = table.get(key) if isinstance(table, dict) else None
    return value if type(value) is int and 0 <= value < 1 << 63 else None
