"""From the tagger's scores for a text to its records, and how likely they are.

The spans are divided into items, which are those of a list or a text's records, and each item has words of its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from cotejar.lang import lexicon
from cotejar.readers.learnt.features import Page, Strangeness
from cotejar.readers.learnt.fields import (
    HOLDS_A_RECORD,
    MANY_CHOICES,
    RECORD,
    Pattern,
    Plan,
    SpanValue,
    as_json,
    item_of,
    value_at,
)
from cotejar.readers.learnt.tagger import (
    START,
    Floats,
    Marking,
    Stretch,
    Sums,
    Tag,
    likeliest,
    parted,
    pooled,
    softmax,
    sums_of_each,
)
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path, walk
from cotejar.text.denials import DenialFinder
from cotejar.text.folding import Claims, Span
from cotejar.text.outline import Outline
from cotejar.util.lazy import cached_property

# For each question, the chance of each option.
Answers = tuple[Floats, ...]

_JOINING_MARKS = frozenset(",;+&")
# The chance of a new item where the labels show no such step: with nothing between, a joiner, or a new sentence.
_NEW_AFTER = (0.05, 0.4, 0.5)
# Labellers differ on where a text value stops, so spans this close are not rivals.
_SPARE_WORDS = 2
# How much it counts against a guess that the tagger would rather have marked too much for a record, or too little.
_IMPOSSIBLE_WEIGHT, _INCOMPLETE_WEIGHT = 0.1, 0.5
# The chance of any answer where the text names a choice that the tagger has never seen taken.
_UNTAUGHT = 0.05
_NEVER_RULED_OUT = 1e-3
# Of the best marking's chance. Two thirds of the markings are under it.
_NEGLIGIBLE = 1e-5
# The chance of a value in a case that no label has shown.
_EVEN = 0.5
# A shortlist is long enough to hold the right choice this often.
_SHORTLISTED, _SHORTEST_LIST = 0.99, 4


@dataclass(slots=True)
class Guess:
    """Paths start at the list of records."""

    records: list[dict[str, Any]] = field(default_factory=list)
    # That all of it is right, or that there is no record. It ranks guesses well, but is too sure of them.
    chance: float = 1.0
    chances: dict[Path, float] = field(default_factory=dict)
    # What a value's chance was multiplied by, for a case that the labels never showed.
    discounts: dict[Path, float] = field(default_factory=dict)
    places: dict[Path, Span] = field(default_factory=dict)
    # That the text holds a record at all.
    holds: float = 1.0
    # By field: of many choices, the likeliest.
    shortlists: dict[str, list[Any]] = field(default_factory=dict)
    strangeness: Strangeness = field(default_factory=Strangeness)


def blended(tagged: Floats, chosen: Floats, blend: tuple[float, float]) -> Floats:
    """The chance of each option. The tagger has no veto, since it rules out whatever few labels took."""
    return softmax(blend[0] * np.log(softmax(tagged) + _NEVER_RULED_OUT) + blend[1] * chosen)


def option_scores(scores: Floats, lengths: Sequence[int], plan: Plan) -> list[Floats]:
    """The tagger's for each question, with a row for each of the texts whose words have these scores."""
    pool, _ = pooled(*plan.layout.split(scores)[1:], np.array(lengths))
    return [pool[:, options] for options in plan.layout.options]


def _answers(scores: Floats, lengths: Sequence[int], chosen: Floats | None, plan: Plan) -> list[Answers]:
    each = zip(option_scores(scores, lengths, plan), plan.questions, plan.options, strict=True)
    chances = (
        blended(tagged, chosen[:, options], one.blend) if chosen is not None and one.blend[1] else softmax(tagged)
        for tagged, one, options in each
    )
    return [*zip(*chances, strict=True)]


def assemble(pages: Sequence[Page], scores: Floats, chosen: Floats | None, plan: Plan, schema: Schema) -> list[Guess]:
    """`scores` are the tagger's for each word, and `chosen` the chooser's for each text."""
    lengths = [len(page.words) for page in pages]
    sums, answers = sums_of_each(plan.layout.split(scores)[0], lengths), _answers(scores, lengths, chosen, plan)
    texts = zip(pages, parted(scores, lengths), answers, sums, strict=True)
    return [plan.suppliers.amend(_Assembly(*text, plan, schema).guess, text[0].source) for text in texts]


class _Assembly:
    def __init__(self, page: Page, scores: Floats, answers: Answers, sums: Sums, plan: Plan, schema: Schema) -> None:
        self._page, self._scores, self._plan, self._schema = page, scores, plan, schema
        whole = 0, len(page.words)
        self._answers = {whole: answers}
        # The chance that a span of each slot starts at each word, if a slot could take any number of them.
        self._starts = sums.chances[:, START]
        markings = likeliest(plan.layout.split(scores)[0], sums, self._value, plan.single, plan.needed)
        possible, complete = self._complete(markings)
        kept = sum(marking.chance for marking in complete)
        # The chance of each span, by its slot.
        self._rivals: dict[int, dict[Tag, float]] = defaultdict(lambda: defaultdict(float))
        for marking in complete:
            for tag in marking.tags:
                self._rivals[tag.slot][tag] += marking.chance / kept
        tags, holds = complete[0].tags, float(answers[HOLDS_A_RECORD][1])

        self.guess = guess = Guess()
        guess.records = self._list(RECORD, (), tags, whole) or [self._item(RECORD, (0,), (), whole, whole)]
        alike = sum(marking.chance / kept for marking in complete if self._all_alike(marking.tags, tags))
        forced = (kept / possible) ** _INCOMPLETE_WEIGHT
        guess.chance *= holds * alike * forced * possible**_IMPOSSIBLE_WEIGHT
        if plan.blank_is_none:
            is_blank = all(value is None or isinstance(value, dict | list) for _, value in walk(guess.records))
            holds = min(holds * (1 - guess.chance), 0.499) if is_blank else holds * forced
        guess.holds = holds
        if holds < 0.5:
            self.guess = Guess(chance=1 - holds)

    def _complete(self, markings: Iterable[Marking]) -> tuple[float, list[Marking]]:
        """The chance of them all, and those that make a record, or all of them if none does."""
        every: list[Marking] = []
        complete: list[Marking] = []
        for marking in markings:
            if complete and marking.chance < _NEGLIGIBLE * complete[0].chance and not self._page.is_first_format:
                break
            every.append(marking)
            if self._is_complete(marking.tags):
                complete.append(marking)
        return sum(marking.chance for marking in every), complete or every

    def _is_complete(self, tags: Sequence[Tag]) -> bool:
        if self._plan.blank_is_none and len(self._plan.questions) == 1:
            return bool(tags)
        return {tag.slot for tag in tags}.issuperset(self._plan.needed)

    def _value(self, start: int, end: int, slot: int) -> SpanValue | None:
        return value_at((start, end), self._plan.slots[slot], self._page, self._schema)

    def _answered(self, start: int, end: int) -> Answers:
        if (start, end) not in self._answers:
            [self._answers[start, end]] = _answers(self._scores[start:end], [end - start], None, self._plan)
        return self._answers[start, end]

    def _list(self, item: Pattern, path: Path, tags: Sequence[Tag], around: Stretch) -> list[Any]:
        slots = self._plan.slots
        if not self._plan.repeats(item):
            return [self._item(item, (0,), tags, around, around)]
        shared = [tag for tag in tags if slots[tag.slot].shared and item_of(slots[tag.slot].pattern) == item]
        groups, chance = _grouped(self._plan, item, [tag for tag in tags if tag not in shared], self._page)
        self.guess.chance *= chance
        if not groups:
            return [self._item(item, (*path, 0), shared, around, around)] if shared else []
        items = []
        for at, (group, own) in enumerate(zip(groups, stretches(groups, around, self._page), strict=True)):
            # Of several, the last that is written before the item's words end; failing that, the first.
            ordered = [*reversed(shared), *(tag for tag in shared if tag.start < own[1])]
            lent = {tag.slot: tag for tag in ordered}.values()
            items.append(self._item(item, (*path, at), [*group, *lent], own, around))
        return items

    def _item(self, item: Pattern, path: Path, tags: Sequence[Tag], own: Stretch, around: Stretch) -> Any:
        plan, depth = self._plan, len(item)
        values = {pattern[depth:]: blank for pattern, blank in plan.blanks if item_of(pattern) == item}
        values |= self._copied(item, path, tags)
        for steps, value, member in self._chosen(item, path, own, around):
            values[steps] = [*(values.get(steps) or ()), value] if member else value
        below = [tag for tag in tags if item_of(plan.slots[tag.slot].pattern) != item]
        inner = {tag: (one := plan.slots[tag.slot].pattern)[: one.index(None, depth) + 1] for tag in below}
        for listed in dict.fromkeys(inner.values()):
            steps = listed[depth:-1]
            within = [tag for tag in below if inner[tag] == listed]
            values[steps] = self._list(listed, _joined(path, steps), within, own)
        return _nested(values)

    def _copied(self, item: Pattern, path: Path, tags: Sequence[Tag]) -> dict[Pattern, Any]:
        values: dict[Pattern, Any] = {}
        by_slot = {tag.slot: tag for tag in tags}
        for at, slot in enumerate(self._plan.slots):
            if item_of(slot.pattern) != item:
                continue
            steps, tag = slot.pattern[len(item) :], by_slot.get(at)
            value, place = as_json(tag.value.value, slot) if tag else None, _joined(path, steps)
            if steps in values:  # the time that goes with a date
                value = values[steps] and f"{values[steps]}T{value or '00:00' + slot.suffix}"
            values[steps] = slot.default if value is None else value
            discount = self._as_taught(tag) if tag else 1.0
            if tag:
                self.guess.places.setdefault(place, self._page.span(tag.start, tag.end))
                self.guess.discounts[place] = discount
                self.guess.chance *= tag.value.chance * discount
            self.guess.chances[place] = min(self.guess.chances.get(place, 1.0), self._chance_of(at, tag) * discount)
        return values

    def _chosen(self, item: Pattern, path: Path, own: Stretch, around: Stretch) -> Iterator[tuple[Pattern, Any, bool]]:
        for at, question in enumerate(self._plan.questions):
            if at == HOLDS_A_RECORD or item_of(question.pattern) != item:
                continue
            chances, steps = self._answered(*(around if question.shared else own))[at], question.pattern[len(item) :]
            best, place = int(chances.argmax()), _joined(path, steps)
            chance = _UNTAUGHT if any(map(self._page.source.find_text, question.untaught)) else float(chances[best])
            self.guess.chance *= chance
            self.guess.chances[place] = min(self.guess.chances.get(place, 1.0), chance)
            if len(chances) > MANY_CHOICES and len(steps) == 1 and item == RECORD:
                order = np.argsort(-chances)[:MANY_CHOICES]
                enough = max(int((np.cumsum(chances[order]) < _SHORTLISTED).sum()) + 1, _SHORTEST_LIST)
                self.guess.shortlists[str(steps[0])] = [question.options[one] for one in order[:enough]]
            if question.member is None:
                yield steps, question.options[best], False
            elif best:
                yield steps, question.member, True

    def _chance_of(self, slot: int, tag: Tag | None) -> float:
        """Of one value, or of a slot's being empty."""
        rivals = self._rivals[slot]
        if tag:
            return min(tag.value.chance * sum(chance for one, chance in rivals.items() if self._alike(tag, one)), 1.0)
        if slot not in self._plan.single:
            return 1.0
        # Words that look like a value count against a blank, even where no value can be made of them.
        looks = 0.0 if self._page.is_first_format else float(self._starts[:, slot].sum())
        return max(1 - max(sum(rivals.values()), min(looks, 0.9)), 0.0)

    def _as_taught(self, tag: Tag) -> float:
        """Under 1 where the labels never showed the case: a denied value, or a second one that it would mark too."""
        if self._page.denied[tag.start] and not self._plan.slots[tag.slot].takes_denied and not self._is_refused(tag):
            return _EVEN
        if self._page.is_first_format or tag.slot not in self._plan.single:
            return 1.0
        apart = (one for one in self._rivals[tag.slot] if one.end <= tag.start or tag.end <= one.start)
        others = (float(self._starts[one.start, tag.slot]) for one in apart if not self._alike(tag, one))
        return 1 - _EVEN * max(others, default=0.0)

    def _is_refused(self, tag: Tag) -> bool:
        """The checks then object to it, and give a better reason than a doubt would."""
        start = self._page.source.folded.position(self._page.starts[tag.start])
        return not self._refused.is_free(start, start + 1)

    @cached_property
    def _refused(self) -> Claims:
        denials = DenialFinder(Outline(self._page.source)).denials()
        return self._page.source.folded.claims(one[:2] for one in denials if one.force == "refused")

    def _all_alike(self, ones: Sequence[Tag], others: Sequence[Tag]) -> bool:
        by_slot = (sorted(tags, key=lambda tag: tag.slot) for tags in (ones, others))
        return len(ones) == len(others) and all(map(self._alike, *by_slot))

    def _alike(self, one: Tag, other: Tag) -> bool:
        if one.slot != other.slot or one.value.value == other.value.value:
            return one.slot == other.slot
        before, after = one.start - other.start, other.end - one.end
        is_text = self._plan.slots[one.slot].kind == "text"
        return is_text and before * after >= 0 and abs(before + after) <= _SPARE_WORDS


def _joined(path: Path, steps: Pattern) -> Path:
    return (*path, *(step for step in steps if step is not None))


def _nested(values: dict[Pattern, Any]) -> Any:
    """The object, tuple or plain value that has these values at these places."""
    children: dict[Any, dict[Pattern, Any]] = {}
    for steps, value in values.items():
        if steps:
            children.setdefault(steps[0], {})[steps[1:]] = value
    if not children:
        return [] if values.get(()) == [] else values.get((), {})
    built = {step: _nested(inner) for step, inner in children.items()}
    return [built.get(at) for at in range(max(built) + 1)] if all(isinstance(at, int) for at in built) else built


def note_steps(plan: Plan, item: Pattern, groups: Sequence[Sequence[Tag]], page: Page) -> None:
    """Count, from a label's items, which steps start a new one."""
    ordered = sorted((tag[:3], number, tag) for number, tags in enumerate(groups) for tag in tags)
    held: list[Tag] = []
    for (_, left, before), (_, right, tag) in pairwise(ordered):
        held.append(before)
        if not _is_taken(plan, item, held, tag):
            plan.steps.setdefault(_step(item, before, tag, page)[0], [0, 0])[left != right] += 1
        held = held if left == right else []


def _grouped(plan: Plan, item: Pattern, tags: Sequence[Tag], page: Page) -> tuple[list[list[Tag]], float]:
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
    if page.opens(at):
        return 2
    word = page.words[at - 1].lower()
    return int(word in _JOINING_MARKS or word in lexicon("es", "en").words("labels.item_joiners"))
