"""Every error that Cotejar raises on purpose. Their messages hold ids and reasons, never a user's text."""

import traceback
from pathlib import Path
from typing import Any

from cotejar.messages import tr


class CotejarError(Exception):
    """The root of the tree."""


class InputError(CotejarError, ValueError):
    """An option, file or argument is wrong; the message says what to change."""


class SchemaError(InputError):
    """A schema can't be read or used."""


class StorageError(CotejarError):
    """The ledger, a recording or an output file can't be read or written."""


class SandboxError(CotejarError):
    """No sandbox can be used, so no code was run; the message says what to install."""


class BudgetExceeded(CotejarError):
    """The next call would pass a limit on calls, tokens, cost or time."""


class DeadlinePassed(BudgetExceeded):
    """The limit that was reached is the one on time."""


class Deferred(BudgetExceeded):
    """The request waits for a provider's batch, and has no reply yet."""


class ModelError(CotejarError):
    """A call gave no answer. Unless a subclass says otherwise, asking again won't help."""

    # Where `extract` or `evaluate` raises it: what they would have returned, with the work that was finished.
    result: Any = None


class ModelUnavailable(ModelError):
    """A rate limit, server fault, time-out or lost connection: worth asking again."""

    def __init__(self, message: str, *, retry_after: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.rate_limited = rate_limited


class AuthenticationFailed(ModelError):
    """The key is missing, wrong or not allowed to use this model."""


class QuotaExhausted(ModelError):
    """The account has no credit or has reached its spending cap."""


class PromptTooLong(ModelError):
    """This one request doesn't fit the model's context; others still may."""


class PrefillRefused(ModelError):
    """The model won't continue a reply that was started for it."""


class NoProbabilities(ModelError):
    """The job holds replies to a threshold, and the model gives no token probabilities."""

    @classmethod
    def of(cls, model: str) -> "NoProbabilities":
        return cls(
            tr(
                "{model} gives no token probabilities (logprobs), so no record could meet --min-confidence. "
                "Leave that out, or use another model. Some give them only with --reasoning-effort none.",
                model=model,
            )
        )


class ReplayMiss(ModelError):
    """The recording holds no reply to this request."""


# Faults of the program, which waiting doesn't mend. In Python they are raised, so that none passes for an empty result.
MISTAKES = (AuthenticationFailed, ReplayMiss)


def describe_unexpected(error: BaseException) -> str:
    """Nothing vouches for its message, which may quote a user's text, so only the type and the place are told."""
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return tr("Unexpected {error} at {places}.", error=type(error).__name__, places=" < ".join(reversed(places[-4:])))
