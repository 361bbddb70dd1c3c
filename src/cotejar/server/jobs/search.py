"""Finding a job's rows. Each keeps its words and values without case or accents, so a search is one pass in SQLite."""

import json
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from cotejar.lang import lexicon
from cotejar.outcome import Outcome
from cotejar.schema.shapes import walk

_MOST_TERMS = 20
_MARKS = re.compile("[\u0300-\u036f\ud800-\udfff]")
_TERM = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+|[^\w\s!-/:-@¿¡«»“”]")
# Before a field's name in `facts`, for a field that something was held against.
_DOUBTED = "!"


@dataclass(frozen=True, slots=True)
class Wanted:
    """A text that is saved in part is rejected too."""

    status: str | None = None
    reason: str | None = None
    words: str | None = None
    field: str | None = None
    confidence_under: float | None = None
    doubted: bool = False

    @property
    def is_search(self) -> bool:
        return bool(self.words or self.field or self.doubted) or self.confidence_under is not None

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
        # 4 is not in 14, but goma is in gomas.
        terms = [f" {term} " if term[0].isdigit() else term for term in _terms(self.words or "").split()[:_MOST_TERMS]]
        if self.field:
            is_about_doubts = not terms and (self.doubted or self.reason or self.status == "rejected")
            key = _DOUBTED * bool(is_about_doubts) + self.field
            parts += [("instr(facts, ?)", term) for term in terms]
            holds = "".join(" AND instr(value, ?)" for _ in terms)
            parts.append((f"EXISTS (SELECT 1 FROM json_each(facts) WHERE key = ?{holds})", _whole(key), *terms))
        elif self.words and self.words.strip():
            each = " AND ".join("instr(words, ?)" for _ in terms) or "0"
            parts.append((f"(({each}) OR instr(words, ?))", *terms, f"\n{_folded(self.words.strip())}\n"))
        return " AND ".join(part[0] for part in parts) or "1", [value for part in parts for value in part[1:]]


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
    return f"\n{_folded(outcome.id)}\n{_terms(' '.join(written))}", _whole(facts), lowest


def _flag_words(value: bool) -> str:
    return " ".join(sorted(lexicon().words("search.yes" if value else "search.no")))


def _folded(text: str) -> str:
    """Part of the stored format: the rows of earlier jobs hold their words folded so."""
    return _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())).replace("\0", " ")


def _terms(text: str) -> str:
    return f" {' '.join(_TERM.findall(_folded(text).replace(',', '.')))} "


def _whole(text: str) -> str:
    """Half a surrogate pair, which JSON can spell, is no text to SQLite."""
    return text.encode(errors="replace").decode()
