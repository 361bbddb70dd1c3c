"""A text's drafts laid over its structure. Positions are the folded text's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Literal

from cotejar.checks.draft import Draft, occurrences
from cotejar.lang import DEFAULT
from cotejar.outcome import Kind, Objection
from cotejar.schema.schema import Leaf
from cotejar.schema.shapes import Path, field_name
from cotejar.task import Task
from cotejar.text.corrections import Withdrawals
from cotejar.text.folding import Claims, Occurrences, Span
from cotejar.text.grammar import asks, is_light
from cotejar.text.outline import Mention, Outline
from cotejar.text.source import Sided, Source
from cotejar.text.topics import DURATIONS, MONEY, NUMBERED, PEOPLE, name_words, senses, telling, topics_of
from cotejar.util.lazy import cached_property

Level = Literal["items", "sentences", "paragraphs"]

# Of a value that stands in more places, only so many are judged, after those beside the entry's name.
MOST_PLACES = 24
_COUNTED = PEOPLE | DURATIONS - {"years"} | {"count", "rooms", "bathrooms", "beds", "pets", "luggage"}


@dataclass(frozen=True, slots=True)
class FieldName:
    """What a field's name tells of its values."""

    words: tuple[str, ...]
    topics: frozenset[str]
    senses: frozenset[str]
    # It holds how many there are of something, and of the entry's own thing: `guests`, and `quantity`.
    counts: bool
    counts_the_item: bool
    is_money: bool

    def is_said_of(self, mention: Mention) -> bool:
        return not self.senses.isdisjoint(senses(tuple(mention.role), mention.text.lexicon))


class Places:
    """Where one value stands, for all the entries that have it."""

    def __init__(self, outline: Outline, every: Occurrences) -> None:
        self._outline, self._every = outline, every
        self._by_stretch: dict[Level, dict[int, list[Span]]] = {}

    def __iter__(self) -> Iterator[Span]:
        return map(self._outline.span, self._every)

    @cached_property
    def first(self) -> Span | None:
        return next(iter(self), None)

    def overlap(self, start: int, end: int) -> bool:
        if self.first is None or (self.first[0] < end and start < self.first[1]):
            return self.first is not None
        return self._every.at(*self._outline.text.locate(start, end)) is not None

    def within(self, level: Level) -> dict[int, list[Span]]:
        """By the number of each item, sentence or paragraph that holds it."""
        if level not in self._by_stretch:
            stretches, found = getattr(self._outline.clauses, level), defaultdict(list)
            for start, end in self:
                for index in range(stretches.index(start), stretches.index(end - 1) + 1):
                    found[index].append((start, end))
            self._by_stretch[level] = dict(found)
        return self._by_stretch[level]


@dataclass(frozen=True, eq=False)
class FieldValue:
    leaf: Leaf
    field: str
    name: FieldName
    places: Places

    @property
    def is_number(self) -> bool:
        return isinstance(self.leaf.value, int | float) and not self.is_flag

    @property
    def is_flag(self) -> bool:
        return isinstance(self.leaf.value, bool)


@dataclass(eq=False)
class Entry:
    """A record less its lists, or one element of a list."""

    task: Task
    draft: Draft
    group: "EntryGroup"
    record: "Entry | None" = None
    # All of them, and then those that stand in the text.
    leaves: list[Leaf] = field(default_factory=list)
    values: list[FieldValue] = field(default_factory=list)
    # Its strings that are words, and no date or code.
    phrases: list[FieldValue] = field(default_factory=list)

    @cached_property
    def anchor(self) -> FieldValue | None:
        """The value that tells it from the others of its group."""
        return next((value for value in self.values if value.field == self.group.anchor_field), None)

    @cached_property
    def things(self) -> list[FieldValue]:
        """The values that may name what is counted."""
        items = [one for one in self.phrases if "item" in one.name.topics]
        return items or [one for one in self.phrases if one.name.topics.isdisjoint(NUMBERED | {"contact"})]

    def holds(self, start: int, end: int, besides: FieldValue | None = None) -> bool:
        return any(value is not besides and value.places.overlap(start, end) for value in self.values)


@dataclass(eq=False)
class EntryGroup:
    """The records of a text, or the elements of one list."""

    path: Path
    entries: list[Entry] = field(default_factory=list)
    _stretches: dict[tuple[str, Level], set[int]] = field(default_factory=dict)

    @cached_property
    def fields(self) -> dict[str, set[Places]]:
        found = defaultdict(set)
        for value in (value for entry in self.entries for value in entry.values if not value.is_flag):
            found[value.field].add(value.places)
        return dict(found)

    @cached_property
    def anchor_field(self) -> str | None:
        """Of its fields of words, that with the most values. Failing those, any string."""
        strings = [one for entry in self.entries for one in entry.phrases] or [
            one for entry in self.entries for one in entry.values if isinstance(one.leaf.value, str)
        ]
        ranks = {one.field: (len(self.fields[one.field]), "item" in one.name.topics) for one in strings}
        return max(ranks, key=ranks.__getitem__, default=None)

    def stretches(self, name: str, level: Level) -> set[int]:
        """Those that hold any entry's value of this field."""
        if (name, level) not in self._stretches:
            self._stretches[name, level] = {index for one in self.fields.get(name, ()) for index in one.within(level)}
        return self._stretches[name, level]


class Scene(Sided):
    """One text, as the checks of meaning see it."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self.lexicon = source.lexicon
        self.outline = Outline(source)
        self._places: dict[Occurrences, Places] = {}
        self._groups: list[EntryGroup] = []

    def forget(self) -> None:
        super().forget()
        while self._groups:
            self._groups.pop().entries.clear()

    @cached_property
    def withdrawals(self) -> Withdrawals:
        return Withdrawals(self.outline)

    @property
    def pairs_in_turn(self) -> bool:
        """Whether it lists things first and their values after, so that none stands by its own."""
        return not self.outline.vocabulary.isdisjoint(self.lexicon.words("meaning.in_turn"))

    def is_light(self, *words: str) -> bool:
        """Whether none of these words names anything."""
        return all(is_light(word, self.lexicon) for word in words)

    def asks(self, *words: str) -> bool:
        """Whether one of these words asks for something."""
        return any(asks(word, self.lexicon) for word in words)

    def is_own(self, position: int) -> bool:
        """Whether it lies outside quoted mail and signatures."""
        return self.outline.parts.kind_at(position) not in ("quoted", "signature")

    def is_withdrawn(self, span: Span) -> bool:
        return any(self.withdrawals.over(*span))

    def claims(self, groups: Iterable[EntryGroup]) -> Claims:
        """Wherever their values stand."""
        every = {places for group in groups for found in group.fields.values() for places in found}
        return Claims(len(self.outline.plain), (span for places in every for span in places))

    def groups(self, task: Task, drafts: Sequence[Draft]) -> list[EntryGroup]:
        """That of the records comes first."""
        records = EntryGroup(())
        groups: dict[object, EntryGroup] = {None: records}
        for draft in drafts:
            entries: dict[Path, Entry] = {(): Entry(task, draft, records)}
            records.entries.append(entries[()])
            for leaf in draft.grounding.leaves or task.schema.leaves(draft.data):
                depth = max((at + 1 for at, step in enumerate(leaf.path) if isinstance(step, int)), default=0)
                if (path := leaf.path[:depth]) not in entries:
                    group = groups.setdefault((draft, path[:-1]), EntryGroup(path[:-1]))
                    entries[path] = Entry(task, draft, group, entries[()])
                    group.entries.append(entries[path])
                entries[path].leaves.append(leaf)
                if not leaf.field.derived and (isinstance(leaf.value, bool) or leaf.path in draft.grounding.found):
                    self._add(leaf, entries[path])
        self._groups += groups.values()
        return list(groups.values())

    def _add(self, leaf: Leaf, entry: Entry) -> None:
        every = Occurrences() if isinstance(leaf.value, bool) else occurrences(leaf, self.source)
        if every not in self._places:
            self._places[every] = Places(self.outline, every)
        name = field_name(leaf.path)
        value = FieldValue(leaf, name, _name(name), self._places[every])
        entry.values.append(value)
        if isinstance(leaf.value, str) and leaf.field.format is None and _is_words(leaf.value):
            entry.phrases.append(value)

    def mention_at(self, value: FieldValue, place: Span) -> Mention | None:
        """The number, date or code that the value is there. None for words, even if they hold one."""
        if isinstance(value.leaf.value, str) and value.leaf.value.replace(" ", "").isalpha():
            return None
        found = self.outline.mentions_in(*place)
        is_all = found and (not isinstance(value.leaf.value, str) or place[1] - place[0] <= len(found[0].written) + 4)
        return found[0] if is_all else None

    def stands(self, mention: Mention) -> bool:
        """Whether it is not taken back, nor merely quoted or signed."""
        is_withdrawn = any(one.force != "lacking" for one in self.withdrawals.over(mention.start, mention.end))
        return not is_withdrawn and self.outline.parts.kind_at(mention.start) not in ("quoted", "signature", "subject")

    def to_judge(self, entry: Entry, value: FieldValue) -> Iterator[Span]:
        """The value's places. The anchor's are looked for only if the first won't do."""
        yield from islice(value.places, 1)
        if entry.anchor and entry.anchor is not value:
            for level in ("items", "sentences"):
                own, beside = value.places.within(level), entry.anchor.places.within(level)
                few, many = sorted((own, beside), key=len)
                yield from islice((place for index in few if index in many for place in own[index]), MOST_PLACES)
        yield from islice(value.places, 1, MOST_PLACES)

    def objection(self, kind: Kind, value: FieldValue, place: Span, because: Span | None = None) -> Objection:
        """`because` are the words that speak against the value at `place`."""
        text = self.outline.text
        words = {"words": " ".join(text.as_written(*because).split())} if because else {}
        spans = [text.locate(*span) for span in dict.fromkeys([place, because or place])]
        return kind.at(value.leaf.path, spans, value=value.leaf.value, **words)


@lru_cache(maxsize=4096)
def _name(written: str) -> FieldName:
    words = name_words(written)
    topics = topics_of(words)
    is_plural = not topics and any(map(DEFAULT.regex("<meaning.plural>").fullmatch, telling(words)))
    asks_how_many = bool(DEFAULT.regex("<meaning.how_many>").fullmatch(" ".join(words)))
    of_the_item = topics - {"total", "item"} == {"count"} or is_plural or asks_how_many
    counts = of_the_item or (bool(topics & _COUNTED) and topics.isdisjoint(MONEY - {"total"}))
    return FieldName(words, topics, senses(words), counts, of_the_item, bool(topics & MONEY) and not counts)


def _is_words(value: str) -> bool:
    return "@" not in value and sum(map(str.isalpha, value)) > sum(map(str.isdigit, value))


def lead_of(mention: Mention) -> tuple[str, ...]:
    """The words before it in its item."""
    return tuple(word.text for word in mention.lead)
