"""The verdict on a model's replies to one text: the first, and each repair of it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cotejar.core.model import Reply, Stop
from cotejar.records.checks.claims import Claim, about, examine, invalid, ungrounded
from cotejar.records.checks.grounding import ground
from cotejar.records.outcomes import Reason, Rejection
from cotejar.records.readers.chat.laundering import changed_value, records_begun, swapped_number
from cotejar.records.readers.chat.replies import read_records
from cotejar.records.task import Task
from cotejar.schemas.problems import Problem
from cotejar.text.source import Source

Verdict = Claim | Rejection

NO_RECORD = Rejection(Reason.NO_RECORD, "the model found no record in the text")

_UNUSABLE = {
    Stop.LENGTH: Rejection(Reason.TRUNCATED, "the reply was cut and could not be finished; see --max-output-tokens"),
    Stop.REASONING: Rejection(Reason.TRUNCATED, "reasoning used up --max-output-tokens before any answer"),
    Stop.REFUSAL: Rejection(Reason.REFUSED, "the model refused to answer"),
    Stop.FILTER: Rejection(Reason.REFUSED, "the provider's content filter stopped the reply"),
}


def several(count: int) -> Rejection:
    return Rejection(Reason.INVALID, f"the text holds {count} records; pass --many to save them all", final=True)


class Judge:
    """Only a misshapen record is open to repair. What a reply got right or wrong otherwise stays as it was."""

    def __init__(self, task: Task, source: Source, restore: Callable[[Any], Any], *, partial: bool = False) -> None:
        """`partial` is for a chunk, whose records may be completed by the next one, so that rules can't apply yet."""
        self._task = task
        self._source = source
        self._restore = restore
        self._partial = partial
        self._verdicts: list[Verdict] | None = None
        # Replies in which no record could be made out, and what was wrong with the last.
        self._unread: list[str] = []
        self._fault: str | None = None

    @property
    def complaints(self) -> list[str]:
        """What a repair should mend; nothing once the matter is settled."""
        faults = [self._fault] if self._fault else []
        if self._verdicts is None:
            return faults
        open_claims = [(number, one) for number, one in enumerate(self._verdicts, 1) if _is_open(one)]
        label = "record {}, " if len(self._verdicts) > 1 else ""
        problems = [
            label.format(number) + problem.message
            for number, claim in open_claims
            if isinstance(claim, Claim)
            for problem in claim.faults_of_form
        ]
        return [*faults, *problems] if problems else []

    @property
    def verdicts(self) -> list[Verdict]:
        """As things stand if no further repair comes. An empty list means that the text holds no record."""
        if self._verdicts is None:
            return [Rejection(Reason.INVALID, self._fault or "")]
        return [self._unmended(one) if isinstance(one, Claim) and _is_open(one) else one for one in self._verdicts]

    def hear(self, reply: Reply) -> None:
        self._fault = None
        if unusable := _UNUSABLE.get(reply.stop):
            self._verdicts = [unusable if _is_open(one) else one for one in self._verdicts or ()] or [unusable]
            return
        reading = read_records(reply.text, self._task.schema.fields)
        if reading.fault and not reading.records:
            self._fault = reading.fault
            self._unread.append(self._restore(reply.text))
            return
        claims = [examine(self._restore(record), self._task.schema, self._source, reply) for record in reading.records]
        if reading.fault:
            ambiguous = Problem((), "duplicate", reading.fault, mendable=True)
            claims = [replace(claim, problems=[ambiguous, *claim.problems]) for claim in claims]
        claims = self._without_repeats(claims)
        if len(claims) > 1 and not self._task.many:
            self._verdicts = [several(len(claims))]
        elif self._verdicts is None:
            self._verdicts = self._first(claims, reply)
        else:
            self._verdicts = self._repaired(self._verdicts, claims)

    def _first(self, claims: list[Claim], reply: Reply) -> list[Verdict]:
        schema = self._task.schema
        swaps = ([swapped_number(unread, claim, schema) for unread in self._unread] for claim in claims)
        verdicts = [
            self._decide(claim, next(filter(None, found), None)) for claim, found in zip(claims, swaps, strict=True)
        ]
        begun = max((records_begun(unread, schema.fields) for unread in self._unread), default=0)
        if claims and begun > max(len(claims), records_begun(reply.text, schema.fields)):
            if not self._task.many:
                return [replace(several(begun), final=False)]
            verdicts.append(Rejection(Reason.INVALID, f"the repair left out {begun - len(claims)} of {begun} records"))
        return verdicts

    def _repaired(self, verdicts: list[Verdict], repairs: list[Claim]) -> list[Verdict]:
        # A repair may hold every record again, or only the mended ones.
        in_step = len(repairs) == len(verdicts)
        settled = [one.data for one in verdicts if isinstance(one, Claim) and not _is_open(one)]
        unclaimed = [claim for claim in repairs if claim.data not in settled]
        return [
            self._successor(one, [repairs[index]] if in_step else [], unclaimed)
            if isinstance(one, Claim) and _is_open(one)
            else one
            for index, one in enumerate(verdicts)
        ]

    def _successor(self, claim: Claim, in_its_place: list[Claim], unclaimed: list[Claim]) -> Verdict:
        refusal = None
        for repair in [*(one for one in in_its_place if one in unclaimed), *unclaimed]:
            change = changed_value(claim, repair, self._task.schema)
            if change is None:
                unclaimed.remove(repair)
                return self._decide(repair, unless=swapped_number(claim.reply.text, repair, self._task.schema))
            # Another record's values say nothing about this one.
            if repair in in_its_place:
                refusal = ungrounded(repair) or change
        return self._with_hint(claim, refusal) if refusal else self._unmended(claim)

    def _decide(self, claim: Claim, unless: Rejection | None = None) -> Verdict:
        broken = [problem for problem in claim.problems if not problem.mendable and not self._partial]
        rejection = ungrounded(claim) or (invalid(broken) if broken else unless)
        return self._about(claim, rejection) if rejection else claim

    def _about(self, claim: Claim, rejection: Rejection) -> Rejection:
        return about(claim.data, rejection) if self._task.many else rejection

    def _unmended(self, claim: Claim) -> Rejection:
        return self._with_hint(claim, invalid(claim.faults_of_form))

    def _with_hint(self, claim: Claim, rejection: Rejection) -> Rejection:
        return self._about(claim, replace(rejection, detail=rejection.detail + self._date_hint(claim)))

    def _date_hint(self, claim: Claim) -> str:
        about_format = any(problem.keyword == "format" for problem in claim.problems)
        if about_format and self._source.needs_reference_date:
            return "; a relative date needs --reference-date or --date-column"
        return ""

    def _without_repeats(self, claims: list[Claim]) -> list[Claim]:
        """A record that comes twice counts twice only if the text says it twice: models fall into loops."""
        kept: list[Claim] = []
        # By a record's repr: the text without the words that it has used, or None once they have run out.
        unused: dict[str, tuple[str, Claim] | None] = {}
        for claim in claims:
            key = repr(claim.data)
            if key not in unused:
                unused[key] = self._source.text, claim
                kept.append(claim)
            elif last := unused[key]:
                text = _blanked(*last)
                again = ground(claim.data, self._task.schema, Source(text, self._source.reference_date)).found
                repeat = replace(claim, grounding=replace(claim.grounding, found=claim.grounding.found | again))
                unused[key] = (text, repeat) if again else None
                kept += [repeat] if again else []
        return kept


def _is_open(verdict: Verdict) -> bool:
    return isinstance(verdict, Claim) and bool(verdict.faults_of_form)


def _blanked(text: str, claim: Claim) -> str:
    for match in claim.grounding.found.values():
        text = text[: match.start] + "|" * (match.end - match.start) + text[match.end :]
    return text
