"""How sure a model was of a record that passed grounding, and how sure it has to be."""

import json
import math

from cotejar.core.model import Traits
from cotejar.records.checks.claims import Claim
from cotejar.records.readers.form.request import has_form
from cotejar.records.task import Task

# Chosen on labelled cases, as docs/accuracy.md tells.
FORM_THRESHOLD = 0.6


def threshold_for(task: Task, traits: Traits) -> float:
    if task.min_confidence is not None:
        return task.min_confidence
    return FORM_THRESHOLD if traits.embedded and has_form(task) else 0.0


def confidence_of(claim: Claim) -> float | None:
    """The probability of the reply's least likely piece; None from a model that gives no probabilities."""
    logprobs = [logprob for _, logprob in claim.reply.logprobs]
    return math.exp(min(0.0, *logprobs)) if logprobs else None


def doubted_field(claim: Claim) -> str | None:
    """The field of that piece, where a piece is a whole value, as on a form."""
    piece, _ = min(claim.reply.logprobs, key=lambda pair: pair[1], default=("", 0.0))
    return next((name for name in claim.data if piece.startswith(f"{json.dumps(name, ensure_ascii=False)}: ")), None)
