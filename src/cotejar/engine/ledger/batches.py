"""The batches that providers hold for this ledger, and the requests in them."""

import json
import secrets
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cotejar.core.model import Model
from cotejar.engine.ledger.entries import RunEntries
from cotejar.engine.ledger.owners import this_process


@dataclass(frozen=True, slots=True)
class OpenBatch:
    id: str
    run: str
    created: float
    # The process that is sending it. Until it has the provider's id, nobody knows whether it arrived.
    owner: str | None
    provider_id: str | None
    size: int


class Batches:
    def __init__(self, entries: RunEntries) -> None:
        self._entries = entries
        self._select = entries.database.select

    def holding(self, key: str) -> str | None:
        rows = self._select("SELECT batch FROM batched WHERE key = ?", key)
        return rows[0][0] if rows else None

    def get(self, id: str) -> OpenBatch | None:
        size = "(SELECT count(*) FROM batched WHERE batch = id)"
        rows = self._select(f"SELECT id, run, created, owner, provider_id, {size} FROM batches WHERE id = ?", id)
        return OpenBatch(*rows[0]) if rows else None

    def provider_ids(self) -> set[str]:
        return {row[0] for row in self._select("SELECT provider_id FROM batches")}

    def announce(self, model: Model, requests: Mapping[str, tuple[str, str]], *, fresh: bool) -> tuple[str, set[str]]:
        """Note a batch before it is sent. Returns its id, and the keys that no other run has taken meanwhile."""
        id = secrets.token_hex(8)
        with self._entries.writing() as connection:
            heading = (id, self._entries.run, model.name, model.endpoint, time.time(), this_process())
            connection.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, NULL)", heading)
            connection.executemany(
                "INSERT OR IGNORE INTO batched SELECT ?, ?, ?, ? "
                "WHERE ? OR NOT EXISTS (SELECT 1 FROM replies WHERE key = ?)",
                ((key, id, step, outline, fresh, key) for key, (step, outline) in requests.items()),
            )
        return id, set(self.keys(id))

    def sent(self, id: str, provider_id: str | None) -> None:
        """With None, the sending is over and its end unknown."""
        with self._entries.writing() as connection:
            connection.execute("UPDATE batches SET provider_id = ?, owner = NULL WHERE id = ?", (provider_id, id))

    def keys(self, id: str) -> list[str]:
        return [row[0] for row in self._select("SELECT key FROM batched WHERE batch = ?", id)]

    def take(self, connection: sqlite3.Connection, id: str, key: str) -> tuple[str, dict[str, Any]] | None:
        """A request's step and outline, once: a result that comes twice, or to two runs, is stored once."""
        query = "DELETE FROM batched WHERE key = ? AND batch = ? RETURNING step, outline"
        rows = connection.execute(query, (key.encode("ascii", "replace").decode(), id)).fetchall()
        return (rows[0][0], json.loads(rows[0][1])) if rows else None

    def close(self, id: str) -> None:
        with self._entries.writing() as connection:
            connection.execute("DELETE FROM batched WHERE batch = ?", (id,))
            connection.execute("DELETE FROM batches WHERE id = ?", (id,))
