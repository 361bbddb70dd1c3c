"""What of a model's second answer may replace its first: only what mends the fault, and changes nothing else."""

import re
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import chain

from cotejar.checks.decide import Checked, Reading
from cotejar.checks.draft import Draft, stands_in
from cotejar.checks.rules import BROKEN_RULE, MISSING, rules_shown
from cotejar.messages import tr
from cotejar.model import Reply
from cotejar.outcome import KINDS, Kind, Objection, Reason
from cotejar.readers.model import SEVERAL, UNREADABLE, UNUSABLE
from cotejar.schema.schema import Leaf, Schema
from cotejar.schema.shapes import is_among
from cotejar.text.source import Source

# How alike a word and a choice must be for one to pass as a spelling of the other.
_SPELLING_RATIO = 0.75

SWAPPED_BY_REPAIR = Kind(
    "swapped_by_repair", Reason.INVALID, tr("the repair turned {before!j} into {value!j}; a repair may only mend form")
)
DROPPED_BY_REPAIR = Kind(
    "dropped_by_repair", Reason.INVALID, tr("the repair dropped {before!j}; a repair may only mend form")
)
PUT_BY_REPAIR = Kind(
    "put_by_repair",
    Reason.INVALID,
    tr("the repair put {value} where the reply had {before}; a repair may only mend form"),
)
SEVERAL_BEGUN = replace(SEVERAL, code="several_begun", final=False)
LEFT_OUT_BY_REPAIR = Kind("left_out_by_repair", Reason.INVALID, tr("the repair left out {lost} of {count} records"))


def broken_rules(checked: Checked) -> dict[int, list[Objection]]:
    """By the place of each draft that breaks any."""
    faults = ([one for one in objections if one.code == BROKEN_RULE.code] for objections in checked.objections)
    return {at: found for at, found in enumerate(faults) if found}


def with_rules_kept(before: Checked, again: Checked) -> list[Draft]:
    """A new record is taken only if it passes every check and shows the rule to hold: a null is no way out."""
    drafts, new = [*before.reading.drafts], again.reading.drafts
    for at, found in broken_rules(before).items() if len(new) == len(drafts) else ():
        is_new = all(new[at].data != other.data for other in drafts)
        mends = {one.params["rule"] for one in found} <= rules_shown(before.reading.task, new[at])
        if is_new and mends and not again.objections[at]:
            drafts[at] = new[at]
    return drafts


@dataclass(slots=True)
class Repairs:
    """The repairs of one reading. Only a record that is misshapen, and nothing worse, is open to one."""

    schema: Schema
    most: int
    # The replies that were sent back, with their personal data restored.
    earlier: list[str] = field(default_factory=list)
    # Why the last repair could not be read, where the drafts are those of an earlier reply.
    _fault: str | None = None
    # Misshapen drafts that a repair has left out.
    _given_up: set[Draft] = field(default_factory=set)

    def complaints(self, checked: Checked) -> list[str]:
        """What a repair should mend; nothing once the matter is settled."""
        reading = checked.reading
        if len(self.earlier) >= self.most:
            return []
        if fault := _fault(reading):
            return [fault]
        label = "record {}, " if len(reading.drafts) + len(reading.failures) > 1 else ""
        problems = [
            label.format(number) + problem.message
            for number, (draft, objections) in enumerate(checked.drafts, 1)
            if draft.problems and draft not in self._given_up and not _is_refused(reading, draft, objections)
            for problem in draft.faults_of_form
        ]
        return [self._fault, *problems] if self._fault and problems else problems

    def applied(self, before: Checked, repair: Checked, reply: Reply) -> Reading:
        """The reading with what `reply`, which gave `repair`, has mended."""
        old, new = before.reading, repair.reading
        if not old.drafts:
            return self._first_read(repair, reply.text)
        self._fault = _fault(new)
        if self._fault:
            return old
        unrefused = [draft for draft, objections in before.drafts if not _is_refused(old, draft, objections)]
        opened = {draft for draft in unrefused if draft.faults_of_form} - self._given_up
        if unusable := UNUSABLE.get(reply.stop):
            drafts = [replace(one, objections=(unusable.at(),)) if one in opened else one for one in old.drafts]
            return replace(old, drafts=drafts)
        if new.failures:
            return new
        self._given_up |= opened
        # A repair may hold every record again, or only the mended ones.
        in_step = len(new.drafts) == len(old.drafts) + len(old.failures)
        right = {repr(draft.data) for draft in unrefused if not draft.faults_of_form}
        unclaimed = {draft: objections for draft, objections in repair.drafts if repr(draft.data) not in right}
        drafts = [
            self._successor(draft, new.drafts[at] if in_step else None, unclaimed) if draft in opened else draft
            for at, draft in enumerate(old.drafts)
        ]
        return replace(old, drafts=drafts)

    def _first_read(self, checked: Checked, reply: str) -> Reading:
        """The first reply that could be read, held against those that could not."""
        reading, drafts = checked.reading, [self._unless_swapped(*pair) for pair in checked.drafts]
        begun = max(map(self._records_begun, self.earlier))
        if not drafts or begun <= max(len(drafts), self._records_begun(reply)):
            return replace(reading, drafts=drafts)
        if not reading.task.many:
            return replace(reading, drafts=[], failures=[SEVERAL_BEGUN.at(count=begun)])
        return replace(reading, drafts=drafts, failures=[LEFT_OUT_BY_REPAIR.at(lost=begun - len(drafts), count=begun)])

    def _records_begun(self, reply: str) -> int:
        """How many records a reply set out to give, also when it is not JSON."""
        counts = (len(re.findall(rf"""(?<!\w){re.escape(name)}["']?\s*:""", reply)) for name in self.schema.fields)
        return min(filter(None, counts), default=0)

    def _successor(self, draft: Draft, in_its_place: Draft | None, unclaimed: dict[Draft, list[Objection]]) -> Draft:
        refusal: list[Objection] = []
        for repair in chain([in_its_place] if in_its_place and in_its_place in unclaimed else [], unclaimed):
            if (change := _changed_value(draft, repair, self.schema)) is None:
                return self._unless_swapped(repair, unclaimed.pop(repair))
            # Another record's values say nothing about this one.
            if repair is in_its_place:
                refusal = _invented(unclaimed[repair]) or [change]
        return replace(draft, objections=tuple(refusal)) if refusal else draft

    def _unless_swapped(self, draft: Draft, objections: list[Objection]) -> Draft:
        """Refused, if it swapped a number of an earlier reply. A plainer fault still gives the reason."""
        for reply in self.earlier:
            if swap := _swapped_number(reply, draft, self.schema):
                broken = (one for one in objections if one.code == MISSING.code or KINDS[one.code].final)
                return replace(draft, objections=(*_invented(objections), *broken, swap))
        return draft


def _fault(reading: Reading) -> str | None:
    """Why no record could be made out in the reply, if so."""
    return next((one.params["fault"] for one in reading.failures if one.code == UNREADABLE.code), None)


def _invented(objections: list[Objection]) -> list[Objection]:
    return [one for one in objections if KINDS[one.code].reason is Reason.NOT_IN_SOURCE]


def _is_refused(reading: Reading, draft: Draft, objections: list[Objection]) -> bool:
    """For something that no repair could honestly mend."""
    breaks_limit = reading.start is None and not all(problem.mendable for problem in draft.problems)
    return bool(draft.objections or breaks_limit or _invented(objections))


def _changed_value(before: Draft, after: Draft, schema: Schema) -> Objection | None:
    """The first value of `before` that its repair swapped or dropped."""
    now = {leaf.path: leaf for leaf in schema.leaves(after.data)}
    for old in schema.leaves(before.data):
        # A value may move within its field, as when "a" becomes ["a"].
        heirs = [now[old.path]] if old.path in now else [leaf for leaf in now.values() if leaf.path[0] == old.path[0]]
        if old.field.derived or any(_says_the_same(old, new, before, after) for new in heirs):
            continue
        if before.is_misshapen(old.path) and _may_go(old, schema, before.grounding.source, dropped=not heirs):
            continue
        if heirs:
            return SWAPPED_BY_REPAIR.at(old.path, before.spans(old.path), before=old.value, value=heirs[0].value)
        return DROPPED_BY_REPAIR.at(old.path, before.spans(old.path), before=old.value)
    return None


def _swapped_number(reply: str, after: Draft, schema: Schema) -> Objection | None:
    """For what no field could be compared in: a number of the text left the reply, and another came in."""
    source = after.grounding.source
    # Without JSON's punctuation, "[12,3]" is not read as one number.
    said = Source(reply + "\n" + re.sub(r'[,{}\[\]"]', " ; ", reply))
    written = Source(" ; ".join(str(leaf.value) for leaf in schema.leaves(after.data)))
    numbers = {number.value for number in said.numbers}
    lost = [value for value in numbers if source.find_number(value) and not written.find_number(value)]
    for leaf in schema.leaves(after.data):
        is_number = type(leaf.value) in (int, float)
        if lost and is_number and leaf.path in after.grounding.found and not stands_in(said, leaf.value):
            return PUT_BY_REPAIR.at(leaf.path, after.spans(leaf.path), before=str(min(lost)), value=leaf.value)
    return None


def _says_the_same(old: Leaf, new: Leaf, before: Draft, after: Draft) -> bool:
    if is_among(old.value, [new.value]):
        return True
    source = before.grounding.source
    if isinstance(new.value, bool):
        # "sí" or 1 may become a flag, but neither true nor "true" may become false.
        spelled = str(old.value).casefold()
        return spelled == str(new.value).casefold() or spelled not in ("true", "false")
    said = Source(str(old.value), source.reference_date)
    if stands_in(said, new.value):
        return True
    if not isinstance(new.value, str):
        return False
    if new.field.choices is not None:
        alike = SequenceMatcher(None, str(old.value).casefold(), new.value.casefold()).ratio() >= _SPELLING_RATIO
        return alike and before.is_misshapen(old.path)
    # A longer or shorter stretch of the same words, or the same date in another spelling.
    was, now = before.grounding.found.get(old.path), after.grounding.found.get(new.path)
    return bool(was and now and was.start < now.end and now.start < was.end)


def _may_go(old: Leaf, schema: Schema, source: Source, *, dropped: bool) -> bool:
    """Whether a misshapen value said nothing that its field could have held."""
    kinds = schema.field_at(old.path).kinds
    is_stated = stands_in(source, old.value)
    numbers = Source(str(old.value)).numbers
    if "boolean" in kinds and str(old.value).casefold() in ("true", "false"):
        return False
    if not dropped:
        return not is_stated and not any(source.find_number(found.value) for found in numbers)
    # "varias" is no quantity, so null is the truth; "N/A" is null by another name.
    return not numbers and (not is_stated or (bool(kinds) and kinds <= {"integer", "number"}))
