"""The language of the person at the page. Other callers get the messages that the command prints."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Annotated, Any

from pydantic import BeforeValidator

from cotejar.core.phrases import Language, Phrase, for_people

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
