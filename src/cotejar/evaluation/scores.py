"""Saved records against their labels.

A record is right when every labelled field matches. Free text matches whatever its case, accents and punctuation,
and with up to two words more or fewer at its ends, because labellers differ on where a span stops. Choices, numbers,
booleans and nulls match exactly. Lists, and the records of one text, match one to one in any order."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from cotejar.evaluation.calibration import Calibration, JudgedRecord, Point, Share, share
from cotejar.extraction.summary import Summary
from cotejar.label import Label, records_of
from cotejar.outcome import Outcome
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path, field_name
from cotejar.text.folding import fold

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
    paired = _paired(saved, labels, (), schema)
    right = tuple(paired.get(index) == [] for index in range(len(saved)))
    return TextScore(right, len(labels), tuple(error for errors in paired.values() for error in errors))


def _same_words(got: str, label: str) -> bool:
    fewer, more = sorted((re.findall(r"\w+", fold(text)) for text in (got, label)), key=len)
    if re.fullmatch(r"\d{7,}", digits := "".join(fewer)) and digits == "".join(more):
        return True  # a phone or a code, however it is spaced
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
        found = [error for errors in _paired(got, labels, (*path, 0), schema).values() for error in errors]
    if len(got) != len(labels):
        found.append(FieldError(field_name(path), "left_null" if len(got) < len(labels) else "not_labelled"))
    return found


def _paired(got: Sequence[Any], labels: Sequence[Any], path: Path, schema: Schema) -> dict[int, list[FieldError]]:
    """Each value's errors against a label of its own, with the most matches and then the fewest errors."""
    errors = [[_errors(value, label, path, schema) for label in labels] for value in got]
    if len(got) <= 1 or not labels:
        return {0: min(errors[0], key=len)} if got and labels else {}
    from scipy.optimize import linear_sum_assignment

    miss = sum(len(found) for row in errors for found in row)
    pairs = linear_sum_assignment([[len(found) + miss * bool(found) for found in row] for row in errors])
    return {int(value): errors[value][label] for value, label in zip(*pairs, strict=True)}


@dataclass(frozen=True, slots=True)
class ScoredCase:
    case: Label
    outcome: Outcome[Any]
    score: TextScore

    @property
    def judged(self) -> list[JudgedRecord]:
        pairs = zip(self.outcome.records, self.score.right, strict=True)
        return [JudgedRecord(record.confidence, right) for record, right in pairs]

    @property
    def verdict(self) -> str:
        return "wrong" if not all(self.score.right) else "missed" if self.score.missed else "right"

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.case.id,
            "verdict": self.verdict,
            "expected": self.case.expected,
            "saved": [record.data for record in self.outcome.records],
            "reason": self.outcome.reason,
            "fields": list(dict.fromkeys(error.field for error in self.score.errors)),
        }


@dataclass(frozen=True)
class Evaluation:
    """`right`, `wrong` and `missed` count records. A pending case is in none of them, nor in `cases`."""

    cases: Sequence[ScoredCase] = field(repr=False)
    summary: Summary
    # From the lowest threshold up; empty for a model that gives no confidences.
    curve: Sequence[Point] = field(default=(), repr=False)
    warnings: Sequence[str] = ()

    @property
    def calibration(self) -> Calibration | None:
        return self.summary.calibration

    @property
    def pending(self) -> int:
        return self.summary.pending

    @property
    def right(self) -> int:
        return sum(sum(case.score.right) for case in self.cases)

    @property
    def wrong(self) -> int:
        return self.summary.records - self.right

    @property
    def missed(self) -> int:
        return sum(case.score.missed for case in self.cases)

    @property
    def spurious(self) -> int:
        return sum(case.score.spurious for case in self.cases)

    @property
    def labelled(self) -> int:
        return sum(case.score.labelled for case in self.cases)

    @property
    def right_rate(self) -> Share:
        return share(self.right, self.labelled)

    @property
    def error_rate(self) -> Share:
        """Wrong records among the saved."""
        return share(self.wrong, self.summary.records)

    @property
    def miss_rate(self) -> Share:
        return share(self.missed, self.labelled)

    @cached_property
    def field_errors(self) -> dict[str, dict[str, int]]:
        """For each field with errors, the worst first, how many are of each kind."""
        counts = Counter((error.field, error.kind) for case in self.cases for error in case.score.errors)
        by_field = {name: {kind: counts[name, kind] for kind in get_args(ErrorKind)} for name, _ in counts}
        return dict(sorted(by_field.items(), key=lambda pair: -sum(pair[1].values())))

    @property
    def mistakes(self) -> list[ScoredCase]:
        return [case for case in self.cases if case.verdict != "right"]

    def as_json(self) -> dict[str, Any]:
        """The object that `cotejar eval --json` prints."""
        return {
            **self.summary.as_json(),
            "with_record": sum(case.score.labelled > 0 for case in self.cases),
            "labelled": self.labelled,
            "right": self.right,
            "wrong": self.wrong,
            "missed": self.missed,
            "spurious": self.spurious,
            "right_rate": asdict(self.right_rate),
            "error_rate": asdict(self.error_rate),
            "miss_rate": asdict(self.miss_rate),
            "field_errors": self.field_errors,
            "curve": [asdict(point) for point in self.curve],
            "mistakes": [case.as_json() for case in self.mistakes],
            "warnings": list(self.warnings),
        }
