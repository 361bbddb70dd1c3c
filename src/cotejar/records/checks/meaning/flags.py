"""A flag that goes against every place where the text speaks of it."""

import os.path
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from cotejar.records.checks.meaning.entries import MOST_PLACES, Entry, Name, Scene, Value
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.text.spans import Span
from cotejar.text.structure.naming import telling
from cotejar.text.structure.topics import QUALITIES, topics_of
from cotejar.text.withdrawal.denial import is_asserted, is_negated

AGAINST_THE_TEXT = Kind(
    "flag_contradicted", Reason.CONTRADICTED, "{value!r} goes against {words!r}", "{value!r} contradice {words!r}"
)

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
