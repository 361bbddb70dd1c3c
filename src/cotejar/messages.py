"""Messages that reach people who have no terminal, and who may not read English."""

import re
from typing import Any, Literal, Self

Language = Literal["en", "es"]

_FOR_A_TERMINAL = re.compile(r"(?<![\w-])--[a-z]|[`']cotejar |pip install")
_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z-])")
_STORED = "$phrase"


class Phrase(str):
    """The message that a terminal shows, which also knows how the page says it. It goes wherever a str does.

    `es` names no flag or command. Nor does `en`, which by default is `text` less the sentences that do.
    A phrase outlives `str(error)`, `+`, copying and pickling, but not an f-string.
    """

    __slots__ = ("en", "es")
    en: str
    es: str

    def __new__(cls, text: str, es: str, en: str | None = None) -> Self:
        phrase = super().__new__(cls, text)
        phrase.en, phrase.es = _without_flags(text) if en is None else en, es
        return phrase

    def __str__(self) -> str:
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, str]]:
        return type(self), (self[:], self.es, self.en)

    def __add__(self, other: str) -> "Phrase":
        return _joined(self, other)

    def __radd__(self, other: str) -> "Phrase":
        return _joined(other, self)


def worded(text: str, language: Language) -> str:
    """As the page says it. What is no phrase, such as a file's name, stays as it is."""
    return getattr(text, language) if isinstance(text, Phrase) else text


def for_people(message: str, language: Language) -> str:
    """`worded`, for a message that may be plain English: that at least loses its advice about flags."""
    return worded(message, language) if isinstance(message, Phrase) else _without_flags(message)


def stored(value: Any) -> Any:
    """JSON values in which phrases keep their languages, for `json.loads(..., object_hook=revived)`."""
    if isinstance(value, Phrase):
        return {_STORED: [value[:], value.es, value.en]}
    if isinstance(value, dict):
        return {name: stored(inner) for name, inner in value.items()}
    return [stored(inner) for inner in value] if isinstance(value, list | tuple) else value


def revived(found: dict[str, Any]) -> Any:
    match found:
        case {"$phrase": [str(text), str(es), str(en)]}:
            return Phrase(text, es, en)
    return found


def _joined(first: str, second: str) -> Phrase:
    return Phrase(f"{first}{second}", *(worded(first, one) + worded(second, one) for one in ("es", "en")))


def _without_flags(text: str) -> str:
    return " ".join(one for one in _SENTENCE_END.split(text) if not _FOR_A_TERMINAL.search(one)) or text[:]
