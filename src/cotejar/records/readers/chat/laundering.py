"""Tells a repair that mended a reply's form from one that passed by changing what the reply said."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

from cotejar.records.checks.drafts import Draft, stands_in
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.schemas.schema import Leaf, Schema
from cotejar.schemas.shapes import is_among
from cotejar.text.source import Source

# How alike a word and a choice must be for one to pass as a spelling of the other.
_SPELLING_RATIO = 0.75


def _kind(code: str, en: str, es: str) -> Kind:
    en, es = f"the repair {en}; a repair may only mend form", f"al corregir la forma, el modelo {es}"
    return Kind(code, Reason.INVALID, en, es)


SWAPPED_BY_REPAIR = _kind("swapped_by_repair", "turned {before!r} into {value!r}", "cambió {before!r} por {value!r}")
DROPPED_BY_REPAIR = _kind("dropped_by_repair", "dropped {before!r}", "quitó {before!r}")
PUT_BY_REPAIR = _kind("put_by_repair", "put {value} where the reply had {before}", "puso {value} en vez de {before}")


def changed_value(before: Draft, after: Draft, schema: Schema) -> Objection | None:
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


def swapped_number(unread: str, after: Draft, schema: Schema) -> Objection | None:
    """For what no field could be compared in: a number of the text left the reply, and another came in."""
    source = after.grounding.source
    # Without JSON's punctuation, "[12,3]" is not read as one number.
    said = Source(unread + "\n" + re.sub(r'[,{}\[\]"]', " ; ", unread))
    written = Source(" ; ".join(str(leaf.value) for leaf in schema.leaves(after.data)))
    numbers = {number.value for number in said.numbers}
    lost = [value for value in numbers if source.find_number(value) and not written.find_number(value)]
    for leaf in schema.leaves(after.data):
        if lost and _is_number(leaf.value) and leaf.path in after.grounding.found and not stands_in(said, leaf.value):
            return PUT_BY_REPAIR.at(leaf.path, after.spans(leaf.path), before=str(min(lost)), value=leaf.value)
    return None


def records_begun(reply: str, fields: Collection[str]) -> int:
    """How many records a reply set out to give, also when it is not JSON."""
    return min(
        filter(None, (len(re.findall(rf"""(?<!\w){re.escape(name)}["']?\s*:""", reply)) for name in fields)), default=0
    )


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


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
