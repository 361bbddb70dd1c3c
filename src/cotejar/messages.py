"""Messages for people. The code holds their English, and the gettext catalogues in `locale/` their translations."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal, Self

Language = Literal["en", "es"]

_CATALOGUES = Path(__file__).parent / "locale"
_QUOTED_CHARACTERS = 200
_FOR_A_TERMINAL = re.compile(r"(?<![\w-])--[a-z]|[`']cotejar |pip install|\{flag\}")
_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-ZÁÉÍÓÚ¿{-])")
_STORED = "$phrase"
# As gettext joins a context to its message.
_CONTEXT_END = "\x04"


class Phrase(str):
    """A message in English that can also be worded in another language. It goes wherever a str does.

    It outlives `str(error)`, `+`, `format`, `join`, copying and pickling, but not an f-string.
    """

    __slots__ = ("_page", "_params", "_template")
    _template: str
    _params: Mapping[str, Any]
    _page: str | None

    def __new__(cls, template: str, params: Mapping[str, Any], page: str | None = None) -> Self:
        phrase = super().__new__(cls, _Wording("en", page=False).fill(template, params))
        phrase._template, phrase._params, phrase._page = template, params, page
        return phrase

    def __str__(self) -> str:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Phrase, (self._template, self._params, self._page)

    def __add__(self, other: str) -> "Phrase":
        return joined("", [self, other])

    def __radd__(self, other: str) -> "Phrase":
        return joined("", [other, self])

    def format(self, **params: Any) -> "Phrase":  # type: ignore[override]
        page = self._page.format(**params) if isinstance(self._page, Phrase) else self._page
        return Phrase(self._template, params, page)

    def on_page(self, instead: str) -> "Phrase":
        """For a message that says too little once its sentences about flags are left out."""
        return Phrase(self._template, self._params, instead)

    def _worded(self, language: Language, page: bool) -> str:
        if page and self._page is not None:
            return _Wording(language, page).text(self._page)
        template = self._template if language == "en" else _catalogue(language).get(self._template, self._template)
        if page:
            template = " ".join(one for one in _SENTENCE_END.split(template) if not _FOR_A_TERMINAL.search(one))
        return _Wording(language, page).fill(template, self._params)


class _StoredPhrase(Phrase):
    """A phrase from the ledger, which keeps its wordings and not its template."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _StoredPhrase, (self._template, self._params)

    def _worded(self, language: Language, page: bool) -> str:
        return str(self._params["text" if language == "en" and not page else language])


class _Wording(Formatter):
    """Besides `{name!r}`, `{name!j}` shows a value as JSON, and `{name!l}` a list of those joined by "and"."""

    def __init__(self, language: Language, page: bool) -> None:
        self._language = language
        self._page = page

    def fill(self, template: str, params: Mapping[str, Any]) -> str:
        template = template.rpartition(_CONTEXT_END)[2]
        return self.vformat(template, (), params) if params else template

    def text(self, value: str) -> str:
        is_worded = isinstance(value, Phrase) and (self._page or self._language != "en")
        return value._worded(self._language, self._page) if is_worded else value  # type: ignore[attr-defined]

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion == "l":
            return listed(map(quoted, value))
        return quoted(value) if conversion == "j" else super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, BaseException):
            value = str(value)
        shown = format(self.text(value) if isinstance(value, str) else value, format_spec)
        is_figure = format_spec and isinstance(value, int | float)
        return shown.translate(_marks(self._language)) if is_figure and self._language != "en" else shown


def tr(template: str, /, **params: Any) -> Phrase:
    """A message to translate. With no `params` its braces stay, to be filled later by `format`."""
    return Phrase(template, params)


def trn(one: str, many: str, n: int, /, **params: Any) -> Phrase:
    """A message about `n` things, which it shows as `{n}`."""
    return Phrase(one if n == 1 else many, {"n": n, **params})


def trc(context: str, template: str, /, **params: Any) -> Phrase:
    """A message whose English is that of another, and whose translation is not."""
    return Phrase(context + _CONTEXT_END + template, params)


def joined(separator: str, parts: Iterable[str]) -> Phrase:
    """`separator.join(parts)`, in which each phrase can still be translated."""
    params = {f"p{place}": part for place, part in enumerate(parts)}
    return Phrase("{separator}".join(f"{{{name}}}" for name in params), params | {"separator": separator})


def listed(items: Iterable[str], joiner: Literal["and", "or"] = "and") -> str:
    """Such as "a, b and c"."""
    *first, last = [*items] or [""]
    if not first:
        return last
    template = tr("{first} and {last}") if joiner == "and" else tr("{first} or {last}")
    return template.format(first=joined(", ", first), last=last)


def quoted(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"


def worded(text: str, language: Language) -> str:
    """As a terminal says it. What is no phrase, such as a file's name, stays as it is."""
    return _Wording(language, page=False).text(text)


def for_people(text: str, language: Language) -> str:
    """As the page and the rejects say it, to people who have no terminal: with no advice about flags."""
    return _Wording(language, page=True).text(text) or worded(text, language)


def stored(value: Any) -> Any:
    """JSON values in which phrases keep their languages, for `json.loads(..., object_hook=revived)`."""
    if isinstance(value, Phrase):
        return {_STORED: [value[:], for_people(value, "es"), for_people(value, "en")]}
    if isinstance(value, dict):
        return {name: stored(inner) for name, inner in value.items()}
    return [stored(inner) for inner in value] if isinstance(value, list | tuple) else value


def revived(found: Any) -> Any:
    match found:
        case {"$phrase": [str(text), str(es), str(en)]}:
            return _StoredPhrase("{text}", {"text": text, "es": es, "en": en})
    return found


@cache
def _catalogue(language: Language) -> dict[str, str]:
    from babel.messages.pofile import read_po

    found: dict[str, str] = {}
    with (_CATALOGUES / language / "cotejar.po").open("rb") as file:
        for message in read_po(file):
            ids: Any = message.id if message.pluralizable else [message.id]
            strings: Any = message.string if message.pluralizable else [message.string]
            prefix = message.context + _CONTEXT_END if message.context else ""
            found.update((prefix + id, string) for id, string in zip(ids, strings, strict=True))
    return found


@cache
def _marks(language: Language) -> dict[int, str]:
    from babel.numbers import get_decimal_symbol, get_group_symbol

    return {ord(","): get_group_symbol(language), ord("."): get_decimal_symbol(language)}
