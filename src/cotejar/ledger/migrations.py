"""The ledger's stored format. The steps that take more than SQL are frozen too, so they use none of today's code."""

import json
import sqlite3
from collections.abc import Callable

_WRONG = "wrong:"
_PAGE = 1000


def _keep_corrections_as_labels(connection: sqlite3.Connection) -> None:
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


def _name_the_parts_of_rows(connection: sqlite3.Connection) -> None:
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


# Entry N turns format N into format N + 1. A released entry is never edited: a change is a new entry.
MIGRATIONS: tuple[tuple[str | Callable[[sqlite3.Connection], None], ...], ...] = (
    (
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY, job TEXT NOT NULL, model TEXT NOT NULL, started REAL NOT NULL,
            status TEXT NOT NULL DEFAULT 'unfinished', seconds REAL NOT NULL DEFAULT 0,
            calls INTEGER NOT NULL DEFAULT 0, input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0, cost REAL DEFAULT 0)""",
        """CREATE TABLE replies (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, model TEXT NOT NULL,
            step TEXT NOT NULL, text TEXT NOT NULL, stop TEXT NOT NULL, logprobs TEXT NOT NULL,
            calls INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL)""",
        "CREATE INDEX replies_by_key ON replies (key)",
        "CREATE TABLE uses (run TEXT NOT NULL, reply INTEGER NOT NULL, PRIMARY KEY (run, reply)) WITHOUT ROWID",
        "CREATE INDEX uses_by_reply ON uses (reply)",
        "CREATE TABLE outcomes (run TEXT NOT NULL, id TEXT NOT NULL, status TEXT NOT NULL, reason TEXT)",
        "CREATE INDEX outcomes_by_run ON outcomes (run)",
        "CREATE TABLE files (reply INTEGER NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL)",
        "CREATE INDEX files_by_reply ON files (reply)",
    ),
    (
        "CREATE TABLE verdicts (key BLOB NOT NULL UNIQUE, replies TEXT NOT NULL, verdict TEXT NOT NULL)",
        "CREATE TABLE reports (run TEXT PRIMARY KEY, report TEXT NOT NULL)",
        """CREATE TABLE corrections (
            schema TEXT NOT NULL, key BLOB NOT NULL, run TEXT NOT NULL, text TEXT NOT NULL, records TEXT NOT NULL,
            UNIQUE (schema, key))""",
        """CREATE TABLE batches (
            id TEXT PRIMARY KEY, run TEXT NOT NULL, model TEXT NOT NULL, endpoint TEXT NOT NULL,
            created REAL NOT NULL, owner TEXT, provider_id TEXT)""",
        """CREATE TABLE batched (
            key TEXT PRIMARY KEY, batch TEXT NOT NULL, step TEXT NOT NULL, outline TEXT NOT NULL) WITHOUT ROWID""",
        "CREATE INDEX batched_by_batch ON batched (batch)",
        """CREATE TABLE jobs (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, created REAL NOT NULL, status TEXT NOT NULL,
            owner TEXT, error TEXT, warnings TEXT NOT NULL DEFAULT '[]', paid_before TEXT,
            request TEXT NOT NULL, result TEXT)""",
        "CREATE TABLE job_files (job TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, UNIQUE (job, name))",
        """CREATE TABLE job_rows (
            job TEXT NOT NULL, position INTEGER NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL,
            records INTEGER NOT NULL, key BLOB NOT NULL, text TEXT NOT NULL, outcome TEXT, correction TEXT,
            UNIQUE (job, position))""",
        "CREATE INDEX job_rows_by_key ON job_rows (job, key)",
        "CREATE INDEX job_rows_by_status ON job_rows (job, status, position)",
        "CREATE INDEX job_rows_by_reason ON job_rows (job, reason, position) WHERE reason != ''",
        """CREATE TABLE job_counts (
            job TEXT NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL, texts INTEGER NOT NULL,
            records INTEGER NOT NULL, PRIMARY KEY (job, status, reason)) WITHOUT ROWID""",
        """CREATE TRIGGER job_rows_counted AFTER UPDATE ON job_rows BEGIN
            UPDATE job_counts SET texts = texts - 1, records = records - old.records
                WHERE job = old.job AND status = old.status AND reason = old.reason;
            INSERT INTO job_counts VALUES (new.job, new.status, new.reason, 1, new.records)
                ON CONFLICT (job, status, reason) DO UPDATE SET texts = texts + 1, records = records + new.records;
        END""",
        """CREATE TABLE audits (
            job TEXT NOT NULL, position INTEGER NOT NULL, record INTEGER NOT NULL, is_right INTEGER,
            UNIQUE (job, position, record))""",
    ),
    (
        """CREATE TABLE labels (
            id INTEGER PRIMARY KEY AUTOINCREMENT, task TEXT NOT NULL, text TEXT NOT NULL, day TEXT,
            fields TEXT NOT NULL, records TEXT NOT NULL, is_right INTEGER NOT NULL, author TEXT NOT NULL,
            made REAL NOT NULL, run TEXT)""",
        "CREATE INDEX labels_by_text ON labels (task, text)",
        "CREATE TABLE label_uses (run TEXT NOT NULL, label INTEGER NOT NULL, PRIMARY KEY (run, label)) WITHOUT ROWID",
        "CREATE INDEX label_uses_by_label ON label_uses (label)",
        """CREATE TABLE spending (
            day TEXT PRIMARY KEY, calls INTEGER NOT NULL, tokens INTEGER NOT NULL, cost REAL NOT NULL) WITHOUT ROWID""",
        """CREATE TABLE tasks (
            name TEXT PRIMARY KEY, changed REAL NOT NULL, request TEXT NOT NULL, taught TEXT, reader BLOB,
            meter TEXT)""",
        "ALTER TABLE job_rows ADD COLUMN words TEXT",
        "ALTER TABLE job_rows ADD COLUMN facts TEXT",
        "ALTER TABLE job_rows ADD COLUMN confidence REAL",
        "ALTER TABLE job_rows ADD COLUMN failure TEXT",
        _keep_corrections_as_labels,
        "DROP TABLE corrections",
        _name_the_parts_of_rows,
        # They were only a cache, for checks that have changed.
        "DELETE FROM verdicts",
    ),
)
