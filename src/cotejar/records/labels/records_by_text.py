"""Records that the ledger keeps for a text and a schema, whatever the model."""

import hashlib
import json
import sqlite3
from typing import Any

from cotejar.core.texts import Text
from cotejar.engine.ledger.database import Database, storable
from cotejar.records.readers.chat.prompt import date_fields
from cotejar.schemas.schema import Schema

Stored = list[dict[str, Any]]


class RecordsByText:
    """The keys are part of the stored format. `prefix` keeps apart the kinds of records that share the table."""

    def __init__(self, database: Database, schema: Schema, prefix: str = "") -> None:
        self._select = database.select
        self._schema_key = prefix + hashlib.sha256(json.dumps(schema.json, sort_keys=True).encode()).hexdigest()
        self._has_dates = bool(date_fields(schema))
        self.exist = bool(self._select("SELECT 1 FROM corrections WHERE schema = ? LIMIT 1", self._schema_key))

    def key(self, text: Text) -> bytes:
        # "Mañana" is another date on another day.
        day = text.reference_date if self._has_dates else None
        return hashlib.sha256(storable(f"{day}\n{text.text}")).digest()[:16]

    def remove(self, connection: sqlite3.Connection, text: Text) -> None:
        connection.execute("DELETE FROM corrections WHERE schema = ? AND key = ?", (self._schema_key, self.key(text)))

    def _get(self, text: Text) -> Stored | None:
        query = "SELECT records FROM corrections WHERE schema = ? AND key = ?"
        rows = self._select(query, self._schema_key, self.key(text))
        return json.loads(rows[0][0]) if rows else None

    def _put(self, connection: sqlite3.Connection, text: Text, records: Stored, run: str, *, keep_text: bool) -> None:
        connection.execute(
            "INSERT OR REPLACE INTO corrections VALUES (?, ?, ?, CAST(? AS TEXT), ?)",
            (self._schema_key, self.key(text), run, storable(text.text if keep_text else ""), json.dumps(records)),
        )

    def _all(self) -> list[tuple[str, Stored]]:
        rows = self._select("SELECT text, records FROM corrections WHERE schema = ? ORDER BY rowid", self._schema_key)
        return [(text, json.loads(records)) for text, records in rows]
