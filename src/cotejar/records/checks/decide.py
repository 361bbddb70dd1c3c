"""The one place where drafts become saved records or rejections."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.texts import Text
from cotejar.records.checks.catalogue.listed import choice_is_named, in_catalogue
from cotejar.records.checks.drafts import Draft
from cotejar.records.checks.fitting import NOT_ALLOWED, fits
from cotejar.records.checks.meaning.judging import misreadings, omissions
from cotejar.records.checks.rules import keeps_rules
from cotejar.records.checks.stated import legible, stated
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.records.outcomes import Outcome, ReadBy, Record, Rejection
from cotejar.records.task import Task
from cotejar.text.source import Source

Check = Callable[[Task, Draft], Iterable[Objection]]
JointCheck = Callable[[Task, Sequence[Draft]], Sequence[Iterable[Objection]]]
TextCheck = Callable[[Task, Sequence[Draft]], Iterable[Objection]]

# The first objection gives the reason, so the plainest faults come first.
CHECKS_OF_FORM: tuple[Check, ...] = (stated, fits)
# These see only drafts that fit the schema.
CHECKS: tuple[Check, ...] = (legible, keeps_rules, in_catalogue, choice_is_named)
# These see a text's drafts together, and give the objections to each.
JOINT_CHECKS: tuple[JointCheck, ...] = (misreadings,)
# These see all the drafts of a text under `many`. Each objection is a rejection of its own, beside what is saved.
TEXT_CHECKS: tuple[TextCheck, ...] = (omissions,)

NO_RECORD = Kind(
    "no_record", Reason.NO_RECORD, "the {reader} found no record in the text", "no se encontró ningún registro"
)
MAYBE_NO_RECORD = Kind(
    "maybe_no_record",
    Reason.UNCERTAIN,
    "confidence {confidence:.3f} is under {threshold:g} that the text holds no record",
    "la confianza en que no hay ningún registro, {confidence:.3f}, no llega a {threshold:g}",
)
UNSURE = Kind(
    "unsure",
    Reason.UNCERTAIN,
    "confidence {confidence:.3f} is under {threshold:g} for {record!r}",
    "la confianza, {confidence:.3f}, no llega a {threshold:g} en {record!r}",
)
UNSURE_TOO = Kind("unsure_too", Reason.UNCERTAIN, "confidence {confidence:.3f}", "la confianza es {confidence:.3f}")
NO_CONFIDENCE = Kind(
    "no_confidence",
    Reason.UNCERTAIN,
    "the model gave no token probabilities to hold against the threshold",
    "el modelo no dice su confianza, así que no se puede comparar con el umbral",
)


@dataclass(frozen=True)
class Reading:
    """What a reader made of one text. With no draft and no failure, it found no record there."""

    task: Task
    source: Source = field(repr=False)
    drafts: Sequence[Draft] = ()
    # Each is why the text, or a part of it, gave no draft.
    failures: Sequence[Objection] = ()
    # The confidence that a draft needs.
    threshold: float = 0.0
    # How sure the reader is that there is no record, where it found none.
    confidence: float | None = None
    # Under its threshold it takes back its answer, so that doubt is the reason whatever else is wrong.
    abstains: bool = False
    read_by: ReadBy = "model"
    model: str | None = None
    escalated: bool = False
    fallback: bool = False
    recorded: bool = False
    # A learnt reader found the text unlike those that it was taught from.
    unfamiliar: bool = False

    @cached_property
    def results(self) -> list[Record[Any] | Rejection]:
        return decide(self)

    def outcome(self, text: Text) -> Outcome[Any]:
        records = tuple(one for one in self.results if isinstance(one, Record))
        rejections = tuple(one for one in self.results if isinstance(one, Rejection))
        marks = self.model, self.escalated, self.fallback, self.recorded
        return Outcome(text, records, rejections, None, *marks, read_by=self.read_by, unfamiliar=self.unfamiliar)


def decide(reading: Reading) -> list[Record[Any] | Rejection]:
    task, drafts, failures = reading.task, reading.drafts, [*reading.failures]
    if task.many and drafts and not failures:
        failures += (objection for check in TEXT_CHECKS for objection in check(task, drafts))
    if not drafts and not failures:
        sure = {} if reading.confidence is None else {"confidence": reading.confidence}
        if sure and sure["confidence"] < reading.threshold:
            failures.append(MAYBE_NO_RECORD.at((), (), threshold=reading.threshold, **sure))
        else:
            failures.append(NO_RECORD.at((), (), reader=reading.read_by, **sure))
    results = [_result(reading, *judged) for judged in zip(drafts, objections_to(task, drafts), strict=True)]
    return [*results, *(Rejection.of([failure]) for failure in failures)]


def objections_to(task: Task, drafts: Sequence[Draft]) -> list[list[Objection]]:
    """For each draft, those of its reader, and then those of the checks to any other field."""
    whole = [draft for draft in drafts if not draft.is_partial]
    sound = [draft for draft in whole if not draft.problems]
    found = {draft: [one for check in CHECKS_OF_FORM for one in check(task, draft)] for draft in whole}
    for joint in JOINT_CHECKS if sound else ():
        for draft, objections in zip(sound, joint(task, sound), strict=True):
            found[draft] += objections
    for draft in sound:
        found[draft] += (one for check in CHECKS for one in check(task, draft))
    return [[*draft.objections, *_on_other_fields(draft, found.get(draft, ()))] for draft in drafts]


def _on_other_fields(draft: Draft, objections: Iterable[Objection]) -> Iterator[Objection]:
    settled = {objection.path for objection in draft.objections}
    return (objection for objection in objections if objection.path not in settled)


def record_of(task: Task, draft: Draft, objections: Sequence[Objection] = ()) -> Record[Any]:
    value, data = task.schema.build(draft.data), task.schema.dump(draft.data)
    return Record(value, data, draft.grounding.evidence(), draft.confidence, tuple(objections))


def _result(reading: Reading, draft: Draft, objections: list[Objection]) -> Record[Any] | Rejection:
    task, doubts = reading.task, [*_doubts(draft, reading.threshold)]
    objections = [*doubts, *objections] if reading.abstains else [*objections, *doubts]
    if not objections or (task.keep_doubtful and not draft.problems and not draft.is_partial):
        try:
            return record_of(task, draft, objections)
        except InputError as error:
            # A validator with a state of its own may fail on the value that it passed a moment ago.
            objections = [NOT_ALLOWED.at(keyword="validator", message=str(error))]
    return Rejection.of(objections, draft.data, many=task.many)


def _doubts(draft: Draft, threshold: float) -> Iterator[Objection]:
    confidence = draft.confidence
    if threshold and confidence is None:
        yield NO_CONFIDENCE.at()
    elif confidence is not None and confidence < threshold:
        doubted = [path for path, sure in draft.confidences.items() if path and sure < threshold]
        weakest, *others = sorted(doubted, key=draft.confidences.__getitem__) or [()]
        spans = draft.spans(weakest) if weakest else []
        yield UNSURE.at(weakest, spans, confidence=confidence, threshold=threshold, record=draft.data)
        yield from (UNSURE_TOO.at(path, draft.spans(path), confidence=draft.confidences[path]) for path in others)
