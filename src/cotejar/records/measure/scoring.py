"""Saved records against their labels.

A record is right when every labelled field matches. Free text matches whatever its case, accents and punctuation,
and with up to two words more or fewer at its ends, because labellers differ on where a span stops. Choices, numbers,
booleans and nulls match exactly. Lists, and the records of one text, match one to one in any order.
"""

import re
import unicodedata
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cotejar.files.cases import records_of
from cotejar.schemas.paths import Path, field_name
from cotejar.schemas.schema import Schema

_SPARE_WORDS = 2

ErrorKind = Literal["left_null", "not_labelled", "different"]


@dataclass(frozen=True, slots=True)
class FieldError:
    field: str
    kind: ErrorKind


@dataclass(frozen=True, slots=True)
class TextScore:
    right: tuple[bool, ...]  # for each saved record
    labelled: int
    errors: tuple[FieldError, ...]  # of the wrong records, each against its nearest label

    @property
    def missed(self) -> int:
        """Labelled records for which nothing was saved."""
        return max(self.labelled - len(self.right), 0)

    @property
    def spurious(self) -> int:
        """Wrong records for which there is no label at all."""
        return max(len(self.right) - self.labelled, 0)


def score_text(saved: Sequence[Any], expected: Any, schema: Schema) -> TextScore:
    """Score the records saved from one text; `expected` is a record, a list of them or None."""
    labels = records_of(expected)
    errors = [[_errors(record, label, (), schema) for label in labels] for record in saved]
    matched = _pair_off(errors)
    return TextScore(tuple(index in matched for index in range(len(saved))), len(labels), (*_nearest(errors, matched),))


def _words(text: str) -> list[str]:
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return re.findall(r"\w+", bare.casefold())


def _same_words(got: str, label: str) -> bool:
    fewer, more = sorted((_words(got), _words(label)), key=len)
    spare = len(more) - len(fewer)
    return bool(fewer) and spare <= _SPARE_WORDS and any(more[at:][: len(fewer)] == fewer for at in range(spare + 1))


def _errors(got: Any, label: Any, path: Path, schema: Schema) -> list[FieldError]:
    if isinstance(got, dict) and isinstance(label, dict):
        return [error for key in label for error in _errors(got.get(key), label[key], (*path, key), schema)]
    if isinstance(got, list) and isinstance(label, list):
        return _list_errors(got, label, path, schema)
    free_text = isinstance(got, str) and isinstance(label, str) and schema.field_at(path).choices is None
    if _same_words(got, label) if free_text else got == label:
        return []
    kind: ErrorKind = "left_null" if got is None else "not_labelled" if label is None else "different"
    return [FieldError(field_name(path), kind)]


def _list_errors(got: list[Any], labels: list[Any], path: Path, schema: Schema) -> list[FieldError]:
    if schema.field_at(path).ordered:
        pairs = enumerate(zip(got, labels, strict=False))
        found = [error for index, (item, label) in pairs for error in _errors(item, label, (*path, index), schema)]
    else:
        errors = [[_errors(item, label, (*path, 0), schema) for label in labels] for item in got]
        found = _nearest(errors, _pair_off(errors))
    if len(got) != len(labels):
        found.append(FieldError(field_name(path), "left_null" if len(got) < len(labels) else "not_labelled"))
    return found


def _pair_off(errors: list[list[list[FieldError]]]) -> dict[int, int]:
    """A label for as many values as can have one that they match. First come would not do: matching is loose."""
    label_of: dict[int, int] = {}
    value_of: dict[int, int] = {}
    for start in range(len(errors)):
        reached_from: dict[int, int] = {}
        waiting, free = deque([start]), None
        while waiting and free is None:
            value = waiting.popleft()
            fits = [label for label, found in enumerate(errors[value]) if not found and label not in reached_from]
            reached_from.update(dict.fromkeys(fits, value))
            free = next((label for label in fits if label not in value_of), None)
            waiting.extend(value_of[label] for label in fits if label in value_of)
        while free is not None:
            value = value_of[free] = reached_from[free]
            label_of[value], free = free, label_of.get(value)
    return label_of


def _nearest(errors: list[list[list[FieldError]]], matched: dict[int, int]) -> list[FieldError]:
    """The errors of the unmatched values, pairing those that differ least from an unmatched label first."""
    values, labels = set(matched), set(matched.values())
    nearest = []
    pairs = ((len(found), value, label) for value, row in enumerate(errors) for label, found in enumerate(row))
    for _, value, label in sorted(pairs):
        if value not in values and label not in labels:
            values.add(value)
            labels.add(label)
            nearest += errors[value][label]
    return nearest
