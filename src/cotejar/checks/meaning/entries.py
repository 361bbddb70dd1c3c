"""A text's drafts laid over its structure. Positions are the folded text's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Literal

from cotejar.checks.draft import Draft
from cotejar.lang import DEFAULT
from cotejar.outcome import Kind, Objection
from cotejar.schema.schema import Leaf
from cotejar.schema.shapes import Path, field_name
from cotejar.task import Task
from cotejar.text.corrections import Withdrawals
from cotejar.text.folding import NOWHERE, Claims, Occurrences, Span
from cotejar.text.outline import Mention, Outline
from cotejar.text.source import Sided, Source
from cotejar.text.topics import DURATIONS, MONEY, NUMBERED, PEOPLE, name_words, senses, telling, topics_of
from cotejar.util.lazy import cached_property

Level = Literal["items", "sentences", "paragraphs"]

# Of a value that stands in more places, only so many are judged, after those beside the entry's name.
MOST_PLACES = 24
_COUNTED = PEOPLE | DURATIONS - {"years"} | {"count", "rooms", "bathrooms", "beds", "pets", "luggage"}


class FieldName:
    """What a field's name tells of its values."""

    def __init__(self, written: str) -> None:
        self.words = words = name_words(written)
        self.topics = topics = topics_of(words)
        self.senses = senses(words)
        is_plural = not topics and any(DEFAULT.matches("meaning.plural", word) for word in telling(words))
        asks_how_many = is_plural or DEFAULT.matches("meaning.how_many", " ".join(words))
        # It holds how many there are of the entry's own thing, or of anything: `quantity`, and `guests`.
        self.counts_the_item = asks_how_many or topics - {"total", "item"} == {"count"}
        self.counts = self.counts_the_item or (bool(topics & _COUNTED) and topics.isdisjoint(MONEY - {"total"}))
        self.is_money = bool(topics & MONEY) and not self.counts
        self.fits_any_sum = " ".join(words) in DEFAULT.words("meaning.any_amount")

    def is_said_of(self, mention: Mention) -> bool:
        return not self.senses.isdisjoint(senses(mention.role, mention.lexicon))

    def has(self, entry: str) -> bool:
        return DEFAULT.any_in(entry, self.words)


named = lru_cache(maxsize=4096)(FieldName)
_field_of = lru_cache(maxsize=4096)(field_name)


class Places:
    """Where one value stands, for all the entries that have it."""

    def __init__(self, outline: Outline, every: Occurrences) -> None:
        self._outline, self._every = outline, every
        self.first = every.first and outline.text.span(every.first)
        self._by_stretch: dict[Level, dict[int, list[Span]]] = {}

    def __iter__(self) -> Iterator[Span]:
        return map(self._outline.text.span, self._every)

    def some(self) -> Iterator[Span]:
        return islice(self, MOST_PLACES)

    def overlap(self, start: int, end: int) -> bool:
        if self.first is None or (self.first[0] < end and start < self.first[1]):
            return self.first is not None
        return self._every.at(*self._outline.text.locate(start, end)) is not None

    def within(self, level: Level) -> dict[int, list[Span]]:
        """By the number of each item, sentence or paragraph that holds it."""
        if level not in self._by_stretch:
            stretches, found = getattr(self._outline.clauses, level), self._by_stretch.setdefault(level, {})
            for start, end in self:
                for index in range(stretches.index(start), stretches.index(end - 1) + 1):
                    found.setdefault(index, []).append((start, end))
        return self._by_stretch[level]


class FieldValue:
    def __init__(self, leaf: Leaf, places: Places) -> None:
        self.leaf, self.places, self.field = leaf, places, _field_of(leaf.path)
        self.name, self.is_flag = named(self.field), isinstance(leaf.value, bool)
        self.is_number = not self.is_flag and isinstance(leaf.value, int | float)

    @cached_property
    def is_words(self) -> bool:
        """And no date, code or address."""
        value = self.leaf.value
        is_text = isinstance(value, str) and self.leaf.field.format is None and "@" not in value
        return is_text and sum(map(str.isalpha, str(value))) > sum(map(str.isdigit, str(value)))


class Entry:
    """A record less its lists, or one element of a list."""

    def __init__(self, task: Task, draft: Draft, group: "EntryGroup", record: "Entry | None" = None) -> None:
        self.task, self.draft, self.group, self.record = task, draft, group, record
        # All of its values, and then those that stand in the text.
        self.leaves: list[Leaf] = []
        self.values: list[FieldValue] = []
        group.entries.append(self)

    @cached_property
    def phrases(self) -> list[FieldValue]:
        return [value for value in self.values if value.is_words]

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


class EntryGroup:
    """The records of a text, or the elements of one list."""

    def __init__(self, path: Path, entries: Iterable[Entry] = ()) -> None:
        self.path, self.entries = path, list(entries)
        self._stretches: dict[tuple[str, Level], set[int]] = {}

    @cached_property
    def fields(self) -> dict[str, set[Places]]:
        found = defaultdict(set)
        for value in (value for entry in self.entries for value in entry.values if not value.is_flag):
            found[value.field].add(value.places)
        return dict(found)

    @cached_property
    def anchor_field(self) -> str | None:
        """Of its fields of words, that with the most values. Failing those, any string."""
        strings = [one for entry in self.entries for one in entry.values if isinstance(one.leaf.value, str)]
        strings = [one for one in strings if one.is_words] or strings
        ranks = {one.field: (len(self.fields[one.field]), "item" in one.name.topics) for one in strings}
        return max(ranks, key=ranks.__getitem__, default=None)

    def stretches(self, name: str, level: Level) -> set[int]:
        """Those that hold any entry's value of this field."""
        if (name, level) not in self._stretches:
            self._stretches[name, level] = {index for one in self.fields.get(name, ()) for index in one.within(level)}
        return self._stretches[name, level]


class Scene(Outline, Sided):
    """One text, as the checks of meaning see it."""

    def __init__(self, source: Source) -> None:
        Outline.__init__(self, source)
        Sided.__init__(self)
        self._places: dict[Occurrences, Places] = {}
        self._claims: dict[tuple[EntryGroup, ...], Claims] = {}
        self._groups: list[EntryGroup] = []

    def forget(self) -> None:
        for group in self._groups:
            group.entries.clear()
        vars(self).clear()

    @cached_property
    def withdrawals(self) -> Withdrawals:
        return Withdrawals(self)

    @cached_property
    def pairs_in_turn(self) -> bool:
        """Whether it lists things first and their values after, so that none stands by its own."""
        return self.text.has("meaning.in_turn")

    def is_own(self, position: int) -> bool:
        """Whether it lies outside quoted mail and signatures."""
        return self.sections.kind_at(position) not in ("quoted", "signature")

    def stands(self, mention: Mention) -> bool:
        """Whether it is not taken back, nor merely quoted or signed."""
        is_withdrawn = any(one.force != "lacking" for one in self.withdrawals.over(mention.start, mention.end))
        return not is_withdrawn and self.sections.kind_at(mention.start) not in ("quoted", "signature", "subject")

    def claims(self, *groups: EntryGroup) -> Claims:
        """Wherever their values stand."""
        if groups not in self._claims:
            every = {places for group in groups for found in group.fields.values() for places in found}
            self._claims[groups] = self.text.claims(span for places in every for span in places)
        return self._claims[groups]

    def groups(self, task: Task, drafts: Sequence[Draft]) -> list[EntryGroup]:
        """That of the records comes first."""
        groups: dict[object, EntryGroup] = {None: EntryGroup(())}
        for draft in drafts:
            entries: dict[Path, Entry] = {(): Entry(task, draft, groups[None])}
            for leaf in draft.leaves(task.schema):
                depth = max([0] + [at for at, step in enumerate(leaf.path, 1) if isinstance(step, int)])
                if (path := leaf.path[:depth]) not in entries:
                    group = groups.setdefault((draft, path[:-1]), EntryGroup(path[:-1]))
                    entries[path] = Entry(task, draft, group, entries[()])
                entries[path].leaves.append(leaf)
                if not leaf.field.derived and (isinstance(leaf.value, bool) or leaf.path in draft.grounding.found):
                    entries[path].values.append(FieldValue(leaf, self._places_of(leaf, draft)))
        self._groups += groups.values()
        return list(groups.values())

    def _places_of(self, leaf: Leaf, draft: Draft) -> Places:
        every = NOWHERE if isinstance(leaf.value, bool) else draft.grounding.occurrences(leaf)
        return self._places.get(every) or self._places.setdefault(every, Places(self, every))

    def mention_at(self, value: FieldValue, place: Span) -> Mention | None:
        """The number, date or code that the value is there. None for words, even if they hold one."""
        if not isinstance(written := value.leaf.value, str):
            return next(iter(self.mentions_in(*place)), None)
        found = [] if written.replace(" ", "").isalpha() else self.mentions_in(*place)
        return found[0] if found and place[1] - place[0] <= len(found[0].written) + 4 else None

    def objection(self, kind: Kind, value: FieldValue, place: Span, because: Span | None = None) -> Objection:
        """`because` are the words that speak against the value at `place`."""
        words = {"words": " ".join(self.text.as_written(*because).split())} if because else {}
        spans = [self.text.locate(*span) for span in dict.fromkeys([place, because or place])]
        return kind.at(value.leaf.path, spans, value=value.leaf.value, **words)
