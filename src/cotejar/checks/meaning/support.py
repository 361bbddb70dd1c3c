"""Every place where a value stands is judged, and the value is objected to only when none supports it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from cotejar.checks.draft import Draft
from cotejar.checks.meaning.choices import against_the_text, other_choices
from cotejar.checks.meaning.entries import MOST_PLACES, Entry, FieldValue, Scene
from cotejar.checks.meaning.omissions import left_out
from cotejar.checks.meaning.roles import crossed, in_the_past, is_a_line, misattached, sign_lost
from cotejar.checks.meaning.withdrawn import out_of_place, taken_back
from cotejar.lang import DEFAULT
from cotejar.outcome import Objection
from cotejar.schema.shapes import show_path
from cotejar.task import Task
from cotejar.text.folding import Span

_OF_A_PLACE = (taken_back, out_of_place, sign_lost, in_the_past, misattached)


def misreadings(task: Task, drafts: Sequence[Draft]) -> list[list[Objection]]:
    """For each of a text's drafts, where the text means something else."""
    scene = drafts[0].source.side(Scene)
    found: dict[Draft, list[Objection]] = {draft: [] for draft in drafts}
    records, *lists = groups = scene.groups(task, drafts)
    for group in groups:
        # A long text may say one thing many times.
        judged: dict[object, list[Objection | None]] = {}
        for entry in group.entries:
            key = tuple((value.field, value.leaf.value) for value in entry.values)
            if key not in judged:
                judged[key] = [_fault(scene, entry, value) for value in entry.values]
            faults = zip(entry.values, judged[key], strict=True)
            found[entry.draft] += (replace(one, path=show_path(value.leaf.path)) for value, one in faults if one)
    for draft, objection in other_choices(scene, groups):
        found[draft].append(objection)
    # A wrong value may stand for the thing that seems to be left out.
    sound = {draft for draft in drafts if not (found[draft] or draft.grounding.missing or draft.objections)}
    if sound and not _is_selective(task):
        # Without `many`, one line of a list would be saved and the others lost.
        is_one_line = not task.many and len(drafts) == 1 and is_a_line(scene, records.entries[0])
        for lacking, objection in left_out(scene, groups if is_one_line else lists, groups):
            if lacking and (draft := lacking.entries[0].draft) in sound:
                found[draft] = found[draft] or [objection]
    return list(found.values())


def omissions(task: Task, drafts: Sequence[Draft]) -> Iterator[Objection]:
    """What a text lists beside its records. Where one of them is not in it, that one may stand for the thing."""
    if not _is_selective(task) and not any(draft.is_partial or draft.grounding.missing for draft in drafts):
        scene = drafts[0].source.side(Scene)
        groups = scene.groups(task, drafts)
        # A record may be missed whole, and show only by its list.
        missed = left_out(scene, groups if len(drafts) > 1 else groups[:1], groups)
        yield from islice((objection for group, objection in missed if group in (None, groups[0])), 1)


@lru_cache(maxsize=8)
def _is_selective(task: Task) -> bool:
    """Instructions that pick among a text's things make it right to leave some out."""
    asked = f"{task.instructions} {task.schema.json.get('description')}"
    return bool(DEFAULT.regex(r"\b<meaning.selecting>\b", re.IGNORECASE).search(asked))


def _fault(scene: Scene, entry: Entry, value: FieldValue) -> Objection | None:
    if value.is_flag:
        return against_the_text(scene, entry, value)
    first = None
    for place in _places(entry, value):
        for check in _OF_A_PLACE:
            if fault := check(scene, entry, value, place):
                first = first or fault
                break
        else:
            return crossed(scene, entry, value)
    return first


def _places(entry: Entry, value: FieldValue) -> Iterator[Span]:
    """Those beside the entry's name are looked for only if the first won't do."""
    yield from filter(None, [value.places.first])
    if entry.anchor and entry.anchor is not value:
        for level in ("items", "sentences"):
            own, beside = value.places.within(level), entry.anchor.places.within(level)
            few, many = sorted((own, beside), key=len)
            yield from islice((place for index in few if index in many for place in own[index]), MOST_PLACES)
    yield from islice(value.places, 1, MOST_PLACES)
