"""The counts of a run."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from cotejar.core.model import Usage
from cotejar.core.phrases import Phrase
from cotejar.records.measure.agreement import Agreement
from cotejar.records.measure.calibration import Calibration
from cotejar.records.outcomes import Outcome, Reason

# A pile has drifted when this share of it, and more than the odd text, is unfamiliar.
_DRIFTED, _LEAST_DRIFTED = 0.2, 3


@dataclass(slots=True)
class Counts:
    """`saved`, `rejected` and `pending` count texts, and add up to `texts`."""

    saved: int = 0
    rejected: int = 0
    pending: int = 0
    records: int = 0
    # Saved texts of which some other record was rejected.
    partly_saved: int = 0
    # Rejected texts, by their first reason.
    reasons: Counter[str] = field(default_factory=Counter)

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
    def no_record(self) -> int:
        """Rejected texts that are blank or about something else, which is no failure."""
        return self.reasons[Reason.NO_RECORD] + self.reasons[Reason.EMPTY]

    @property
    def failed(self) -> int:
        return self.rejected - self.no_record

    @property
    def failure_rate(self) -> float:
        """Among the answered texts that seem to hold a record."""
        return self.failed / max(self.saved + self.failed, 1)

    def count(self, status: str, reason: str | None, records: int, texts: int = 1) -> None:
        self.records += records
        if status == "pending":
            self.pending += texts
        elif status == "saved":
            self.saved += texts
            self.partly_saved += texts * bool(reason)
        else:
            self.rejected += texts
            self.reasons[str(reason)] += texts

    def as_json(self) -> dict[str, Any]:
        numbers = ("texts", "saved", "rejected", "pending", "records", "partly_saved", "reject_rate")
        told = {name: getattr(self, name) for name in (*numbers, "no_record", "failed", "failure_rate")}
        return told | {"reasons": dict(self.reasons.most_common())}


@dataclass(slots=True)
class Summary(Counts):
    """What a run made of its texts, and what that took."""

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
    # Texts settled by a learnt reader, and by a language model.
    read_by: Counter[str] = field(default_factory=lambda: Counter(reader=0, model=0))
    # Texts that a learnt reader found unlike those that it was taught from.
    unfamiliar: int = 0
    # Records that were kept in spite of objections.
    doubtful: int = 0
    learning: Agreement | None = None

    @property
    def drift(self) -> Phrase | None:
        return drift_warning(self.unfamiliar, self.answered)

    @property
    def usage(self) -> Usage:
        """What this run paid for; replies from the ledger add nothing."""
        return sum(self.usage_by_model.values(), Usage())

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys([*self.usage_by_model, *self.texts_by_model]))

    def add(self, outcome: Outcome[Any]) -> None:
        self.count(outcome.status, outcome.reason, len(outcome.records))
        if outcome.status == "pending":
            self.pending_cause = self.pending_cause or outcome.pending
            return
        for rejection in outcome.rejections:
            self.groups[rejection.reason, rejection.field] += 1
        self.unfamiliar += outcome.unfamiliar
        self.doubtful += sum(bool(record.objections) for record in outcome.records)
        self.corrected += outcome.corrected
        self.escalated += outcome.escalated
        self.fallback += outcome.fallback
        self.recorded += outcome.recorded
        if outcome.read_by:
            self.read_by[outcome.read_by] += 1
        if outcome.model:
            self.texts_by_model[outcome.model] += 1

    def as_json(self) -> dict[str, Any]:
        """The object that `cotejar extract --json` prints."""
        return {
            **Counts.as_json(self),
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
            "read_by": dict(self.read_by),
            "unfamiliar": self.unfamiliar,
            "drift": self.drift,
            "doubtful": self.doubtful,
            "learning": self.learning and self.learning.as_json(),
            "models": {
                name: {"texts": self.texts_by_model[name], **_spent(self.usage_by_model.get(name, Usage()))}
                for name in self.models
            },
            **_spent(self.usage),
            "seconds": self.seconds,
        }


def drift_warning(unfamiliar: int, texts: int) -> Phrase | None:
    if unfamiliar < max(min(_LEAST_DRIFTED, texts), _DRIFTED * texts, 1):
        return None
    return Phrase(
        f"The pile has drifted: {unfamiliar:,} of {texts:,} texts are unlike those that the reader was taught from, "
        "so it abstained on them. Label some of them and teach it again.",
        f"Los mensajes han cambiado: {unfamiliar} de {texts} no se parecen a los que aprendió el lector, así que no "
        "los ha dado por buenos. Etiqueta algunos y vuelve a enseñarle.",
    )


def _spent(usage: Usage) -> dict[str, Any]:
    return {name: getattr(usage, name) for name in ("calls", "input_tokens", "output_tokens", "cost")}
