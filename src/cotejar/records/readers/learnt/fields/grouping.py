"""Which spans make one item of a list, or one of a text's records, and which words are that item's."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from cotejar.records.readers.learnt.features import Page
from cotejar.records.readers.learnt.fields.plan import Pattern, Plan, item_of
from cotejar.records.readers.learnt.tagger.lattice import Stretch
from cotejar.records.readers.learnt.tagger.search import Tag

_JOINERS = frozenset((",", ";", "+", "&", "y", "e", "and", "plus", "más", "también", "also"))
# The chance of a new item where the labels show no such step: with nothing between, a joiner, or a new sentence.
_NEW_AFTER = (0.05, 0.4, 0.5)


def note_steps(plan: Plan, item: Pattern, groups: Sequence[Sequence[Tag]], page: Page) -> None:
    """Count, from a label's items, which steps start a new one."""
    ordered = sorted((tag[:3], number, tag) for number, tags in enumerate(groups) for tag in tags)
    held: list[Tag] = []
    for (_, left, before), (_, right, tag) in pairwise(ordered):
        held.append(before)
        if not _is_taken(plan, item, held, tag):
            plan.steps.setdefault(_step(item, before, tag, page)[0], [0, 0])[left != right] += 1
        held = held if left == right else []


def grouped(plan: Plan, item: Pattern, tags: Sequence[Tag], page: Page) -> tuple[list[list[Tag]], float]:
    """The items, and the chance that they are divided rightly."""
    groups, chance = [list(tags[:1])], 1.0
    for before, tag in pairwise(tags):
        name, prior = _step(item, before, tag, page)
        stayed, left = plan.steps.get(name, (0, 0))
        new = 1.0 if _is_taken(plan, item, groups[-1], tag) else (left + prior / 2) / (stayed + left + 1 / 2)
        chance *= max(new, 1 - new)
        if new >= 0.5:
            groups.append([])
        groups[-1].append(tag)
    return [group for group in groups if group], chance


def stretches(groups: Sequence[Sequence[Tag]], whole: Stretch, page: Page) -> list[Stretch]:
    """Of items that are in the text's order, each with a span. Two are cut at the plainest break between them."""
    cuts = [whole[0], *_cuts(groups, page), whole[1]]
    return [(start, end) if start < end else whole for start, end in pairwise(cuts)]


def _cuts(groups: Sequence[Sequence[Tag]], page: Page) -> Iterator[int]:
    for before, after in pairwise(groups):
        end, start = max(tag.end for tag in before), min(tag.start for tag in after)
        yield max(range(min(end, start), start + 1), key=lambda at: (_break_before(at, page), at))


def _is_taken(plan: Plan, item: Pattern, held: Sequence[Tag], tag: Tag) -> bool:
    return item_of(plan.slots[tag.slot].pattern) == item and any(one.slot == tag.slot for one in held)


def _step(item: Pattern, before: Tag, after: Tag, page: Page) -> tuple[str, float]:
    between = max((_break_before(at, page) for at in range(before.end, after.start + 1)), default=0)
    return f"{len(item)} {before.slot} {after.slot} {between}", _NEW_AFTER[between]


def _break_before(at: int, page: Page) -> int:
    return 2 if page.opens(at) else int(page.words[at - 1].lower() in _JOINERS)
