"""The steps from format 2 to format 3 that take more than SQL. They are frozen, so they use none of today's code."""

import json
import sqlite3

_WRONG = "wrong:"
_PAGE = 1000


def keep_corrections_as_labels(connection: sqlite3.Connection) -> None:
    """Format 2 kept them under a digest of the schema. Their job has its fields, and their row the text and its day."""
    rows = connection.execute(
        "SELECT schema, corrections.key, run, corrections.text, records, result, coalesce(created, 0), "
        "(SELECT text FROM job_rows WHERE job = run AND key = corrections.key) "
        "FROM corrections LEFT JOIN jobs ON jobs.id = run ORDER BY corrections.rowid"
    )
    for schema, key, run, text, stored, result, made, row in rows.fetchall():
        records, is_right = json.loads(stored), not schema.startswith(_WRONG)
        fields = list(json.loads(result or "{}").get("fields") or (records[0] if records else ()))
        _, text, day, _ = json.loads(row) if row else (None, text, None, None)
        task, author = "fields:" + ",".join(sorted(fields)), "correction" if is_right else "audit"
        for answer in [records] if is_right else [[record] for record in records]:
            label = connection.execute(
                "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (task, text, day, json.dumps(fields), json.dumps(answer), is_right, author, made, run),
            )
            connection.execute(
                "INSERT OR IGNORE INTO label_uses SELECT job, ? FROM jobs JOIN job_rows ON job = id AND key = ? "
                "WHERE job != ? AND correction NOT NULL",
                (label.lastrowid, key, run),
            )


def name_the_parts_of_rows(connection: sqlite3.Connection) -> None:
    """Format 2 stored a job's texts and outcomes as arrays."""
    query, last = "SELECT rowid, text, outcome, correction FROM job_rows WHERE rowid > ? ORDER BY rowid LIMIT ?", 0
    while rows := connection.execute(query, (last, _PAGE)).fetchall():
        connection.executemany(
            "UPDATE job_rows SET (text, outcome, correction) = (?, ?, ?) WHERE rowid = ?",
            [(_text(text), _outcome(outcome), _outcome(correction), id) for id, text, outcome, correction in rows],
        )
        last = rows[-1][0]


def _text(stored: str) -> str:
    return json.dumps(_named("id text reference_date kept", json.loads(stored)))


def _outcome(stored: str | None) -> str | None:
    if stored is None:
        return None
    records, rejections, *marks = json.loads(stored)
    named = {
        "version": 1,
        "records": [_named("data evidence confidence", record) for record in records],
        "rejections": [_named("reason detail field final", rejection) for rejection in rejections],
        **_named("pending model escalated fallback recorded corrected", marks),
    }
    return json.dumps(named)


def _named(names: str, values: list[object]) -> dict[str, object]:
    return dict(zip(names.split(), values, strict=True))
