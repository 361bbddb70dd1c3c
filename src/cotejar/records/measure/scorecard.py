"""What an evaluation found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, get_args

from cotejar.files.cases import Case
from cotejar.records.measure.binomial import Share, share
from cotejar.records.measure.calibration import Calibration, Judged, Point
from cotejar.records.measure.scoring import ErrorKind, TextScore, score_text
from cotejar.records.measure.summary import Summary
from cotejar.records.outcomes import Outcome
from cotejar.schemas.schema import Schema


@dataclass(frozen=True, slots=True)
class ScoredCase:
    case: Case
    outcome: Outcome[Any]
    score: TextScore

    @classmethod
    def of(cls, case: Case, outcome: Outcome[Any], schema: Schema) -> "ScoredCase":
        return cls(case, outcome, score_text([record.data for record in outcome.records], case.expected, schema))

    @property
    def judged(self) -> list[Judged]:
        pairs = zip(self.outcome.records, self.score.right, strict=True)
        return [Judged(record.confidence, right) for record, right in pairs]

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
