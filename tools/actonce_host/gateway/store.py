"""The database: its schema, transactions, tokens and audit trail."""

import hashlib
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from actonce_host.errors import UsageError

_APPLICATION_ID = 0x41314757  # "A1GW"
# PRAGMA user_version counts the steps that a file has had. Add steps; never edit one.
_SCHEMA_STEPS = [
    """
    CREATE TABLE devices (
        name TEXT PRIMARY KEY,
        generation INTEGER NOT NULL DEFAULT 0,
        holds TEXT NOT NULL DEFAULT '{}',
        state TEXT NOT NULL DEFAULT '{}',
        stated_ms INTEGER,
        settings TEXT NOT NULL DEFAULT '{}');
    CREATE TABLE commands (
        serial INTEGER PRIMARY KEY,
        device TEXT NOT NULL,
        id TEXT NOT NULL,
        channel TEXT NOT NULL,
        command TEXT NOT NULL,
        expires_ms INTEGER NOT NULL,
        generation INTEGER,
        frame TEXT NOT NULL,
        fingerprint INTEGER NOT NULL,
        level TEXT NOT NULL,
        delivery TEXT NOT NULL DEFAULT 'pending',
        copies INTEGER NOT NULL DEFAULT 0,
        recalled INTEGER NOT NULL DEFAULT 0,
        open INTEGER NOT NULL DEFAULT 1,
        report TEXT NOT NULL DEFAULT '{"state": "accepted"}',
        error TEXT,
        version INTEGER NOT NULL DEFAULT 1,
        UNIQUE (device, id));
    CREATE INDEX history ON commands (device);
    CREATE INDEX tickets ON commands (device, delivery) WHERE open;
    CREATE INDEX deadlines ON commands (expires_ms) WHERE delivery = 'pending';
    CREATE TABLE grants (
        digest TEXT NOT NULL,
        device TEXT NOT NULL,
        actor TEXT NOT NULL,
        revoked INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (digest, device));
    CREATE TABLE audit (
        serial INTEGER PRIMARY KEY,
        at_ms INTEGER NOT NULL,
        actor TEXT NOT NULL,
        device TEXT NOT NULL,
        action TEXT NOT NULL,
        id TEXT,
        decision TEXT NOT NULL);
    CREATE INDEX trail ON audit (device);
    """
]


class Store:
    """Use it only inside transaction(), which also keeps threads apart."""

    def __init__(self, path: Path | str) -> None:
        self._lock = threading.Lock()
        try:
            self._db = sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            self._db.execute("PRAGMA synchronous = FULL")  # a 202 must outlast a power cut
            with self.transaction():
                self._upgrade()
            self._db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            raise UsageError(f"cannot use the database {path}: {error}") from None

    def _upgrade(self) -> None:
        version = self.one("PRAGMA user_version")[0]
        ours = self.one("PRAGMA application_id")[0] == _APPLICATION_ID
        if not ours and (version or self.one("SELECT 1 FROM sqlite_master")):
            raise sqlite3.DatabaseError("it belongs to another program")
        if version > len(_SCHEMA_STEPS):
            raise sqlite3.DatabaseError("a newer actonce wrote it")
        for number, step in enumerate(_SCHEMA_STEPS[version:], version + 1):
            step += f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {number}"
            for statement in step.split(";"):
                self.run(statement)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def run(self, sql: str, *values: Any) -> list[Any]:
        return self._db.execute(sql, values).fetchall()

    def one(self, sql: str, *values: Any) -> Any:
        return next(iter(self.run(sql, *values)), None)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def grant(self, actor: str, devices: list[str], now: int) -> str:
        """Returns a new token. Only its hash is kept."""
        token = "a1_" + secrets.token_hex(24)
        for device in set(devices):
            self.run("INSERT INTO grants VALUES (?, ?, ?, 0)", _digest(token), device, actor)
            self.audit(now, actor, device, "token", None, "granted")
        return token

    def revoke(self, actor: str, devices: list[str], now: int) -> list[str]:
        """Withdraw an actor's access to these devices, or to all. Returns those that it had."""
        had = self.run("SELECT DISTINCT device FROM grants WHERE actor = ? AND NOT revoked", actor)
        lost = [device for (device,) in had if device in devices or not devices]
        for device in lost:
            self.run("UPDATE grants SET revoked = 1 WHERE actor = ? AND device = ?", actor, device)
            self.audit(now, actor, device, "token", None, "revoked")
        return lost

    def permission(self, token: str, device: str) -> tuple[str | None, bool]:
        """Whose token it is, if anyone's, and whether it opens this device now."""
        digest = _digest(token)
        owner = self.one("SELECT actor FROM grants WHERE digest = ? LIMIT 1", digest)
        live = "SELECT 1 FROM grants WHERE digest = ? AND device = ? AND NOT revoked"
        return owner and owner["actor"], bool(self.one(live, digest, device))

    def audit(
        self, now: int, actor: str, device: str, action: str, id: str | None, decision: str
    ) -> None:
        values = now, actor, device[:64], action, id and id[:64], decision
        self.run("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?)", *values)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
