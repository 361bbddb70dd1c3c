"""How sure a model was of a record that passed grounding."""

import math

from cotejar.records.claims import Claim


def confidence_of(claim: Claim) -> float | None:
    """The probability of the reply's least likely token; None from a model that gives no probabilities."""
    logprobs = [logprob for _, logprob in claim.reply.logprobs]
    return math.exp(min(0.0, *logprobs)) if logprobs else None
