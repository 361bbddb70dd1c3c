"""Finding a job's rows. Each keeps its words and values without case or accents, so a search is one pass in SQLite."""

import json
import re
import unicodedata
from typing import Any

from pydantic import Field

from cotejar.inputs.dates import is_numeric_date, order_shown_by, parse_date
from cotejar.inputs.texts import origin_of
from cotejar.lang import lexicon
from cotejar.outcome import Outcome, Reason
from cotejar.schema.shapes import walk
from cotejar.server.replies import RowStatus
from cotejar.server.requests import Name, Shape

_MOST_TERMS = 20
_MARKS = re.compile("[\u0300-\u036f\ud800-\udfff]")
_TERM = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+|[^\w\s!-/:-@¿¡«»“”]")
_THOUSANDS = re.compile(r"\.(?=\d{3}(?:\.|$))")
# A telephone or an account, whose digits people group as they like.
_LONG_NUMBER = re.compile(r"\+?(?:[ .-]?\d){7,}")
# Before a field's name in `facts`, for a field that something was held against.
_DOUBTED = "!"


class Wanted(Shape):
    """A text that is saved in part is rejected too."""

    status: RowStatus | None = None
    reason: Reason | None = None
    q: Name | None = Field(default=None, description="Words that the text, its id or its values all hold")
    field: Name | None = Field(default=None, description="Where to look for `q`; alone, what is filled or doubted")
    confidence_under: float | None = Field(default=None, ge=0, le=1)
    doubted: bool = Field(default=False, description="Only those with an objection, as `keepDoubtful` saves them")

    @property
    def is_search(self) -> bool:
        return bool(self.q or self.field or self.doubted) or self.confidence_under is not None

    def condition(self) -> tuple[str, list[object]]:
        """On `job_rows`; unless it is a search, on `job_counts` too."""
        parts: list[tuple[Any, ...]] = []
        if self.reason:
            parts.append(("reason != '' AND reason = ?", self.reason))
        elif self.status:
            parts.append(("reason != ''",) if self.status == "rejected" else ("status = ?", self.status))
        if self.confidence_under is not None:
            parts.append(("confidence < ?", self.confidence_under))
        if self.doubted:
            parts.append(("instr(facts, ?)", f'"{_DOUBTED}'))
        words = (self.q or "").strip()
        if self.field:
            is_about_doubts = not words and (self.doubted or self.reason or self.status == "rejected")
            holds, *terms = _holding("value", words) if words else ("1",)
            key = _whole(_DOUBTED * bool(is_about_doubts) + self.field)
            parts.append(_holding("facts", words) if words else ("1",))
            parts.append((f"EXISTS (SELECT 1 FROM json_each(facts) WHERE key = ? AND {holds})", key, *terms))
        elif words:
            # Of the other cells of its row, such as an order's number, a text keeps only digests.
            is_cell = "instr(text, ?) AND ? IN (SELECT value FROM json_each(text, '$.origin.cells'))"
            cells = [(is_cell, str(digest), digest) for digest in origin_of({"": words}).cells]
            is_id = ("instr(words, ?)", f"\n{folded(words)}\n")
            parts.append(_joined("OR", [_holding("words", words), is_id, *cells]))
        condition, *values = _joined("AND", parts or [("1",)])
        return condition, values


def _joined(operator: str, parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Each part is a condition and its values."""
    return f"({f' {operator} '.join(part[0] for part in parts)})", *(value for part in parts for value in part[1:])


def _holding(column: str, words: str) -> tuple[Any, ...]:
    def either(spellings: set[str]) -> tuple[Any, ...]:
        return _joined("OR", [(f"instr({column}, ?)", one) for one in sorted(spellings)])

    each = []
    for word in words.split()[:_MOST_TERMS]:
        # 4 is not in 14, but goma is in gomas.
        terms = [either(_numerals(one) if one[0].isdigit() else {one}) for one in _terms(word).split()[:_MOST_TERMS]]
        spelt = [_joined("AND", terms)] if terms else []
        if is_numeric_date(word):
            day = parse_date(word, order_shown_by([word]) or "dmy", "")
            spelt = [either({_terms(word), f" {day:%Y %m %d} ", f" {day:%d %m %Y} "})]
        each += spelt
    found = _joined("AND", each or [("0",)])
    if _LONG_NUMBER.fullmatch(words):
        squeezed = f"instr(replace(replace({column}, ' ', ''), '.', ''), ?)"
        return _joined("OR", [found, (squeezed, re.sub(r"\D", "", words))])
    return found


def _numerals(term: str) -> set[str]:
    """With and without the marks of its thousands, and the zeros that end its decimals."""
    bare = _THOUSANDS.sub("", term)
    grouped = re.sub(r"(?<=\d)(?=(?:\d{3})+(?:\.|$))", ".", bare)
    return {f" {one} " for one in (term, bare, grouped, re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", bare))}


def searchable(outcome: Outcome[Any]) -> tuple[str, str, float | None]:
    """All its words, its values by field, and its lowest confidence."""
    values: dict[str, str] = {}
    written = [outcome.text.text, *map(str, outcome.text.kept.values())]
    for data in [one.data for one in outcome.records] + [one.draft for one in outcome.rejections if one.draft]:
        for path, value in walk(data):
            if isinstance(value, str | int | float):
                shown = _flag_words(value) if isinstance(value, bool) else str(value).removesuffix(".0")
                values[str(path[0])] = f"{values.get(str(path[0]), '')} {shown}"
                written += [] if isinstance(value, bool) else [shown]
    objections = [one for record in outcome.records for one in record.objections]
    objections += [one for rejection in outcome.rejections for one in rejection.objections]
    doubted = {_DOUBTED + (one.field or "").partition(".")[0]: "" for one in objections}
    facts = json.dumps({name: _terms(value) for name, value in values.items()} | doubted, ensure_ascii=False)
    confidences = [*(one.confidence for one in outcome.records), *(one.params.get("confidence") for one in objections)]
    lowest = min((one for one in confidences if one is not None), default=None)
    return f"\n{folded(outcome.id)}\n{_terms(' '.join(written))}", _whole(facts), lowest


def _flag_words(value: bool) -> str:
    return " ".join(sorted(lexicon().words("search.yes" if value else "search.no")))


def folded(text: str) -> str:
    """Part of the stored format: the rows of earlier jobs hold their words folded so."""
    return _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())).replace("\0", " ")


def _terms(text: str) -> str:
    return f" {' '.join(_TERM.findall(folded(text).replace(',', '.')))} "


def _whole(text: str) -> str:
    """Half a surrogate pair, which JSON can spell, is no text to SQLite."""
    return text.encode(errors="replace").decode()
