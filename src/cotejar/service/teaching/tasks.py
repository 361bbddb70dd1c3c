"""Named tasks in the ledger: each one's fields, and the reader last learnt from its labels."""

import json
import time
from datetime import UTC, datetime
from typing import Any, TypeVar

from cotejar.core.phrases import Phrase, revived, stored
from cotejar.engine.ledger.database import Database, storable
from cotejar.records.labels.store import LabelStore
from cotejar.service import replies
from cotejar.service.jobs.inputs import schema_of
from cotejar.service.jobs.store import HELD
from cotejar.service.refusal import Refusal
from cotejar.service.requests import Definition, TaskRequest

R = TypeVar("R", bound=TaskRequest)

_SUMMARY = f"""SELECT name, changed, meter,
    (SELECT json_group_array(key) FROM json_each(request, '$.schema.properties')) AS fields,
    (SELECT count(*) FROM labels WHERE task = tasks.name AND is_right) AS labels,
    (SELECT id FROM jobs WHERE status = '{HELD}' AND json_extract(result, '$.task') = tasks.name
        ORDER BY created DESC) AS lesson
    FROM tasks"""


class TaskStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def define(self, name: str, request: Definition, *, replace: bool = True) -> None:
        kept = request.model_dump(by_alias=True, include=Definition.model_fields.keys() - {"fields"})
        kept["schema"] = schema_of(request.fields, request.json_schema)
        otherwise = "UPDATE SET changed = excluded.changed, request = excluded.request" if replace else "NOTHING"
        insert = f"INSERT INTO tasks (name, changed, request) VALUES (?, ?, ?) ON CONFLICT DO {otherwise}"
        with self._database.writing() as connection:
            connection.execute(insert, (name, time.time(), json.dumps(kept)))

    def definition(self, name: str) -> Definition:
        return Definition.model_validate_json(self._row("SELECT request FROM tasks", name)[0])

    def completed(self, request: R) -> R:
        """A request that names a task and no fields has the task's, with its other options unless it gives them."""
        if not request.task or request.fields is not None or request.json_schema is not None:
            return request
        kept = dict(self.definition(request.task))
        return request.model_copy(update={name: kept[name] for name in kept.keys() - request.model_fields_set})

    def all(self) -> list[replies.Task]:
        """The last used first."""
        return [_shown(row) for row in self._database.select(f"{_SUMMARY} ORDER BY changed DESC")]

    def view(self, name: str) -> replies.Task:
        return _shown(self._row(_SUMMARY, name))

    def reader(self, name: str, taught: str | None = None) -> bytes | None:
        """Given `taught`, only if that is what it was learnt from."""
        query = "SELECT reader FROM tasks WHERE name = CAST(? AS TEXT) AND taught = ifnull(?, taught)"
        return next((row[0] for row in self._database.select(query, storable(name), taught)), None)

    def keep_reader(self, name: str, taught: str, reader: bytes, meter: dict[str, Any]) -> None:
        update = "UPDATE tasks SET taught = ?, reader = ?, meter = ? WHERE name = ?"
        with self._database.writing() as connection:
            connection.execute(update, (taught, reader, json.dumps(stored(meter)), name))

    def erase(self, name: str) -> None:
        LabelStore(self._database, self.view(name).name).forget()

    def _row(self, query: str, name: str) -> Any:
        if rows := self._database.select(f"{query} WHERE name = CAST(? AS TEXT)", storable(name.strip())):
            return rows[0]
        raise Refusal(404, Phrase("There is no such task.", "Esa tarea no existe, o se ha borrado."))


def _shown(row: Any) -> replies.Task:
    return replies.Task(
        **{name: row[name] for name in ("name", "labels", "lesson")},
        changed=datetime.fromtimestamp(row["changed"], UTC).isoformat(timespec="seconds"),
        fields=json.loads(row["fields"]),
        meter=json.loads(row["meter"], object_hook=revived) if row["meter"] and row["labels"] else None,
    )
