"""Stored verdicts, and an outcome as the ledger holds it, without its text. Jobs of the service depend on that form."""

import hashlib
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from cotejar.errors import StorageError
from cotejar.ledger.database import storable
from cotejar.ledger.entries import RunEntries, entries_used
from cotejar.messages import revived, stored, tr
from cotejar.options import Settings
from cotejar.outcome import KINDS, Objection, Outcome, Reason, Record, Rejection, describe
from cotejar.readers.base import BaseReader
from cotejar.schema.schema import Schema
from cotejar.task import Task
from cotejar.text.message import Text

VERSION = 1
_MARKS = [one.name for one in fields(Outcome) if one.name not in ("text", "records", "rejections", "error")]
_LIBRARIES_THAT_CHECK = (
    "babel",
    "dateparser",
    "jiter",
    "jsonschema-rs",
    "phonenumbers",
    "pyspellchecker",
    "python-stdnum",
    "text2num",
    "unicode-rbnf",
)

_decode = json.JSONDecoder().raw_decode


class Verdicts:
    """The outcomes that the same checks gave the same replies, so that a rerun checks nothing again."""

    def __init__(self, entries: RunEntries, settings: Settings, task: Task, readers: Sequence[BaseReader]) -> None:
        self._entries = entries
        self._readers = readers
        fingerprints = [reader.fingerprint for reader in readers]
        # A Pydantic model's validators can change unseen, as can a function.
        self._keeps = None not in fingerprints and type(task.schema) is Schema and not callable(task.escalate)
        # A recording needs the replies themselves.
        self._reuses = self._keeps and not settings.fresh and not settings.record
        described = json.dumps([_code_digest(), fingerprints, task], default=_described) if self._keeps else ""
        self._checks = hashlib.sha256(described.encode())

    def find(self, text: Text) -> Outcome[Any] | None:
        verdict = self._entries.find_verdict(self._key(text)) if self._reuses else None
        return read_outcome(verdict, text) if verdict else None

    def begin(self) -> None:
        """From here on, the replies that the current task is given are those that its verdict will rest on."""
        entries_used.set([])

    def keep(self, outcome: Outcome[Any]) -> None:
        replies = entries_used.get()
        # A server's context may grow, and the first model may come back.
        may_change = outcome.fallback or any(one.reason is Reason.TOO_LONG for one in outcome.rejections)
        # The verdict on a masked text has personal data that the ledger's replies don't.
        if self._keeps and replies and not may_change and not any(one.masks(outcome.text) for one in self._readers):
            self._entries.add_verdict(self._key(outcome.text), replies, write_outcome(outcome))

    def _key(self, text: Text) -> bytes:
        digest = self._checks.copy()
        notations = [(one.date_order, one.decimal_mark, one.language) for one in (text.notation, text.pile_notation)]
        setting = f"{text.reference_date} {text.parts} {text.doubts} {notations}"
        digest.update(storable(f"{setting}\n{text.text}"))
        return digest.digest()[:16]


def _described(part: Any) -> object:
    """A task, or a part of one, as JSON."""
    return getattr(part, "fingerprint", None) or [getattr(part, each.name) for each in fields(part)]


@cache
def _code_digest() -> str:
    """So that a corrected check, in Cotejar or in a library, is applied to the stored replies."""
    from importlib.metadata import version

    digest = hashlib.sha256(repr([sys.version_info[:2], *map(version, _LIBRARIES_THAT_CHECK)]).encode())
    for folder, _, names in sorted(os.walk(Path(__file__).parent)):
        for name in sorted(name for name in names if name.endswith((".py", ".toml", ".json"))):
            digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()


def write_outcome(outcome: Outcome[Any]) -> str:
    records = [_written(one, "data", "evidence", "confidence") for one in outcome.records]
    rejections = [_written(one, "reason", "detail", "field", "final", "draft") for one in outcome.rejections]
    marks = {name: mark for name in _MARKS if (mark := getattr(outcome, name))}
    named = {"version": VERSION, "records": records, "rejections": rejections, **marks}
    return json.dumps(named, separators=(",", ":"))


def read_outcome(written: str, text: Text) -> Outcome[Any]:
    found = _decode(written)[0]
    if found.pop("version") > VERSION:
        raise StorageError(tr("The ledger holds a verdict that needs a newer Cotejar."))
    records = tuple(Record(one["data"], **one | {"objections": _read_objections(one)}) for one in found.pop("records"))
    return Outcome(text, records, tuple(map(_read_rejection, found.pop("rejections"))), **found)


def _written(result: Record[Any] | Rejection, *names: str) -> dict[str, Any]:
    objections = {"objections": [stored(one.as_json()) for one in result.objections]} if result.objections else {}
    return {name: getattr(result, name) for name in names} | objections


def _read_objections(result: dict[str, Any]) -> tuple[Objection, ...]:
    return tuple(map(_read_objection, result.get("objections", ())))


def _read_objection(found: dict[str, Any]) -> Objection:
    params = {name: revived(value) for name, value in found["params"].items()}
    return Objection(found["path"], found["code"], params, tuple(map(tuple, found["spans"])))


def _read_rejection(found: dict[str, Any]) -> Rejection:
    """The detail is worded anew, so that it has both languages."""
    objections, draft, detail = _read_objections(found), found.get("draft"), found["detail"]
    if objections and all(one.code in KINDS for one in objections):
        detail = alone if (alone := describe(objections)) == detail else describe(objections, draft)
    return Rejection(Reason(found["reason"]), detail, found["field"], found["final"], draft, objections)
