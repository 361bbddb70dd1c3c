"""A request that the service won't serve, and what any error is as a reply."""

import logging
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Annotated, Any

from pydantic import BeforeValidator

from cotejar.errors import (
    BudgetExceeded,
    CotejarError,
    InputError,
    ModelError,
    ModelUnavailable,
    StorageError,
    describe_unexpected,
)
from cotejar.messages import Language, Phrase, for_people

# JOINED: A request that the service won't serve, and what any error is as a reply.

log = logging.getLogger(__name__)


class Refusal(CotejarError):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None, **details: object) -> None:
        super().__init__(message)
        self.status, self.headers, self.details = status, dict(headers or {}), details


def busy(message: str) -> Refusal:
    return Refusal(429, message, {"Retry-After": "5"})


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case StorageError():
            return Refusal(507, str(error))
        case InputError():
            return Refusal(400, str(error))
        case BudgetExceeded():
            return Refusal(402, str(error))
        case ModelUnavailable(rate_limited=True):
            return Refusal(429, str(error), {"Retry-After": f"{error.retry_after or 5:.0f}"})
        case CotejarError():
            return Refusal(502 if isinstance(error, ModelError) else 503, str(error))
    message = describe_unexpected(error)
    log.error("%s", message)
    return Refusal(500, message)


# JOINED: The language of the person at the page. Other callers get the messages that the command prints.

HEADER = "X-Cotejar-Language"

_LANGUAGES: dict[str, Language] = {"en": "en", "es": "es"}
_chosen: ContextVar[Language | None] = ContextVar("language", default=None)


def choose(headers: Mapping[str, str]) -> None:
    """For the rest of this request."""
    _chosen.set(_LANGUAGES.get(headers.get(HEADER, "").lower()[:2]))


def chosen() -> Language | None:
    return _chosen.get()


def said(message: str) -> str:
    return for_people(message, language) if (language := chosen()) else message


def with_phrases_said(value: Any) -> Any:
    if not chosen():
        return value
    if isinstance(value, dict):
        return {name: with_phrases_said(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [with_phrases_said(inner) for inner in value]
    return said(value) if isinstance(value, Phrase) else value


# For the fields of a reply: a message, and JSON that holds some among users' own words.
Said = Annotated[str, BeforeValidator(said)]
WithPhrases = Annotated[dict[str, Any], BeforeValidator(with_phrases_said)]
