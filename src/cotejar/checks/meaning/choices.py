"""A flag or a choice that goes against what the text says of it, and a name from a long list that it lacks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from cotejar.checks.draft import Draft
from cotejar.checks.meaning.entries import MOST_PLACES, Entry, EntryGroup, FieldName, FieldValue, Scene, named
from cotejar.checks.names import CANDIDATES, Meanings, NameIndex
from cotejar.lang import DEFAULT, Lexicon
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.schema import Leaf
from cotejar.schema.shapes import field_name
from cotejar.task import Task
from cotejar.text.folding import DIGIT, Span, fold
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

_SHARES_THE_DOLLAR_SIGN = "(?i)ars|aud|brl|cad|clp|cop|cup|dop|hkd|mxn|nzd|sgd|twd|uyu|<meaning.dollar_names>"
_ARTICLES = ("numbers.articles", "numbers.indefinite")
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
_Groups = Sequence[EntryGroup]


def other_choices(scene: Scene, groups: _Groups) -> Iterator[tuple[Draft, Objection]]:
    """Words that another value has taken name nothing else: "Red Lion" as a customer is no colour."""
    chosen = [(entry, leaf) for one in groups for entry in one.entries for leaf in entry.leaves if leaf.field.choices]
    rivals: dict[object, tuple[str, Span] | None] = {}
    for entry, leaf in chosen:
        if isinstance(leaf.value, str) and not leaf.field.derived and not entry.draft.grounding.occurrences(leaf):
            choices = _rivals(leaf.value, tuple([one for one in leaf.field.choices or () if isinstance(one, str)]))
            if (key := (field_name(leaf.path), leaf.value, choices)) not in rivals:
                rivals[key] = next(_named(scene, leaf, choices, groups), None)
            if rival := rivals[key]:
                said = {"value": leaf.value, "other": rival[0], "words": scene.text.as_written(*rival[1])}
                yield entry.draft, OTHER_CHOICE.at(leaf.path, [scene.text.locate(*rival[1])], **said)


@lru_cache(maxsize=1024)
def _rivals(chosen: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    """Not those that it only narrows: "verify my identity" doesn't speak against `why_verify_identity`."""
    own = name_words(chosen)
    form = DEFAULT.regex(f"(?:{'|'.join(re.escape(word) + '+' for word in own)})<inflection.verb_endings>?")

    def is_within(words: tuple[str, ...]) -> bool:
        # A lone letter, as in "plan A", is no article.
        telling = [word for word in words if len(word) == 1 or word not in DEFAULT.words("grammar.determiners")]
        return all(word in own or (len(word) > 5 and form.fullmatch(word)) for word in telling or words)

    # "A" or "M" would find any article or initial.
    names = (one for one in choices if len(one) > 1 or one.isdigit())
    return tuple(one for one in names if not is_within(name_words(one)))


def _named(scene: Scene, leaf: Leaf, choices: Sequence[str], groups: _Groups) -> Iterator[tuple[str, Span]]:
    """The choices that the text names, each with its place."""
    for choice in filter(scene.source.every_text, choices):
        for place in map(scene.text.span, islice(scene.source.every_text(choice), MOST_PLACES)):
            is_free = scene.is_own(place[0]) and scene.claims(*groups).is_free(*place)
            is_meant = is_free and not scene.withdrawals.over(*place) and scene.is_negated(place[0]) is False
            if is_meant and _is_the_choice(scene, leaf, choice, *place):
                yield choice, place


def _is_the_choice(scene: Scene, leaf: Leaf, choice: str, start: int, end: int) -> bool:
    """And not only spelt like it."""
    written, is_an_article = scene.text.as_written(start, end), scene.plain[start:end] in scene.listed(*_ARTICLES)
    if is_an_article or scene.is_light(choice.lower()) or fold(choice) in DEFAULT.words("meaning.catch_alls"):
        return False
    if written == "$":
        return not DEFAULT.regex(_SHARES_THE_DOLLAR_SIGN).search(str(leaf.value))
    # A code such as "ALL" or "TRY" is a word in small letters.
    if choice.isupper() and len(choice) <= 3 and written.islower():
        return bool(scene.mentions_in(max(0, start - 2), end + 2))
    if fold(choice) not in scene.listed("meaning.degrees"):
        return True
    # "Low priority" and a bare "low" name a priority, and "toner is running low" doesn't.
    item, name, tokens_in = scene.clauses.items.at(start), named(field_name(leaf.path)), scene.text.tokens_in
    others = (*tokens_in(max(item.start, start - 40), start), *tokens_in(end, min(item.stop, end + 40)))
    # As "priced" is from "price".
    is_derived = any(word.startswith(one) for word in others for one in name.words if len(one) > 3)
    is_bare = scene.listed("grammar.fillers").issuperset(others)
    return is_bare or is_derived or not name.senses.isdisjoint(senses(others, scene.lexicon))


def choice_is_named(task: Task, draft: Draft) -> Iterator[Objection]:
    for leaf in draft.grounding.unchecked:
        if len(leaf.field.choices or ()) >= _LEAST_NAMES and not leaf.field.derived:
            choices = tuple(map(str, leaf.field.choices or ()))
            names = _as_names(choices)
            nearest = names and _nearest_instead(*names, choices.index(str(leaf.value)), draft.source.text)
            if nearest is not None:
                yield NOT_NAMED.at(leaf.path, value=leaf.value, candidates=[choices[at] for at in nearest[:CANDIDATES]])


@lru_cache(maxsize=32)
def _as_names(choices: tuple[str, ...]) -> tuple[NameIndex, Meanings] | None:
    """None where they are codes or identifiers, such as "EUR" or "late_delivery"."""
    names = sum(len(choice) > 2 and "_" not in choice and any(map(str.islower, choice)) for choice in choices)
    return (NameIndex(enumerate(choices)), Meanings(choices)) if names >= 0.8 * len(choices) else None


def _nearest_instead(index: NameIndex, meanings: Meanings, chosen: int, text: str) -> list[int] | None:
    """The names that are nearest to the text, or None if it gives the chosen one."""
    words, own = index.words_in(text), index.names[chosen]
    said = own.words & words
    # Another name that has the same words of the text is as likely: "bolígrafos", in red and in blue.
    has_a_rival = said != own.words and any(name is not own and said <= name.words for name in index.names)
    if own.is_same_thing(words) and not has_a_rival:
        return None
    written = re.findall(r"[^\W\d]+", text)
    runs = (written[at : at + length] for at in range(len(written)) for length in (1, 2, 3))
    phrases = [*dict.fromkeys(" ".join(run) for run in runs if len(run[0]) > 2 and len(run[-1]) > 2)][:_MOST_PHRASES]
    nearness = None if own.head & said else meanings.nearness(phrases)
    if nearness is not None:
        near, others = nearness[:, chosen], nearness[:, [name.row for name in index.names if name is not own]]
        if ((near >= _NEAR) & (near - others.max(axis=1) >= _NEARER)).any():
            return None
    shared = sorted((name for name in index.names if name.head & words), key=lambda name: -len(name.words & words))
    return [name.row for name in shared] or ([] if nearness is None else [*(-nearness.max(axis=0)).argsort()])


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
        self._scene = scene
        self._by_item: dict[object, dict[int, list[_Stance]]] = {}

    def of(self, name: FieldName, entry: Entry) -> Iterable[_Stance]:
        """Where there are several entries, only what is said beside this one's name."""
        if len(entry.group.entries) == len((entry.record or entry).group.entries) == 1:
            return self._stances(name)
        if entry.anchor is None:
            return []
        if (key := (name, entry.group)) not in self._by_item:
            self._by_item[key] = self._placed(name, entry.group.stretches(entry.anchor.field, "items"))
        by_item, items = self._by_item[key], entry.anchor.places.within("items")
        # A name that comes again may be another entry's.
        is_spoken_of = len(items) <= MOST_PLACES and all(index in by_item for index in items)
        return [stance for index in items for stance in by_item[index]] if is_spoken_of else []

    def _placed(self, name: FieldName, with_a_name: set[int]) -> dict[int, list[_Stance]]:
        """By the item that names an entry: that of the stance itself, or one shortly before it in its sentence."""
        clauses, placed = self._scene.clauses, defaultdict(list)
        for said, (start, end) in self._stances(name):
            index, first = clauses.items.index(end - 1), clauses.items.index(clauses.sentences.at(end - 1).start)
            if owners := with_a_name.intersection(range(max(first, index - 3), index + 1)):
                placed[max(owners)].append((said, (start, end)))
        return placed

    def _stances(self, name: FieldName) -> Iterator[_Stance]:
        for (start, end), is_opposite in self._mentions(name):
            if self._scene.is_own(start):
                said, span = self._stance(start, end)
                yield (said if said is None else said != is_opposite), span
        for phrase in self._scene.text.find_all(_WAITING) if "urgent" in name.topics else ():
            yield bool(phrase["urgent"]), phrase.span()

    def _mentions(self, name: FieldName) -> Iterator[tuple[Span, bool]]:
        scene, words = self._scene, telling(name.words)
        is_one_thing = len(words) == 1 or DEFAULT.any_in("meaning.included", words[-1:])
        qualities = name.topics & QUALITIES if is_one_thing else frozenset()
        if not qualities and len("".join(words)) > 2:
            yield from ((scene.text.span(match), False) for match in scene.source.every_text(" ".join(words)))
        for word, start, end in scene.text.words if len(words) == 1 or qualities else ():
            if (is_opposite := _is_opposite(word, words[0], len(words), qualities, scene.lexicon)) is not None:
                yield (start, end), is_opposite

    def _stance(self, start: int, end: int) -> _Stance:
        scene, text, negated = self._scene, self._scene.text, self._scene.is_negated(start)
        if answer := text.match(_ANSWER, end):
            return (not any(answer.groups()) if negated is False else None), (start, answer.end())
        item = scene.clauses.items.at(start)
        span = text.words_in(max(item.start, start - 30), end)[0].start, end
        has_figures = DIGIT.search(text.plain, max(item.start, start - 80), min(item.stop, end + 80))
        is_a_heading = scene.source.cells and not has_figures
        is_open = text.match(_UNDECIDED_AFTER, end) or text.match_before(_UNDECIDED_BEFORE, start, 24)
        if negated is None or is_a_heading or (is_open and not negated) or not scene.is_asserted(start):
            return None, span
        is_withdrawn = any(one.force in ("cancelled", "replaced") for one in scene.withdrawals.over(start, end))
        if is_withdrawn and not negated and scene.mentions_in(item.start, min(item.stop, end + 40)):
            return None, span
        return not (negated or is_withdrawn), span


@lru_cache(maxsize=8192)
def _is_opposite(word: str, name: str, length: int, qualities: frozenset[str], lexicon: Lexicon) -> bool | None:
    """None if the word says nothing of the flag. `name` is the first word of its name, which has `length` in all."""
    # A word may be derived from the name, as "amueblar" is from "amueblado".
    stem = max(6, len(name) - 3, len(word) - 3)
    if qualities & topics_of([word], lexicon) or (length == 1 and len(name) >= stem and word.startswith(name[:stem])):
        return False
    opposite = lexicon.regex(_OPPOSITE).fullmatch(word)
    return True if opposite and (opposite[1] == name or qualities & topics_of([opposite[1]], lexicon)) else None
