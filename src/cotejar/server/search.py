"""Finding a job's rows. Each keeps its words and values without case or accents, so a search is one pass in SQLite."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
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

# Keeps a value for the query, and gives the parameter that stands for it.
Bind = Callable[[object], str]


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

    def condition(self, bind: Bind) -> str:
        """On `job_rows`; unless it is a search, on `job_counts` too."""
        parts, words = ["1"], (self.q or "").strip()
        if self.reason:
            parts.append(f"reason != '' AND reason = {bind(self.reason)}")
        elif self.status:
            parts.append("reason != ''" if self.status == "rejected" else f"status = {bind(self.status)}")
        if self.confidence_under is not None:
            parts.append(f"confidence < {bind(self.confidence_under)}")
        if self.doubted:
            parts.append(f"""instr(facts, '"{_DOUBTED}')""")
        if self.field:
            is_about_doubts = not words and (self.doubted or self.reason or self.status == "rejected")
            key = bind(_whole(_DOUBTED * bool(is_about_doubts) + self.field))
            in_any, in_this = (_holding(column, words, bind) if words else "1" for column in ("facts", "value"))
            parts += [in_any, f"EXISTS (SELECT 1 FROM json_each(facts) WHERE key = {key} AND {in_this})"]
        elif words:
            # Of the other cells of its row, such as an order's number, a text keeps only digests.
            is_cell = "instr(text, {0}) AND {0} IN (SELECT value FROM json_each(text, '$.origin.cells'))"
            cells = [is_cell.format(bind(digest)) for digest in origin_of({"": words}).cells]
            id = bind(f"\n{folded(words)}\n")
            parts.append(_any([_holding("words", words, bind), f"instr(words, {id})", *cells]))
        return " AND ".join(parts)


def _any(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(conditions)})"


def _holding(column: str, words: str, bind: Bind) -> str:
    needed: list[set[str]] = []  # each in any of its spellings
    for word in words.split()[:_MOST_TERMS]:
        if is_numeric_date(word):
            day = parse_date(word, order_shown_by([word]) or "dmy", "")
            needed.append({_terms(word), f" {day:%Y %m %d} ", f" {day:%d %m %Y} "})
        else:  # 4 is not in 14, but goma is in gomas
            needed += [_numerals(one) if one[0].isdigit() else {one} for one in _terms(word).split()[:_MOST_TERMS]]
    found = " AND ".join(_any(f"instr({column}, {bind(one)})" for one in spellings) for spellings in needed) or "0"
    if _LONG_NUMBER.fullmatch(words):
        digits = bind(re.sub(r"\D", "", words))
        return _any([found, f"instr(replace(replace({column}, ' ', ''), '.', ''), {digits})"])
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
