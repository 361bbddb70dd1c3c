"""The drafts in a model's replies to one text: the first, and each repair of it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from cotejar.core.model import Reply, Stop
from cotejar.records.checks.drafts import Draft, make_draft
from cotejar.records.checks.fitting import misfits
from cotejar.records.checks.grounding import Grounding, repeats
from cotejar.records.checks.stated import stated
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.records.readers.chat.laundering import changed_value, records_begun, swapped_number
from cotejar.records.readers.chat.replies import read_records
from cotejar.records.readers.form.confidences import confidences_on_form
from cotejar.records.task import Task
from cotejar.schemas.paths import Path
from cotejar.schemas.problems import Problem
from cotejar.text.source import Source

CUT = Kind(
    "cut",
    Reason.TRUNCATED,
    "the reply was cut and could not be finished",
    "la respuesta se cortó y no se pudo terminar",
    hint="; see --max-output-tokens",
)
ONLY_REASONING = Kind(
    "only_reasoning",
    Reason.TRUNCATED,
    "reasoning used up the output tokens before any answer",
    "el modelo gastó todo su límite en razonar, sin responder",
    hint="; see --max-output-tokens",
)
REFUSED = Kind("refused", Reason.REFUSED, "the model refused to answer", "el modelo se negó a responder")
FILTERED = Kind(
    "filtered",
    Reason.REFUSED,
    "the provider's content filter stopped the reply",
    "el filtro de contenido del proveedor paró la respuesta",
)
UNREADABLE = Kind("unreadable", Reason.INVALID, "{fault}", "la respuesta del modelo no se entiende")
SEVERAL = Kind(
    "several",
    Reason.INVALID,
    "the text holds {count} records",
    "el mensaje tiene {count} registros",
    hint="; pass --many to save them all",
    final=True,
)
SEVERAL_BEGUN = replace(SEVERAL, code="several_begun", final=False)
LEFT_OUT_BY_REPAIR = Kind(
    "left_out_by_repair",
    Reason.INVALID,
    "the repair left out {lost} of {count} records",
    "al corregir la forma, el modelo perdió {lost} de {count} registros",
)
RELATIVE_DATE = Kind(
    "relative_date",
    Reason.INVALID,
    "a relative date needs the day the text was written",
    "una fecha relativa necesita la fecha del mensaje",
    hint=": give --reference-date or --date-column",
)
_UNUSABLE = {Stop.LENGTH: CUT, Stop.REASONING: ONLY_REASONING, Stop.REFUSAL: REFUSED, Stop.FILTER: FILTERED}


class Judge:
    """Only a misshapen record is open to repair. What a reply got right or wrong otherwise stays as it was."""

    def __init__(self, task: Task, source: Source, restore: Callable[[Any], Any], *, partial: bool = False) -> None:
        """`partial` is for a chunk, whose records may be completed by the next one, so that limits can't apply yet."""
        self._task = task
        self._source = source
        self._restore = restore
        self._partial = partial
        self._drafts: list[Draft] | None = None
        self._failures: list[Objection] = []
        self._last_read = ""
        # Replies in which no record could be made out, and what was wrong with the last.
        self._unread: list[str] = []
        self._fault: str | None = None

    @property
    def complaints(self) -> list[str]:
        """What a repair should mend; nothing once the matter is settled."""
        faults = [self._fault] if self._fault else []
        if self._drafts is None:
            return faults
        label = "record {}, " if len(self._drafts) + len(self._failures) > 1 else ""
        problems = [
            label.format(number) + problem.message
            for number, draft in enumerate(self._drafts, 1)
            if _is_open(draft)
            for problem in draft.faults_of_form
        ]
        return [*faults, *problems] if problems else []

    @property
    def drafts(self) -> list[Draft]:
        """As things stand if no further repair comes."""
        return [self._unmended(draft) if _is_open(draft) else draft for draft in self._drafts or ()]

    @property
    def failures(self) -> list[Objection]:
        return [UNREADABLE.at(fault=self._fault or "")] if self._drafts is None else self._failures

    def hear(self, reply: Reply, *, on_form: bool = False) -> None:
        self._fault = None
        if unusable := _UNUSABLE.get(reply.stop):
            self._failures += [] if self._drafts else [unusable.at()]
            self._drafts = [_refused(one, [unusable.at()]) if _is_open(one) else one for one in self._drafts or ()]
            return
        reading = read_records(reply.text, self._task.schema.fields)
        if reading.fault and not reading.records:
            self._fault = reading.fault
            self._unread.append(self._restore(reply.text))
            return
        records = [*map(self._restore, reading.records)]
        sureness = confidences_on_form(records, reply) if on_form else [_confidences(reply)] * len(records)
        drafts = [*self._drafted(records, sureness)]
        if reading.fault:
            ambiguous = Problem((), "duplicate", reading.fault, mendable=True)
            drafts = [replace(draft, problems=[ambiguous, *draft.problems]) for draft in drafts]
        if len(drafts) > 1 and not self._task.many:
            self._drafts, self._failures = [], [SEVERAL.at(count=len(drafts))]
        elif self._drafts is None:
            self._first(drafts, reply)
        else:
            self._drafts = self._repaired(self._drafts, drafts)
        self._last_read = reply.text

    def _drafted(self, records: list[dict[str, Any]], sureness: list[dict[Path, float]]) -> Iterator[Draft]:
        """A record that comes twice counts twice only if the text says it twice: models fall into loops."""
        schema = self._task.schema
        mentions: dict[str, Iterator[Grounding]] = {}
        for record, confidences in zip(records, sureness, strict=True):
            draft = make_draft(record, schema, self._source, confidences)
            if (key := repr(draft.data)) not in mentions:
                mentions[key] = repeats(draft.data, schema, draft.grounding)
                yield draft
            elif again := next(mentions[key], None):
                yield replace(draft, grounding=again)

    def _first(self, drafts: list[Draft], reply: Reply) -> None:
        schema = self._task.schema
        swaps = ([swapped_number(unread, draft, schema) for unread in self._unread] for draft in drafts)
        self._drafts = [
            self._heard(draft, next(filter(None, found), None)) for draft, found in zip(drafts, swaps, strict=True)
        ]
        begun = max((records_begun(unread, schema.fields) for unread in self._unread), default=0)
        if drafts and begun > len(drafts) and begun > records_begun(reply.text, schema.fields):
            if self._task.many:
                self._failures = [LEFT_OUT_BY_REPAIR.at(lost=begun - len(drafts), count=begun)]
            else:
                self._drafts, self._failures = [], [SEVERAL_BEGUN.at(count=begun)]

    def _repaired(self, drafts: list[Draft], repairs: list[Draft]) -> list[Draft]:
        # A repair may hold every record again, or only the mended ones.
        in_step = len(repairs) == len(drafts) + len(self._failures)
        settled = {repr(draft.data) for draft in drafts if not _is_open(draft) and not draft.objections}
        unclaimed = dict.fromkeys(repair for repair in repairs if repr(repair.data) not in settled)
        return [
            self._successor(draft, repairs[index] if in_step else None, unclaimed) if _is_open(draft) else draft
            for index, draft in enumerate(drafts)
        ]

    def _successor(self, draft: Draft, in_its_place: Draft | None, unclaimed: dict[Draft, None]) -> Draft:
        refusal: list[Objection] = []
        for repair in chain([in_its_place] if in_its_place and in_its_place in unclaimed else [], unclaimed):
            change = changed_value(draft, repair, self._task.schema)
            if change is None:
                del unclaimed[repair]
                return self._heard(repair, unless=swapped_number(self._last_read, repair, self._task.schema))
            # Another record's values say nothing about this one.
            if repair is in_its_place:
                refusal = [*stated(self._task, repair)] or [change]
        return self._with_hint(draft, refusal) if refusal else self._unmended(draft)

    def _heard(self, draft: Draft, unless: Objection | None) -> Draft:
        """What no repair could honestly mend is refused now."""
        broken = [problem for problem in draft.problems if not problem.mendable and not self._partial]
        return _refused(draft, [*stated(self._task, draft)], [*misfits(draft, broken)], [unless] if unless else [])

    def _unmended(self, draft: Draft) -> Draft:
        return self._with_hint(draft, [*misfits(draft, draft.faults_of_form)])

    def _with_hint(self, draft: Draft, objections: list[Objection]) -> Draft:
        about_format = any(problem.keyword == "format" for problem in draft.problems)
        needs_day = about_format and self._source.needs_reference_date
        return _refused(draft, objections, [RELATIVE_DATE.at()] if needs_day else [])


def _refused(draft: Draft, *groups: list[Objection]) -> Draft:
    return replace(draft, objections=tuple(chain(*groups))) if any(groups) else draft


def _is_open(draft: Draft) -> bool:
    return not draft.objections and bool(draft.faults_of_form)


def _confidences(reply: Reply) -> dict[Path, float]:
    """A reply that was written is as sure as its least likely piece."""
    return {(): math.exp(min(0.0, *(logprob for _, logprob in reply.logprobs)))} if reply.logprobs else {}
