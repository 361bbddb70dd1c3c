"""The counts of a run, and what to change when many of its texts are rejected."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from cotejar.evaluation.calibration import Calibration, at_most
from cotejar.messages import Phrase, joined, tr, trn
from cotejar.model import Usage
from cotejar.outcome import Outcome, Reason
from cotejar.schema.coercion import named_fields
from cotejar.schema.schema import Field, Schema

# The share of the reader's records that is expected to differ from the model's.
AIM = 0.04

# Agreement has fallen when the last checks would be this unlikely at twice the aim.
_UNLIKELY = 0.05
_REMEMBERED = 60

# A pile has drifted when this share of it, and more than the odd text, is unfamiliar.
_DRIFTED, _LEAST_DRIFTED = 0.2, 3

HIGH_REJECT_RATE = 0.2
# Fewer rejects than this, or a smaller share of all rejects, is no pattern.
_LEAST_REJECTS = 3
_LEAST_SHARE = 0.15
_MOST_HINTS = 3

_BY_REASON = {
    Reason.NO_RECORD: tr(
        "That is right for texts about something else. If they do hold records, check the text "
        "column with `cotejar preview`, and say in --instructions what counts as a record."
    ),
    Reason.INVALID: tr(
        "The replies don't fit the schema; the rejects' details say how. If a text holds several "
        "records, add --many; otherwise describe the fields, or pass those texts to a stronger "
        "model with --escalate."
    ),
    Reason.NOT_IN_SOURCE: tr(
        "The model gives values that the texts don't hold. Ask in --instructions for exact copies."
    ),
    Reason.UNCERTAIN: tr(
        "The reader was in doubt; the rejects' details say about what. If a text holds several "
        "records, add --many; otherwise pass those texts to a stronger model with --escalate."
    ),
    Reason.TRUNCATED: tr("The replies were cut short. Raise --max-output-tokens, or ask for fewer or shorter fields."),
    Reason.REFUSED: tr("The model or a filter declined. Explain the job in --instructions, or change --model."),
    Reason.TOO_LONG: tr(
        "The prompt doesn't fit. Use fewer --examples, shorter texts or a model with a longer context."
    ),
    Reason.CONTRADICTED: tr(
        "The texts deny or replace those values, or give them to something else. Show such texts in "
        "--examples, or pass them to a stronger model with --escalate."
    ),
    Reason.INCOMPLETE: tr("The texts hold more than was read. Say in --instructions what counts, or use --escalate."),
    Reason.BROKEN_RULE: tr("The details name the values. If the texts themselves are right, check the rule."),
    Reason.NOT_IN_CATALOGUE: tr("The details name the nearest rows. Add the missing ones, or a column of other names."),
    Reason.DUPLICATE: tr(
        "They may be texts that are saved already. An --id-column or a --date-column tells them apart."
    ),
    Reason.UNREADABLE: tr("The files can't be read; the rejects' details say why."),
    Reason.EMPTY: tr("The texts are blank. Check with `cotejar preview` that --text-column names the messages."),
}
_HELPED_BY_EXAMPLES = {Reason.NO_RECORD, Reason.INVALID, Reason.NOT_IN_SOURCE, Reason.UNCERTAIN}
_ADD_EXAMPLES = tr("Add a few --examples of these texts with their records, and one with none.").on_page(
    tr("Add a few examples of these texts with their records, and one with none.")
)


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
class ReaderAgreement:
    """How often a reader agrees with the model that taught it. That says nothing of whether either is right."""

    # Texts that the reader had settled and that the model read too.
    checked: int = 0
    agreed: int = 0
    # Texts that the reader had settled, but that went to the model because agreement fell.
    handed_back: int = 0
    times_taught: int = 0
    labels: int = 0
    saved_as: str | None = None
    _recent: deque[bool] = field(default_factory=lambda: deque(maxlen=_REMEMBERED), repr=False)

    def note_reader(self, labels: int) -> None:
        self.times_taught += 1
        self.labels = labels
        self._recent.clear()

    def note(self, agreements: list[bool]) -> None:
        self.checked += len(agreements)
        self.agreed += sum(agreements)
        self._recent += agreements

    def has_fallen(self, latest: list[bool]) -> bool:
        """In the latest checks by themselves, which is how a sudden change shows, or in the recent ones together."""
        return any(at_most(sum(some), len(some), 1 - 2 * AIM) < _UNLIKELY for some in (latest, self._recent))

    @property
    def message(self) -> Phrase:
        if not self.checked:
            return tr("No reader took over from the model: the texts were too few, or too hard to learn from.")
        agreed = tr(
            "The reader agreed with the model on {agreed:,} of {checked:,} sampled texts. That is "
            "agreement, not truth: it learns the model's mistakes too."
        ).format(agreed=self.agreed, checked=self.checked)
        fell = tr(" Agreement fell, so {handed_back:,} texts went back to the model.", handed_back=self.handed_back)
        return agreed + fell if self.handed_back else agreed

    def as_json(self) -> dict[str, Any]:
        told = {name: value for name, value in asdict(self).items() if not name.startswith("_")}
        return told | {"agreement": self.agreed / self.checked if self.checked else None, "message": self.message}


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
    learning: ReaderAgreement | None = None
    # Texts in a language whose denials and corrections are not known, by its code.
    unchecked_languages: Counter[str] = field(default_factory=Counter)

    @property
    def meaning_unchecked(self) -> int:
        return self.unchecked_languages.total()

    @property
    def unchecked_note(self) -> Phrase | None:
        if not self.unchecked_languages:
            return None
        return trn(
            "The meaning of {n:,} text was not checked, because of its language ({codes}). "
            "A denial or a correction in it would be missed.",
            "The meaning of {n:,} texts was not checked, because of their language ({codes}). "
            "A denial or a correction in them would be missed.",
            self.meaning_unchecked,
            codes=", ".join(sorted(self.unchecked_languages)),
        )

    @property
    def drift(self) -> Phrase | None:
        if self.unfamiliar < max(min(_LEAST_DRIFTED, self.answered), _DRIFTED * self.answered, 1):
            return None
        return tr(
            "The pile has drifted: {unfamiliar:,} of {texts:,} texts are unlike those that the reader "
            "was taught from, so it abstained on them. Label some of them and teach it again."
        ).format(unfamiliar=self.unfamiliar, texts=self.answered)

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
        if outcome.unchecked_language:
            self.unchecked_languages[outcome.unchecked_language] += 1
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
        plain = ("advice", "escalated", "fallback", "recorded", "corrected", "unfamiliar", "drift", "doubtful")
        return {
            **Counts.as_json(self),
            "rejects_by_field": [
                {"reason": str(reason), "field": name, "count": count}
                for (reason, name), count in self.groups.most_common()
            ],
            **{name: getattr(self, name) for name in (*plain, "meaning_unchecked", "unchecked_note", "seconds")},
            "read_by": dict(self.read_by),
            "calibration": self.calibration and self.calibration.as_json(),
            "learning": self.learning and self.learning.as_json(),
            "models": {
                name: {"texts": self.texts_by_model[name], **asdict(self.usage_by_model.get(name, Usage()))}
                for name in self.models
            },
            **asdict(self.usage),
        }


def advise(
    groups: Mapping[tuple[Reason, str | None], int], answered: int, schema: Schema, *, has_examples: bool = True
) -> list[str]:
    """Hints for the commonest rejects, counted by reason and field among `answered` texts; none at a low rate."""
    rejects = sum(groups.values())
    if rejects < HIGH_REJECT_RATE * answered:
        return []
    least = max(_LEAST_REJECTS, _LEAST_SHARE * rejects)
    by_reason: Counter[tuple[Reason, str | None]] = Counter()
    for (reason, _), count in groups.items():
        by_reason[reason, None] += count
    counted = Counter(groups) if max(groups.values(), default=0) >= least else by_reason
    common = [group for group, count in counted.most_common() if count >= least]
    hints: list[str] = []
    for reason, name in common[:_MOST_HINTS]:
        field = dict(named_fields(schema)).get(name) if name and reason in _HELPED_BY_EXAMPLES else None
        hint = joined(" ", [*(_hints(reason, field) if field else ())] or [_BY_REASON[reason]])
        heading = tr("{count} {reason} in {field}: ") if name else tr("{count} {reason}: ")
        plain = tr("{count} rejects in {field}: ") if name else tr("{count} rejects: ")
        hints.append(heading.on_page(plain).format(count=counted[reason, name], reason=reason, field=name) + hint)
    if not has_examples and any(reason in _HELPED_BY_EXAMPLES for reason, _ in common):
        hints.append(_ADD_EXAMPLES)
    return hints


def _hints(reason: Reason, field: Field) -> Iterator[Phrase]:
    if reason is Reason.NOT_IN_SOURCE:
        yield _not_in_source(field)
    elif reason is Reason.INVALID and field.choices:
        yield tr("If the texts name something that its choices lack, add that choice.")
    elif reason is Reason.INVALID:
        yield tr("If the values in the rejects' details are acceptable, loosen its range, pattern or validator.")
    elif reason is Reason.UNCERTAIN:
        hint = tr("Show it in more --examples, or pass those texts to a stronger model with --escalate.")
        yield hint.on_page(tr("Correct some of them, so that it learns."))
    if field.required and not field.nullable and reason is not Reason.UNCERTAIN:
        hint = tr('If texts often leave it out, make it optional ("?" in --fields, or allow null).')
        yield hint.on_page(tr("If texts often leave it out, make it optional."))
    if not field.description:
        yield tr("A description of the field tells the model what belongs in it.")


def _not_in_source(field: Field) -> Phrase:
    if field.format in ("date", "date-time"):
        hint = tr('Dates such as "mañana" count from --reference-date or --date-column: check that day.')
        return hint.on_page(tr('Dates such as "mañana" count from the date of the text: check that day.'))
    if field.choices or field.kinds == {"boolean"}:
        return tr(
            "Name its values as the texts do. If it is a judgement that no words state, "
            'mark it "x-derived": true ("derived" in --fields), which leaves it unchecked.'
        )
    if field.kinds <= {"integer", "number"}:
        return tr(
            "If it is a total, use --compute. If it is a count or a conversion that the texts don't state, "
            'mark it "x-derived": true ("derived" in --fields), which leaves it unchecked.'
        ).on_page(tr("If it is a total that the texts don't give, make it a computed field."))
    return tr(
        "Ask in --instructions for the text's own words. If it is a summary or a translation, "
        'mark it "x-derived": true ("derived" in --fields), which leaves it unchecked.'
    ).on_page(tr("Ask in the instructions for the text's own words."))
