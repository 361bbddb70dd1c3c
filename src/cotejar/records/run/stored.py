"""An outcome as the ledger holds it, without its text. Jobs of the service depend on this form."""

import json
from typing import Any

from cotejar.core.texts import Text
from cotejar.records.outcomes import Outcome, Reason, Record, Rejection

_decode = json.JSONDecoder().raw_decode


def write_outcome(outcome: Outcome[Any]) -> str:
    records = [[one.data, one.evidence, one.confidence] for one in outcome.records]
    rejections = [[one.reason, one.detail, one.field, one.final] for one in outcome.rejections]
    marks = [outcome.pending, outcome.model, outcome.escalated, outcome.fallback, outcome.recorded, outcome.corrected]
    return json.dumps([records, rejections, *marks], separators=(",", ":"))


def read_outcome(stored: str, text: Text) -> Outcome[Any]:
    records, rejections, *marks = _decode(stored)[0]
    return Outcome(
        text,
        tuple([Record(data, data, evidence, confidence) for data, evidence, confidence in records]),
        tuple([Rejection(Reason(reason), *rest) for reason, *rest in rejections]),
        *marks,
    )
