"""An outcome as the ledger holds it, without its text. Jobs of the service depend on this form."""

import json
from typing import Any

from cotejar.core.errors import StorageError
from cotejar.core.texts import Text
from cotejar.records.objections import KINDS, Objection, Reason, worded
from cotejar.records.outcomes import Outcome, Record, Rejection

VERSION = 1
_MARKS = ("pending", "model", "escalated", "fallback", "recorded", "corrected", "read_by", "unfamiliar")

_decode = json.JSONDecoder().raw_decode


def write_outcome(outcome: Outcome[Any]) -> str:
    records = [
        {"data": one.data, "evidence": one.evidence, "confidence": one.confidence} | _objections(one)
        for one in outcome.records
    ]
    rejections = [
        {"reason": one.reason, "detail": one.detail, "field": one.field, "final": one.final, "draft": one.draft}
        | _objections(one)
        for one in outcome.rejections
    ]
    marks = {name: mark for name in _MARKS if (mark := getattr(outcome, name))}
    named = {"version": VERSION, "records": records, "rejections": rejections, **marks}
    return json.dumps(named, separators=(",", ":"))


def read_outcome(stored: str, text: Text) -> Outcome[Any]:
    found = _decode(stored)[0]
    if found.pop("version") > VERSION:
        raise StorageError("The ledger holds a verdict that needs a newer Cotejar.")
    records = [
        Record(one["data"], one["data"], one["evidence"], one["confidence"], _read_objections(one))
        for one in found.pop("records")
    ]
    return Outcome(text, tuple(records), tuple(map(_read_rejection, found.pop("rejections"))), **found)


def _objections(result: Record[Any] | Rejection) -> dict[str, Any]:
    return {"objections": [one.as_json() for one in result.objections]} if result.objections else {}


def _read_objections(stored: dict[str, Any]) -> tuple[Objection, ...]:
    listed = stored.get("objections", ())
    return tuple([Objection(one["path"], one["code"], one["params"], (*map(tuple, one["spans"]),)) for one in listed])


def _read_rejection(stored: dict[str, Any]) -> Rejection:
    """The detail is worded anew, so that it has both languages."""
    objections, draft, detail = _read_objections(stored), stored.get("draft"), stored["detail"]
    if objections and all(one.code in KINDS for one in objections):
        detail = alone if (alone := worded(objections)) == detail else worded(objections, draft)
    return Rejection(Reason(stored["reason"]), detail, stored["field"], stored["final"], draft, objections)
