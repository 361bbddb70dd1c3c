"""A flag or a choice that goes against what the text says of it."""

import os.path
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from cotejar.checks.draft import Draft, occurrences
from cotejar.checks.meaning.entries import MOST_PLACES, Entry, Group, Name, Scene, Value
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.schema import Leaf
from cotejar.text.denials import is_asserted, is_negated
from cotejar.text.folding import Claims, Span
from cotejar.text.grammar import is_light
from cotejar.text.topics import QUALITIES, name_words, telling, topics_of

# JOINED: A choice that the text doesn't name, where it names another.

OTHER_CHOICE = Kind(
    "other_choice",
    Reason.CONTRADICTED,
    tr("the text names {other!j} and not {value!j}: {words!j}"),
)

# Choices that stand for whatever the rest don't cover, so that the word itself names nothing.
_CATCH_ALLS = {
    "es": ("otro", "otra", "otros", "otras", "ninguno", "ninguna", "general", "varios", "desconocido"),
    "en": ("other", "others", "none", "general", "misc", "unknown"),
}
_SHARES_THE_DOLLAR_SIGN = re.compile(r"ars|aud|brl|cad|clp|cop|cup|dop|hkd|mxn|nzd|sgd|twd|uyu|peso|d[oó]ll?ar", re.I)
_NAMELESS = frozenset(word for words in _CATCH_ALLS.values() for word in words)


def other_choices(scene: Scene, groups: Sequence[Group]) -> Iterator[tuple[Draft, Objection]]:
    """Words that another value has taken name nothing else: "Red Lion" as a customer is no colour."""
    entries = [entry for group in groups for entry in group.entries]
    unnamed = [(entry.draft, leaf) for entry in entries for leaf in entry.leaves if _is_unnamed(leaf, entry.draft)]
    if not unnamed:
        return
    every = {value.places for entry in entries for value in entry.values}
    taken = Claims(len(scene.outline.plain), (span for places in every for span in places))
    named: dict[object, tuple[str, Span] | None] = {}
    for draft, leaf in unnamed:
        # "Exchange rate" doesn't speak against `wrong_exchange_rate`.
        own = set(name_words(str(leaf.value)))
        choices = tuple(
            one for one in leaf.field.choices or () if isinstance(one, str) and not own >= {*name_words(one)}
        )
        if (leaf.value, choices) not in named:
            named[leaf.value, choices] = next(_named(scene, leaf, choices, taken), None)
        if rival := named[leaf.value, choices]:
            other, place = rival
            text = scene.outline.text
            said = {"value": leaf.value, "other": other, "words": text.as_written(*place)}
            yield draft, OTHER_CHOICE.at(leaf.path, [text.locate(*place)], **said)


def _is_unnamed(leaf: Leaf, draft: Draft) -> bool:
    is_chosen = isinstance(leaf.value, str) and bool(leaf.field.choices) and not leaf.field.derived
    return is_chosen and not occurrences(leaf, draft.source)


def _named(scene: Scene, leaf: Leaf, choices: Sequence[str], taken: Claims) -> Iterator[tuple[str, Span]]:
    outline = scene.outline
    for choice in choices:
        if choice.lower() in _NAMELESS or is_light(choice.lower()):
            continue
        for match in islice(occurrences(replace(leaf, value=choice), scene.source), MOST_PLACES):
            start, end = place = outline.span(match)
            # Many currencies share the dollar's sign, and a code such as "ALL" or "TRY" is a word in small letters.
            written = outline.text.as_written(start, end)
            is_a_word = choice.isupper() and len(choice) <= 3 and written.islower()
            is_its_own_sign = written == "$" and _SHARES_THE_DOLLAR_SIGN.search(str(leaf.value))
            is_it = not is_its_own_sign and (not is_a_word or bool(outline.mentions_in(max(0, start - 2), end + 2)))
            is_own = outline.parts.kind_at(start) not in ("quoted", "signature")
            is_free = is_it and is_own and taken.is_free(start, end)
            if is_free and not any(scene.withdrawals.over(start, end)) and is_negated(outline, start) is False:
                yield choice, place


# JOINED: A flag that goes against every place where the text speaks of it.

AGAINST_THE_TEXT = Kind("flag_contradicted", Reason.CONTRADICTED, tr("{value!j} goes against {words!j}"))

_OPPOSITE = re.compile(r"(?:un|non|im|in|des)(\w{4,})")
_ANSWER = re.compile(
    r" ?[:=?|\t-][ \t]*(?:(?P<no>no|n|none|not \w+|false|falso|0|nope|low|baja|ningun[oa])|yes|y|si|true|1)\b(?= ?(?:$"
    r"|[^\w ]))|,? (?P<no2>no|not)(?= ?(?:$|[^\w :])| thanks| gracias)"
    r"|(?: [a-z]{4,})? (?:(?:is|are|was|will|ya|lo|la) )?(?P<no3>not|isn't|aren't|won't|no longer|no) (?:be |es |esta "
    r"|va |l[oa] )?(?:includ|inclu|need|neces|requir|want|quer|quier|hace falta|allow|permit|admit|welcome|availab"
    r"|disponib|es\b)"
)
_UNDECIDED_AFTER = re.compile(
    r" ?[:=|\t] ?(?:$|\n|n/a|\?|pend|tb[cd])|(?: \w+)? (?:not|isn't|aren't|no|free)\b|[ -]free\b"
)
_UNDECIDED_BEFORE = re.compile(
    r"(?:\b(?:be|being|get|once|partly|partially|half|less|maybe|perhaps|ser|sera|sea|parcialmente|menos|quizas?"
    r"|pendiente de)|\[ ?\]|☐) $"
)
_CAN_WAIT = re.compile(
    r"\b(?:can(?P<not>'t|not)? wait|(?P<no>no )?puede esperar|take your time|cuando (?:podais|puedas|puedan?))\b"
)

_Stance = tuple[bool | None, Span]


def against_the_text(scene: Scene, entry: Entry, value: Value) -> Objection | None:
    opposed = None
    for said, span in scene.side(_Stances).of(value.name, entry):
        if said is not (not value.leaf.value):
            return None
        opposed = opposed or span
    return opposed and scene.objection(AGAINST_THE_TEXT, value, opposed, opposed)


def _is_derived(word: str, name: str) -> bool:
    """As "amueblar" is from "amueblado"."""
    shared = len(os.path.commonprefix((word, name)))  # noqa: RUF071
    return shared >= max(6, len(name) - 3, len(word) - 3)


class _Stances:
    """What the text says of each flag: yes, no, or something that is neither."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._outline = scene, scene.outline
        self._found: dict[Name, list[_Stance]] = {}
        self._by_item: dict[object, dict[int, list[_Stance]]] = {}

    def of(self, name: Name, entry: Entry) -> Iterable[_Stance]:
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

    def _placed(self, name: Name, named: set[int]) -> dict[int, list[_Stance]]:
        clauses, placed = self._outline.clauses, defaultdict(list)
        for stance in self._found[name]:
            index, first = (
                clauses.items.index(stance[1][1] - 1),
                clauses.items.index(clauses.sentences.at(stance[1][1] - 1).start),
            )
            owner = next((at for at in range(index, max(first, index - 3) - 1, -1) if at in named), None)
            if owner is not None:
                placed[owner].append(stance)
        return placed

    def _stances(self, name: Name) -> Iterator[_Stance]:
        outline = self._outline
        for (start, end), is_opposite in self._mentions(name):
            if outline.parts.kind_at(start) not in ("quoted", "signature"):
                said, span = self._stance(start, end)
                yield (said if said is None else said != is_opposite), span
        for phrase in _CAN_WAIT.finditer(outline.plain) if "urgent" in name.topics else ():
            yield bool(phrase["not"] or phrase["no"]), phrase.span()

    def _mentions(self, name: Name) -> Iterator[tuple[Span, bool]]:
        words = telling(name.words)
        qualities = name.topics & QUALITIES if len(words) == 1 or words[-1:] == ["included"] else frozenset()
        if not qualities and len("".join(words)) > 2:
            yield from ((self._outline.span(match), False) for match in self._scene.source.every_text(" ".join(words)))
        for word in self._outline.text.words if len(words) == 1 or qualities else ():
            stem = opposite[1] if (opposite := _OPPOSITE.fullmatch(word.text)) else None
            if qualities & topics_of([word.text]) or (len(words) == 1 and _is_derived(word.text, words[0])):
                yield (word.start, word.end), False
            elif stem and (stem == words[0] or qualities & topics_of([stem])):
                yield (word.start, word.end), True

    def _stance(self, start: int, end: int) -> _Stance:
        outline = self._outline
        if answer := _ANSWER.match(outline.plain, end):
            is_no = bool(answer["no"] or answer["no2"] or answer["no3"])
            return (not is_no if is_negated(outline, start) is False else None), (start, answer.end())
        item = outline.clauses.items.at(start)
        span = outline.text.words_in(max(item.start, start - 30), end)[0].start, end
        is_a_heading = bool(self._scene.source.cells) and not any(
            map(str.isdigit, outline.plain[max(item.start, start - 80) : min(item.stop, end + 80)])
        )
        is_open = _UNDECIDED_AFTER.match(outline.plain, end) or _UNDECIDED_BEFORE.search(outline.text.before(start, 16))
        negated = is_negated(outline, start)
        if negated is None or is_a_heading or (is_open and not negated) or not is_asserted(outline, start):
            return None, span
        is_withdrawn = any(one.force in ("cancelled", "replaced") for one in self._scene.withdrawals.over(start, end))
        return (
            None
            if is_withdrawn and not negated and outline.mentions_in(item.start, min(item.stop, end + 40))
            else not (negated or is_withdrawn)
        ), span
