"""What a caller is told: any error as a refusal with a status, in the language of the person at the page."""

import logging
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator

from cotejar import errors
from cotejar.messages import Language, Phrase, for_people, tr

log = logging.getLogger(__name__)

THE_BODY = tr("The body")
# Callers who name no language get the messages that the command prints.
_page_language: ContextVar[Language | None] = ContextVar("language", default=None)
page_language = _page_language.get


class Refusal(errors.CotejarError):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None, **details: object) -> None:
        super().__init__(message)
        self.status, self.headers, self.details = status, dict(headers or {}), details


def busy(message: str) -> Refusal:
    return Refusal(429, message, {"Retry-After": "5"})


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case errors.StorageError():
            return Refusal(507, str(error))
        case errors.InputError():
            return Refusal(400, str(error))
        case errors.BudgetExceeded():
            return Refusal(402, str(error))
        case errors.ModelUnavailable(rate_limited=True):
            return Refusal(429, str(error), {"Retry-After": f"{error.retry_after or 5:.0f}"})
        case errors.CotejarError():
            return Refusal(502 if isinstance(error, errors.ModelError) else 503, str(error))
    message = errors.describe_unexpected(error)
    log.error(message)
    return Refusal(500, message)


def choose_language(headers: Mapping[str, str]) -> None:
    """For the rest of this request."""
    asked = headers.get("X-Cotejar-Language", "").lower()[:2]
    _page_language.set(next((code for code in get_args(Language) if code == asked), None))


def said(message: str) -> str:
    return for_people(message, language) if (language := page_language()) else message


def _with_phrases_said(value: Any) -> Any:
    if not page_language():
        return value
    if isinstance(value, dict):
        return {name: _with_phrases_said(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_phrases_said(inner) for inner in value]
    return said(value) if isinstance(value, Phrase) else value


# For the fields of a reply: a message, and JSON that holds some among users' own words.
Said = Annotated[str, BeforeValidator(said)]
WithPhrases = Annotated[dict[str, Any], BeforeValidator(_with_phrases_said)]
