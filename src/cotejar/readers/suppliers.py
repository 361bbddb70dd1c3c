"""What a learnt reader remembers of each supplier: its name as the labels spell it, and where its values stand.

A supplier is known by marks, which are cells of text that its documents have and nobody else's. A value's place is the
words that lead to it, with its rank among the figures of its line.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from cotejar.checks.draft import Draft
from cotejar.checks.figures import WORDS, company_key
from cotejar.label import Label
from cotejar.schema.identifiers import compact
from cotejar.schema.schema import Field, Schema
from cotejar.text.folding import Match, Span, fold
from cotejar.text.source import Source
from cotejar.text.topics import name_words
from cotejar.util.values import json_number

if TYPE_CHECKING:
    from cotejar.readers.learnt.decoding import Guess

_CELL = re.compile(r"[^\s|]+(?: [^\s|]+)*")
_CODE = re.compile(r"(?<![\w/-])(?=[\w/.-]{0,40}\d)\w(?:[\w/.-]{0,40}\w)?")
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_LEADING_WORDS, _LEADING_CHARACTERS = 3, 80
# Out of 100, how like the supplier's name a cell must be to be its printed name.
_LIKENESS = 70
# Where no cell is, so many of the first stand for it together.
_HEADING_CELLS = 3
_SURE_OF_THE_NAME = 0.99


@dataclass(frozen=True, slots=True)
class Supplier:
    name: str
    documents: int
    # Its texts have all of these.
    marks: list[str]
    # By field, its kind of figure and the places that gave the right value wherever they were found.
    places: dict[str, tuple[str, list[str]]]


@dataclass(frozen=True, slots=True)
class Suppliers:
    # The field that names the supplier.
    named_in: str = ""
    known: list[Supplier] = field(default_factory=list)

    @classmethod
    def of(cls, labels: Sequence[Label], schema: Schema) -> "Suppliers":
        if not (named_in := next((name for name, one in schema.fields.items() if _names_a_supplier(name, one)), "")):
            return cls()
        groups: defaultdict[str, list[Label]] = defaultdict(list)
        for label in labels:
            if label.is_right and len(label.records) == 1 and isinstance(name := label.records[0].get(named_in), str):
                groups[company_key(name)].append(label)
        cells = {key: [_cells(label.text) for label in group] for key, group in groups.items()}
        owners = Counter(cell for documents in cells.values() for cell in set().union(*documents))
        known = []
        for key, group in groups.items():
            # Of two spellings that are as common, the later.
            name = Counter(label.records[0][named_in] for label in reversed(group)).most_common(1)[0][0]
            uses = Counter(cell for document in cells[key] for cell in document)
            own = [cell for cell, count in uses.items() if owners[cell] == 1 and 2 * count > len(group)]
            if marks := _marks(name, own, len(group)):
                known.append(Supplier(name, len(group), marks, _places(group, schema, named_in)))
        return cls(named_in, known)

    def _recall(self, source: Source) -> dict[str, tuple[Any, Span, float]]:
        """By field: a value, its place and its chance. Nothing unless the text is of just one known supplier."""
        if not (found := self._find(source)):
            return {}
        supplier, span = found
        recalled = {self.named_in: (supplier.name, span, _SURE_OF_THE_NAME)}
        for name, (kind, places) in supplier.places.items():
            figures = source.side(_FIGURES[kind])
            values = {value: span for place in places for value, span in figures.get(place, {}).items()}
            if len(values) == 1:
                recalled[name] = (*values.popitem(), 1 - 0.2 / supplier.documents)
        return recalled

    def amend(self, guess: "Guess", source: Source) -> "Guess":
        """The guess with what is recalled. Where the two differ, the surer stays, and is doubted by the other."""
        if len(guess.records) != 1 or not (recalled := self._recall(source)):
            return guess
        record, chances, places = dict(guess.records[0]), dict(guess.chances), dict(guess.places)
        for name, (value, span, chance) in recalled.items():
            own = chances.get((0, name), guess.chance)
            if record.get(name) == value:
                chances[0, name] = 1 - (1 - own) * (1 - chance)
                continue
            if name == self.named_in or record.get(name) is None:
                own = 0.0
            if chance > own:
                record[name], places[0, name] = value, span
            sure, rival = max(chance, own), min(chance, own)
            chances[0, name] = sure * (1 - rival) / (1 - sure * rival)
        whole = guess.chance
        for name in recalled:
            whole *= chances[0, name] / max(guess.chances.get((0, name), 1.0), 1e-6)
        return replace(guess, records=[record], chance=min(whole, *chances.values()), chances=chances, places=places)

    def vouched(self, draft: Draft) -> Draft:
        """The labels' spelling of a supplier stands in the text as that supplier's mark does."""
        grounding, path = draft.grounding, (self.named_in,)
        others = [leaf for leaf in grounding.missing if leaf.path != path]
        found = len(others) < len(grounding.missing) and self._find(draft.source)
        if not found or found[0].name != draft.data[self.named_in]:
            return draft
        places = grounding.found | {path: Match(*found[1], "near")}
        return replace(draft, grounding=replace(grounding, found=places, missing=others))

    def _find(self, source: Source) -> tuple[Supplier, Span] | None:
        cells = _cells(source.text) if self.known else {}
        found = [(one, cells[one.marks[0]]) for one in self.known if all(mark in cells for mark in one.marks)]
        return found[0] if len(found) == 1 else None


def _names_a_supplier(name: str, described: Field) -> bool:
    words = {*name_words(name)} - WORDS.words("invoice.name_words")
    return described.kinds == {"string"} and len(words) == 1 and WORDS.any_in("invoice.supplier_fields", words)


def _cells(text: str) -> dict[str, Span]:
    """In order, each by its letters and digits, since an OCR's spaces and points come and go."""
    found: dict[str, Span] = {}
    for cell in _CELL.finditer(text):
        if len(key := compact(fold(cell[0]))) > 2:
            found.setdefault(key, cell.span())
    return found


def _marks(name: str, own: list[str], documents: int) -> list[str]:
    """Its printed name. A name that the document doesn't print is known by the document's heading."""
    from rapidfuzz.fuzz import ratio

    key = company_key(name)
    # A ledger may put a surname first, or leave words out.
    words = [word for word in map(compact, fold(name).split()) if word in key]
    holding = [cell for cell in own if len(key) > 3 and all(word in cell for word in words or [key])]
    if alike := [cell for cell in own if cell in holding or ratio(key, cell) >= _LIKENESS]:
        return [max(alike, key=lambda cell: ratio(key, cell))]
    # In a single document, digits may be its own number or date, and any line may be there by chance.
    heading = [cell for cell in own if documents > 1 or cell.isalpha()][:_HEADING_CELLS]
    return heading if len(heading) >= _HEADING_CELLS - (documents > 1) else []


def _places(labels: Sequence[Label], schema: Schema, named_in: str) -> dict[str, tuple[str, list[str]]]:
    sources, found = [Source(label.text, label.reference_date) for label in labels], {}
    for name, described in schema.fields.items():
        if name == named_in or not (kind := _kind(described)):
            continue
        right, wrong = Counter[str](), set[str]()
        for label, source in zip(labels, sources, strict=True):
            if name in label.records[0] or name in label.fields:
                for place, values in source.side(_FIGURES[kind]).items():
                    if [*values] == [label.records[0].get(name)]:
                        right[place] += 1
                    elif label.records[0].get(name) not in values:
                        wrong.add(place)
        if places := [place for place, count in right.items() if place not in wrong and 2 * count >= len(labels)]:
            found[name] = kind, places
    return found


def _kind(described: Field) -> str | None:
    if described.derived or described.choices or len(described.kinds) != 1:
        return None
    if described.kinds <= {"number", "integer"}:
        return "number"
    return None if described.kinds != {"string"} else "date" if described.format == "date" else "code"


def _figures(kind: str, source: Source) -> dict[str, dict[Any, Span]]:
    """By place, the values that stand there."""
    found: defaultdict[str, dict[Any, Span]] = defaultdict(dict)
    ranks: defaultdict[tuple[int, str], dict[int, int]] = defaultdict(dict)
    for start, end, value in _written(kind, source):
        line, lead = _lead(source.text, start)
        rank = ranks[line, lead].setdefault(start, len(ranks[line, lead]))
        found[f"{lead} {rank}"].setdefault(value, (start, end))
    return found


_FIGURES = {kind: partial(_figures, kind) for kind in ("code", "number", "date")}


def _written(kind: str, source: Source) -> Iterator[tuple[int, int, Any]]:
    if kind == "code":
        return ((*one.span(), one[0]) for one in _CODE.finditer(source.text))
    if kind == "number":
        return ((start, end, json_number(value)) for start, end, value in source.numbers)
    return ((one.start, one.end, str(day)) for one in source.settled_dates for day in one.readings)


def _lead(text: str, start: int) -> tuple[int, str]:
    """Where its line starts, and the last words before it there or, if there are none, in the line above."""
    line = text.rfind("\n", 0, start) + 1
    for mark, end in (("", start), ("^", max(line - 1, 0))):
        before = text[max(end - _LEADING_CHARACTERS, 0) : end].rpartition("\n")[2]
        if words := _LETTERS.findall(fold(before)):
            return line, mark + " ".join(words[-_LEADING_WORDS:])
    return line, ""
