"""A flag or a choice that goes against what the text says of it, and a name from a long list that it lacks."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

from cotejar.checks.draft import Draft, occurrences
from cotejar.checks.meaning.entries import MOST_PLACES, Entry, EntryGroup, FieldName, FieldValue, Scene
from cotejar.checks.names import CANDIDATES, Meanings, NameIndex
from cotejar.lang import DEFAULT, Lexicon
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.schema import Leaf
from cotejar.schema.shapes import field_name
from cotejar.task import Task
from cotejar.text.denials import is_asserted, is_negated
from cotejar.text.folding import Claims, Span, fold
from cotejar.text.topics import QUALITIES, name_words, senses, telling, topics_of

OTHER_CHOICE = Kind("other_choice", Reason.CONTRADICTED, tr("the text names {other!j} and not {value!j}: {words!j}"))
AGAINST_THE_TEXT = Kind("flag_contradicted", Reason.CONTRADICTED, tr("{value!j} goes against {words!j}"))
NOT_NAMED = Kind(
    "not_named", Reason.NOT_IN_CATALOGUE, tr("the text doesn't name {value!j}; the nearest choices: {candidates!j}")
)

# Fewer choices than this are a judgement, such as a priority, which can be meant in any words.
_LEAST_NAMES = 10
# Some words of the text must be this near in meaning to a name that it doesn't spell, and this much nearer than to any
# other. It is less than a catalogue asks, since the reader has chosen that name too.
_NEAR, _NEARER = 0.7, 0.1
_MOST_PHRASES = 300

_SHARES_THE_DOLLAR_SIGN = "ars|aud|brl|cad|clp|cop|cup|dop|hkd|mxn|nzd|sgd|twd|uyu|<meaning.dollar_names>"
_OPPOSITE = r"<meaning.opposite_prefixes>(\w{4,})"
# What may follow a flag's name. Any group that matches makes it a no.
_ANSWER = (
    r" ?[:=?|\t-][ \t]*(?:(<meaning.no_answers>|0)|<meaning.yes_answers>|1)\b(?= ?(?:$|[^\w ]))"
    r"|,? (<grammar.no>|<grammar.not>)(?= ?(?:$|[^\w :])| <meaning.thanks>)"
    r"|(?: [a-z]{4,})? (<meaning.not_wanted>)"
)
_UNDECIDED_AFTER = (
    r" ?[:=|\t] ?(?:$|\n|\?|<meaning.open_answers>)|(?: \w+)? <meaning.doubting_after>\b|-<meaning.free_of>\b"
)
_UNDECIDED_BEFORE = r"(?:\b<meaning.doubting_before>|\[ ?\]|☐) $"
_WAITING = r"\b(?:(?P<urgent><meaning.cannot_wait>)|<meaning.can_wait>)\b"

# Yes, no or neither, and the words that say so.
_Stance = tuple[bool | None, Span]


def other_choices(scene: Scene, groups: Sequence[EntryGroup]) -> Iterator[tuple[Draft, Objection]]:
    """Words that another value has taken name nothing else: "Red Lion" as a customer is no colour."""
    entries = [entry for group in groups for entry in group.entries]
    unnamed = [(entry.draft, leaf) for entry in entries for leaf in entry.leaves if _is_unnamed(leaf, entry.draft)]
    if not unnamed:
        return
    taken = cache(partial(scene.claims, groups))
    named: dict[object, tuple[str, Span] | None] = {}
    for draft, leaf in unnamed:
        choices = _rivals(str(leaf.value), tuple(one for one in leaf.field.choices or () if isinstance(one, str)))
        if (key := (field_name(leaf.path), leaf.value, choices)) not in named:
            named[key] = next(_named(scene, leaf, choices, taken), None)
        if rival := named[key]:
            other, place = rival
            text = scene.outline.text
            said = {"value": leaf.value, "other": other, "words": text.as_written(*place)}
            yield draft, OTHER_CHOICE.at(leaf.path, [text.locate(*place)], **said)


@lru_cache(maxsize=1024)
def _rivals(chosen: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    """Not those that it only narrows: "verify my identity" doesn't speak against `why_verify_identity`."""
    own = name_words(chosen)

    form = DEFAULT.regex(f"(?:{'|'.join(re.escape(word) + '+' for word in own)})<inflection.verb_endings>?")

    def is_within(words: tuple[str, ...]) -> bool:
        # A lone letter, as in "plan A", is no article.
        named = [word for word in words if len(word) == 1 or word not in DEFAULT.words("grammar.determiners")] or words
        return all(word in own or (len(word) > 5 and form.fullmatch(word)) for word in named)

    return tuple(one for one in choices if not is_within(name_words(one)))


def _is_unnamed(leaf: Leaf, draft: Draft) -> bool:
    is_chosen = isinstance(leaf.value, str) and bool(leaf.field.choices) and not leaf.field.derived
    return is_chosen and not occurrences(leaf, draft.source)


def _named(scene: Scene, leaf: Leaf, choices: Sequence[str], taken: Callable[[], Claims]) -> Iterator[tuple[str, Span]]:
    """The choices that the text names, each with its place."""
    for choice in choices:
        every = occurrences(Leaf(leaf.path, choice, leaf.field), scene.source)
        if not every or fold(choice) in DEFAULT.words("meaning.catch_alls") or scene.is_light(choice.lower()):
            continue
        for match in islice(every, MOST_PLACES):
            place = scene.outline.span(match)
            is_free = _is_the_choice(scene, leaf, choice, place) and scene.is_own(place[0]) and taken().is_free(*place)
            if is_free and not scene.is_withdrawn(place) and is_negated(scene.outline, place[0]) is False:
                yield choice, place


def _is_the_choice(scene: Scene, leaf: Leaf, choice: str, place: Span) -> bool:
    """And not only spelt like it."""
    outline, (start, end) = scene.outline, place
    written = outline.text.as_written(start, end)
    if written == "$":
        return not DEFAULT.regex(_SHARES_THE_DOLLAR_SIGN, re.IGNORECASE).search(str(leaf.value))
    # A code such as "ALL" or "TRY" is a word in small letters.
    if choice.isupper() and len(choice) <= 3 and written.islower():
        return bool(outline.mentions_in(max(0, start - 2), end + 2))
    if fold(choice) not in scene.lexicon.words("meaning.degrees"):
        return True
    # "Low priority" and a bare "low" name a priority, and "toner is running low" doesn't.
    item = outline.clauses.items.at(start)
    others = outline.words(range(max(item.start, start - 40), start)) + outline.words(range(end, item.stop)[:40])
    name = name_words(field_name(leaf.path))
    is_bare = scene.lexicon.words("grammar.fillers").issuperset(others)
    # As "priced" is from "price".
    is_derived = any(word.startswith(one) for word in others for one in name if len(one) > 3)
    return is_bare or is_derived or not senses(name).isdisjoint(senses(tuple(others), scene.lexicon))


def choice_is_named(task: Task, draft: Draft) -> Iterator[Objection]:
    for leaf in draft.grounding.unchecked:
        choices = leaf.field.choices or ()
        if len(choices) >= _LEAST_NAMES and not leaf.field.derived and (names := _names(tuple(map(str, choices)))):
            yield from names.objections(leaf, draft.source.text)


class _Names:
    def __init__(self, choices: tuple[str, ...]) -> None:
        self._choices = choices
        self._index = NameIndex(enumerate(choices))
        self._meanings = Meanings(choices)

    def objections(self, leaf: Leaf, text: str) -> Iterator[Objection]:
        chosen, words = self._choices.index(str(leaf.value)), self._index.words_in(text)
        names, own = self._index.names, self._index.names[chosen]
        said = own.words & words
        # Another name that has the same words of the text is as likely: "bolígrafos", in red and in blue.
        rivals = [name.row for name in names if name is not own and said <= name.words and own.words - words]
        if own.is_same_thing(words) and not rivals:
            return
        nearness = None if own.head & said else self._meanings.nearness(_phrases(text))
        if nearness is not None and _is_meant(nearness, chosen):
            return
        shared = sorted((name for name in names if name.head & words), key=lambda name: -len(name.words & words))
        ranked = [name.row for name in shared] or ([] if nearness is None else (-nearness.max(axis=0)).argsort())
        yield NOT_NAMED.at(leaf.path, value=leaf.value, candidates=[self._choices[at] for at in ranked[:CANDIDATES]])


@lru_cache(maxsize=32)
def _names(choices: tuple[str, ...]) -> _Names | None:
    """None where they are codes or identifiers, such as "EUR" or "late_delivery"."""
    names = sum(len(choice) > 2 and "_" not in choice and any(map(str.islower, choice)) for choice in choices)
    return _Names(choices) if names >= 0.8 * len(choices) else None


def _phrases(text: str) -> list[str]:
    words = re.findall(r"[^\W\d]+", text)
    runs = (words[at : at + length] for at in range(len(words)) for length in (1, 2, 3))
    return list(dict.fromkeys(" ".join(run) for run in runs if len(run[0]) > 2 and len(run[-1]) > 2))[:_MOST_PHRASES]


def _is_meant(nearness: Any, chosen: int) -> bool:
    near, others = nearness[:, chosen], nearness[:, [at for at in range(nearness.shape[1]) if at != chosen]]
    return bool(((near >= _NEAR) & (near - others.max(axis=1) >= _NEARER)).any())


def against_the_text(scene: Scene, entry: Entry, value: FieldValue) -> Objection | None:
    """A flag is objected to only where every place that speaks of it says the opposite."""
    opposed = None
    for said, span in scene.side(_Stances).of(value.name, entry):
        if said is not (not value.leaf.value):
            return None
        opposed = opposed or span
    return opposed and scene.objection(AGAINST_THE_TEXT, value, opposed, opposed)


class _Stances:
    """What the text says of each flag: yes, no, or something that is neither."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._outline, self._lexicon = scene, scene.outline, scene.lexicon
        self._found: dict[FieldName, list[_Stance]] = {}
        self._by_item: dict[object, dict[int, list[_Stance]]] = {}

    def of(self, name: FieldName, entry: Entry) -> Iterable[_Stance]:
        """Where there are several entries, only what is said beside this one's name."""
        if all(len(one.group.entries) == 1 for one in (entry, entry.record or entry)):
            return self._stances(name)
        if name not in self._found:
            self._found[name] = list(self._stances(name))
        if entry.anchor is None or not self._found[name]:
            return []
        if (name, entry.group) not in self._by_item:
            self._by_item[name, entry.group] = self._placed(name, entry.group.stretches(entry.anchor.field, "items"))
        by_item, items = self._by_item[name, entry.group], entry.anchor.places.within("items")
        # A name that comes again may be another entry's.
        is_spoken_of = len(items) <= MOST_PLACES and all(index in by_item for index in items)
        return [stance for index in items for stance in by_item[index]] if is_spoken_of else []

    def _placed(self, name: FieldName, named: set[int]) -> dict[int, list[_Stance]]:
        clauses, placed = self._outline.clauses, defaultdict(list)
        for stance in self._found[name]:
            last = stance[1][1] - 1
            index, first = clauses.items.index(last), clauses.items.index(clauses.sentences.at(last).start)
            owner = next((at for at in range(index, max(first, index - 3) - 1, -1) if at in named), None)
            if owner is not None:
                placed[owner].append(stance)
        return placed

    def _stances(self, name: FieldName) -> Iterator[_Stance]:
        for (start, end), is_opposite in self._mentions(name):
            if self._scene.is_own(start):
                said, span = self._stance(start, end)
                yield (said if said is None else said != is_opposite), span
        for phrase in self._lexicon.regex(_WAITING).finditer(self._outline.plain) if "urgent" in name.topics else ():
            yield bool(phrase["urgent"]), phrase.span()

    def _mentions(self, name: FieldName) -> Iterator[tuple[Span, bool]]:
        words = telling(name.words)
        is_one_thing = len(words) == 1 or not DEFAULT.words("meaning.included").isdisjoint(words[-1:])
        qualities = name.topics & QUALITIES if is_one_thing else frozenset()
        if not qualities and len("".join(words)) > 2:
            yield from ((self._outline.span(match), False) for match in self._scene.source.every_text(" ".join(words)))
        for word, start, end in self._outline.text.words if len(words) == 1 or qualities else ():
            if (is_opposite := _is_opposite(word, words[0], len(words), qualities, self._lexicon)) is not None:
                yield (start, end), is_opposite

    def _stance(self, start: int, end: int) -> _Stance:
        outline, regex = self._outline, self._lexicon.regex
        negated = is_negated(outline, start)
        if answer := regex(_ANSWER).match(outline.plain, end):
            return (not any(answer.groups()) if negated is False else None), (start, answer.end())
        item = outline.clauses.items.at(start)
        span = outline.text.words_in(max(item.start, start - 30), end)[0].start, end
        is_a_heading = bool(self._scene.source.cells) and not any(
            map(str.isdigit, outline.plain[max(item.start, start - 80) : min(item.stop, end + 80)])
        )
        before = outline.text.before(start, 16)
        is_open = regex(_UNDECIDED_AFTER).match(outline.plain, end) or regex(_UNDECIDED_BEFORE).search(before)
        if negated is None or is_a_heading or (is_open and not negated) or not is_asserted(outline, start):
            return None, span
        is_withdrawn = any(one.force in ("cancelled", "replaced") for one in self._scene.withdrawals.over(start, end))
        if is_withdrawn and not negated and outline.mentions_in(item.start, min(item.stop, end + 40)):
            return None, span
        return not (negated or is_withdrawn), span


@lru_cache(maxsize=8192)
def _is_opposite(word: str, name: str, length: int, qualities: frozenset[str], lexicon: Lexicon) -> bool | None:
    """None if the word says nothing of the flag. `name` is the first word of its name, which has `length` in all."""
    if qualities & topics_of([word], lexicon) or (length == 1 and _is_derived(word, name)):
        return False
    opposite = lexicon.regex(_OPPOSITE).fullmatch(word)
    return True if opposite and (opposite[1] == name or qualities & topics_of([opposite[1]], lexicon)) else None


def _is_derived(word: str, name: str) -> bool:
    """As "amueblar" is from "amueblado"."""
    shared = max(6, len(name) - 3, len(word) - 3)
    return len(name) >= shared and word.startswith(name[:shared])
