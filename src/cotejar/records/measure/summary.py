"""The counts of a run."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from cotejar.core.model import Usage
from cotejar.records.measure.calibration import Calibration
from cotejar.records.outcomes import Outcome, Reason


@dataclass(slots=True)
class Summary:
    """`saved`, `rejected` and `pending` count texts, and add up to `texts`."""

    saved: int = 0
    rejected: int = 0
    pending: int = 0
    records: int = 0
    # Saved texts of which some other record was rejected.
    partly_saved: int = 0
    # Rejected texts, by their first reason.
    reasons: Counter[str] = field(default_factory=Counter)
    # Every rejection, by reason and field.
    groups: Counter[tuple[Reason, str | None]] = field(default_factory=Counter)
    # What left the first pending text without an answer.
    pending_cause: str | None = None
    escalated: int = 0
    fallback: int = 0
    recorded: int = 0
    texts_by_model: Counter[str] = field(default_factory=Counter)
    usage_by_model: dict[str, Usage] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)
    calibration: Calibration | None = None
    run: str | None = None
    seconds: float = 0.0
    corrected: int = 0

    @property
    def texts(self) -> int:
        return self.answered + self.pending

    @property
    def answered(self) -> int:
        return self.saved + self.rejected

    @property
    def reject_rate(self) -> float:
        """Among the texts that have an answer."""
        return self.rejected / self.answered if self.answered else 0.0

    @property
    def usage(self) -> Usage:
        """What this run paid for; replies from the ledger add nothing."""
        return sum(self.usage_by_model.values(), Usage())

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys([*self.usage_by_model, *self.texts_by_model]))

    def add(self, outcome: Outcome[Any]) -> None:
        if outcome.status == "pending":
            self.pending += 1
            self.pending_cause = self.pending_cause or outcome.pending
            return
        if outcome.records:
            self.saved += 1
            self.records += len(outcome.records)
            self.partly_saved += bool(outcome.rejections)
        else:
            self.rejected += 1
            self.reasons[str(outcome.reason)] += 1
        for rejection in outcome.rejections:
            self.groups[rejection.reason, rejection.field] += 1
        self.corrected += outcome.corrected
        self.escalated += outcome.escalated
        self.fallback += outcome.fallback
        self.recorded += outcome.recorded
        if outcome.model:
            self.texts_by_model[outcome.model] += 1

    def as_json(self) -> dict[str, Any]:
        """The object that `cotejar extract --json` prints."""
        return {
            "texts": self.texts,
            "saved": self.saved,
            "rejected": self.rejected,
            "pending": self.pending,
            "records": self.records,
            "partly_saved": self.partly_saved,
            "reject_rate": self.reject_rate,
            "reasons": dict(self.reasons.most_common()),
            "rejects_by_field": [
                {"reason": str(reason), "field": name, "count": count}
                for (reason, name), count in self.groups.most_common()
            ],
            "advice": self.advice,
            "calibration": self.calibration and self.calibration.as_json(),
            "escalated": self.escalated,
            "fallback": self.fallback,
            "recorded": self.recorded,
            "corrected": self.corrected,
            "models": {
                name: {"texts": self.texts_by_model[name], **_spent(self.usage_by_model.get(name, Usage()))}
                for name in self.models
            },
            **_spent(self.usage),
            "seconds": self.seconds,
        }


def _spent(usage: Usage) -> dict[str, Any]:
    return {name: getattr(usage, name) for name in ("calls", "input_tokens", "output_tokens", "cost")}
