"""The checks, in their order, and the one place where drafts become saved records or rejections."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Literal, NamedTuple

from cotejar.checks.draft import DATE_HINT, Draft, legible, stated
from cotejar.checks.invoice import check_digits, misread
from cotejar.checks.meaning.choices import choice_is_named
from cotejar.checks.meaning.support import omissions
from cotejar.checks.rules import NOT_ALLOWED, in_catalogue, keeps_rules, misfits
from cotejar.errors import InputError
from cotejar.ledger.crashes import marked
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Outcome, ReadBy, Reason, Record, Rejection
from cotejar.task import Task
from cotejar.text.languages import CHECKED
from cotejar.text.source import Source

Check = Callable[[Task, Draft], Iterable[Objection]]
JointCheck = Callable[[Task, Sequence[Draft]], Sequence[Iterable[Objection]]]
TextCheck = Callable[[Task, Sequence[Draft]], Iterable[Objection]]

# The first objection gives the reason, so the plainest faults come first: `stated`, the schema, and then these.
# They see only drafts that fit the schema.
CHECKS: tuple[Check, ...] = (legible, check_digits, keeps_rules, in_catalogue, choice_is_named)
# These see a text's drafts together, and give the objections to each.
JOINT_CHECKS: tuple[JointCheck, ...] = (misread,)
# These see all the drafts of a text under `many`. Each objection is a rejection of its own, beside what is saved.
TEXT_CHECKS: tuple[TextCheck, ...] = (omissions,)

NO_RECORD = Kind("no_record", Reason.NO_RECORD, tr("the {reader} found no record in the text"))
MAYBE_NO_RECORD = Kind(
    "maybe_no_record",
    Reason.UNCERTAIN,
    tr("confidence {confidence:.3f} is under {threshold:g} that the text holds no record"),
)
UNSURE = Kind("unsure", Reason.UNCERTAIN, tr("confidence {confidence:.3f} is under {threshold:g} for {record!j}"))
UNSURE_TOO = Kind("unsure_too", Reason.UNCERTAIN, tr("confidence {confidence:.3f}"))
NO_CONFIDENCE = Kind(
    "no_confidence", Reason.UNCERTAIN, tr("the model gave no token probabilities to hold against the threshold")
)
RELATIVE_DATE = Kind(
    "relative_date", Reason.INVALID, tr("a relative date needs the day the text was written"), hint=DATE_HINT
)


@dataclass(slots=True)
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
    fallback: bool = False
    recorded: bool = False
    # A learnt reader found the text unlike those that it was taught from.
    unfamiliar: bool = False
    # In a draft that is doubted, the confidence that a field needs to stand by itself; 0 for the threshold.
    field_threshold: float = 0.0
    # Of a field with many choices, the likeliest.
    shortlists: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    # Of a model that is asked for only some fields, the `Remainder` that says which.
    rest: Any = field(default=None, repr=False)
    # A long text is read in chunks, and then these readings stand in place of its drafts until they are joined.
    chunks: Sequence["Reading"] = ()
    # Of a chunk, where it starts in the text.
    start: int | None = None
    # Whatever its reader needs to read again.
    notes: Any = field(default=None, repr=False)


class Checked(NamedTuple):
    reading: Reading
    # To each of its drafts.
    objections: list[list[Objection]]
    # To the text as a whole. Each is a rejection of its own, beside what is saved.
    failures: list[Objection]

    @property
    def drafts(self) -> Iterator[tuple[Draft, list[Objection]]]:
        return zip(self.reading.drafts, self.objections, strict=True)


@marked
def check(reading: Reading) -> Checked:
    """A chunk's records may be completed by the next chunk, so it is held only to its words and the schema's form."""
    task, is_chunk = reading.task, reading.start is not None
    sound = [draft for draft in reading.drafts if not (is_chunk or draft.is_partial or draft.problems)]
    found: dict[Draft, list[Objection]] = {draft: [] for draft in reading.drafts}
    for joint in JOINT_CHECKS if sound else ():
        for draft, objections in zip(sound, joint(task, sound), strict=True):
            found[draft] += objections
    for draft, one in product(sound, CHECKS):
        found[draft] += one(task, draft)
    objections_to_each = [_in_order(reading, draft, found[draft]) for draft in reading.drafts]
    return Checked(reading, objections_to_each, [*reading.failures] or ([] if is_chunk else _missed(reading)))


def _in_order(reading: Reading, draft: Draft, further: list[Objection]) -> list[Objection]:
    """The reader's own objections, the plain ones, and the rest. A field is not faulted again by a later group."""
    is_chunk = reading.start is not None
    objections = [*draft.objections]
    if not draft.is_partial:
        plain, faults = [*stated(reading.task, draft)], draft.faults_of_form
        if draft.problems:
            plain += misfits(draft, [problem for problem in draft.problems if not problem.mendable and not is_chunk])
            is_relative = any(one.keyword == "format" for one in faults) and draft.source.needs_reference_date
            further = [*misfits(draft, faults), *([RELATIVE_DATE.at()] if is_relative and not plain else []), *further]
        for group in filter(None, (plain, further)):
            faulted = {objection.path for objection in objections}
            objections += (objection for objection in group if objection.path not in faulted)
    doubts = [] if is_chunk else [*_doubts(draft, reading)]
    return [*doubts, *objections] if reading.abstains else [*objections, *doubts]


def _missed(reading: Reading) -> list[Objection]:
    task, drafts = reading.task, reading.drafts
    if drafts:
        return [objection for one in TEXT_CHECKS for objection in one(task, drafts)] if task.many else []
    sure = {} if reading.confidence is None else {"confidence": reading.confidence}
    if sure and sure["confidence"] < reading.threshold:
        return [MAYBE_NO_RECORD.at((), (), threshold=reading.threshold, **sure)]
    return [NO_RECORD.at((), (), reader=reading.read_by, **sure)]


@marked
def decide(checked: Checked, passed_on: Outcome[Any] | None = None) -> Outcome[Any]:
    """`passed_on` is what the reader before this one made of the text."""
    reading = checked.reading
    results = [_result(reading.task, draft, objections) for draft, objections in checked.drafts]
    results += (Rejection.of([failure]) for failure in checked.failures)
    language = reading.source.lexicon.codes[0]
    return Outcome(
        reading.source.origin,
        tuple(one for one in results if isinstance(one, Record)),
        tuple(one for one in results if isinstance(one, Rejection)),
        model=reading.model,
        # Only a stronger model is an escalation: behind a learnt reader, a model is the usual thing.
        escalated=bool(passed_on and passed_on.read_by == "model"),
        fallback=reading.fallback,
        recorded=reading.recorded,
        read_by=reading.read_by,
        unfamiliar=reading.unfamiliar or bool(passed_on and passed_on.unfamiliar),
        unchecked_language=None if language in CHECKED else language,
    )


def check_label(reading: Reading, trust: Literal["typed", "exact", "completed", "confirmed"]) -> Checked:
    """A person's answer. Its meaning is theirs to judge, and once they have confirmed it only the schema holds.

    One that was completed with a reader's values must keep the rules as a whole. An exact one is a file's own data.
    """
    task = reading.task
    further = {
        "typed": (stated, keeps_rules, in_catalogue),
        "exact": (keeps_rules, in_catalogue),
        "completed": (keeps_rules,),
        "confirmed": (),
    }[trust]
    found = [
        [*draft.objections]
        or [*misfits(draft, draft.problems)]
        or [objection for one in further for objection in one(task, draft)]
        for draft in reading.drafts
    ]
    return Checked(reading, found, [*reading.failures])


def _result(task: Task, draft: Draft, objections: list[Objection]) -> Record[Any] | Rejection:
    confidences: dict[str, float] = {}
    for path, sure in draft.confidences.items():
        if path:
            confidences[str(path[0])] = min(sure, confidences.get(str(path[0]), 1.0))
    if not objections or (task.keep_doubtful and not draft.problems and not draft.is_partial):
        try:
            value = task.schema.build(draft.data)
            data = task.schema.dump(draft.data, value)
            return Record(value, data, draft.grounding.evidence(), draft.confidence, tuple(objections), confidences)
        except InputError as error:
            # A validator with a state of its own may fail on the value that it passed a moment ago.
            objections = [NOT_ALLOWED.at(keyword="validator", message=str(error))]
    return replace(Rejection.of(objections, draft.data, many=task.many), confidences=confidences)


def _doubts(draft: Draft, reading: Reading) -> Iterator[Objection]:
    confidence, threshold = draft.confidence, reading.threshold
    if threshold and confidence is None:
        yield NO_CONFIDENCE.at()
    elif confidence is not None and confidence < threshold:
        ranked = sorted(filter(None, draft.confidences), key=draft.confidences.__getitem__)
        doubted = [path for path in ranked if draft.confidences[path] < (reading.field_threshold or threshold)]
        # Where small doubts only add up, the least sure field answers for them.
        weakest, *others = doubted or ranked[: bool(reading.field_threshold)] or [()]
        spans = draft.spans(weakest) if weakest else []
        yield UNSURE.at(weakest, spans, confidence=confidence, threshold=threshold, record=draft.data)
        yield from (UNSURE_TOO.at(path, draft.spans(path), confidence=draft.confidences[path]) for path in others)
