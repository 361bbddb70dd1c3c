"""Something of the same shape as the entries, listed with them, that none of them holds."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from cotejar.records.checks.meaning.entries import Group, Scene
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.text.folding import Word
from cotejar.text.spans import Claims
from cotejar.text.structure.denial import is_asserted, is_negator
from cotejar.text.structure.mentions import Mention
from cotejar.text.structure.topics import DURATIONS, MOMENTS, MONEY, NUMBERED, PEOPLE, topics_of
from cotejar.text.structure.words import ADDING, COPULAS, HOLDING, JOINERS, PREPOSITIONS, asks, is_light

LEFT_OUT = Kind(
    "left_out",
    Reason.INCOMPLETE,
    "the text also lists {words!a}, which was not read",
    "el mensaje también trae {words!a}, que no se ha leído",
)

_BULLET = re.compile(r"[ \t]*(?:[-*•·]|\d{1,3}[.)]) ")
_SUMMING = MONEY - {"price"} | NUMBERED | MOMENTS - {"start", "end"} | {"paid", "count"}
_MOST_SHOWN = 5
_LONGEST_ITEM = 300


class _Shape(NamedTuple):
    # Of the first mention that matters in the item: what it is, and the word that leads to it.
    kind: str
    link: str


def left_out(scene: Scene, group: Group, groups: Sequence[Group]) -> Iterator[Objection]:
    """`groups` are all those of the text: what any of them holds was read."""
    unread = _Listing(scene, group, groups).unread() if group.fields else []
    if unread:
        text = scene.outline.text
        spans = [text.locate(words[0].start, words[-1].end) for words in unread]
        shown = [" ".join(text.original[start:end].split()) for start, end in spans[:_MOST_SHOWN]]
        yield LEFT_OUT.at(group.path, spans, words=shown, count=len(spans))


class _Listing:
    def __init__(self, scene: Scene, group: Group, groups: Sequence[Group]) -> None:
        self._scene, self._group, self._outline = scene, group, scene.outline
        self._items = scene.outline.clauses.items
        every = {places for one in groups for found in one.fields.values() for places in found}
        self._own = Claims(
            len(self._outline.plain), (span for found in group.fields.values() for one in found for span in one)
        )
        self._taken = Claims(len(self._outline.plain), (span for one in every for span in one))
        self._has_phrases = any(entry.phrases for entry in group.entries)
        self._named = group.stretches(group.anchor_field or next(iter(group.fields)), "items")

    def unread(self) -> list[list[Word]]:
        models = {index: mention for index in sorted(self._named) if (mention := self._read_mention(index))}
        found = self._unread_figures(models) if models else self._unread_words()
        return [words[words[0].text in JOINERS :] for words in map(self._words, sorted(found))]

    def _words(self, index: int) -> list[Word]:
        item = self._items[index]
        return self._outline.text.words_in(item.start, min(item.stop, item.start + _LONGEST_ITEM))

    def _mentions(self, index: int) -> list[Mention]:
        item = self._items[index]
        return self._outline.mentions_in(item.start, min(item.stop, item.start + _LONGEST_ITEM))

    def _read_mention(self, index: int) -> Mention | None:
        return next((one for one in self._mentions(index) if not self._own.is_free(one.start, one.end)), None)

    def _shape(self, mention: Mention) -> _Shape:
        if mention.heading is not None:
            return _Shape("cell", " ".join(mention.heading))
        if mention.kind in ("count", "measure") and mention.noun:
            return _Shape("counted", "")
        lead = [word.text for word in mention.lead if word.text not in JOINERS]
        link = (
            ""
            if not lead or (not self._has_phrases and lead[-1] not in PREPOSITIONS)
            else lead[-1]
            if is_light(lead[-1])
            else "word"
        )
        return _Shape(
            "number"
            if mention.kind in ("count", "money")
            and mention.heading is None
            and link == "word"
            and self._is_a_line(mention.start)
            else mention.kind,
            link,
        )

    def _is_a_line(self, position: int) -> bool:
        return self._outline.clauses.lines.at(position).start == self._items.at(position).start

    def _unread_figures(self, models: dict[int, Mention]) -> Iterator[int]:
        clauses = self._outline.clauses
        shapes = {self._shape(one) for one in models.values()}
        topics = {topic for one in models.values() for topic in one.topics}
        leads = {tuple(word.text for word in one.lead) for one in models.values()}
        sentences = {clauses.sentences.index(one.start) for one in models.values()}
        blocks = {clauses.paragraphs.index(one.start) for one in models.values() if self._is_a_line(one.start)}
        parts = {self._outline.parts.kind_at(one.start) for one in models.values()}
        for index in dict.fromkeys(self._items.index(one.start) for one in self._outline.mentions):
            mention = next((one for one in self._mentions(index) if self._shape(one) in shapes), None)
            if (
                mention is None
                or not self._is_unread(index, mention, models)
                or not self._is_asked_for(mention, topics)
            ):
                continue
            is_in_the_list = clauses.sentences.index(mention.start) in sentences
            is_in_the_block = self._is_a_line(mention.start) and clauses.paragraphs.index(mention.start) in blocks
            lead = tuple(word.text for word in mention.lead)
            if self._shape(mention).kind == "counted":
                is_plain = all(map(is_light, lead)) and (COPULAS | HOLDING | PREPOSITIONS).isdisjoint(lead[-2:])
                is_requested = any(asks(word) or word in ADDING | JOINERS for word in lead)
                is_listed = (bool(lead) and lead in leads) or (
                    is_plain and (is_in_the_list or is_in_the_block or is_requested or self._is_a_line(mention.start))
                )
            else:
                is_listed = (
                    is_in_the_list
                    or is_in_the_block
                    or (self._shape(mention).link not in ("", "word") and self._is_beside(index, models))
                )
            if is_listed and self._outline.parts.kind_at(mention.start) in parts:
                yield index

    def _is_beside(self, index: int, models: dict[int, Mention]) -> bool:
        return index - 1 in models or index + 1 in models

    def _is_unread(self, index: int, mention: Mention, models: dict[int, Mention]) -> bool:
        if index in models or self._scene.withdrawals.forebear(mention):
            return False
        if not self._has_phrases:
            return self._taken.is_free(mention.start, mention.end)
        # Its own words are new, or else its figure is.
        words = [word for word in self._words(index) if not is_light(word.text) and not word.text[0].isdigit()]
        is_taken = not self._taken.is_free(mention.start, mention.end)
        is_continued = index - 1 in self._named and index - 1 not in models
        return bool(words) and not (
            is_taken and (is_continued or any(not self._taken.is_free(*word[1:]) for word in words))
        )

    def _is_asked_for(self, mention: Mention, topics: set[str]) -> bool:
        """Not a sum, a delay or the people whom the rest is for, unless the entries are such things too."""
        words = self._words(self._items.index(mention.start))
        role = mention.topics if mention.heading is None else topics_of([word.text for word in words[:2]]) & MONEY
        is_other = (role - topics) & (
            PEOPLE | DURATIONS | {"percent"} if mention.noun and mention.kind != "money" else _SUMMING
        )
        is_a_size = mention.kind == "measure" and len(mention.noun) == 1
        end = mention.noun[-1].end if mention.noun else mention.end
        is_a_subject = bool(mention.noun) and any(word.text in COPULAS | HOLDING for word in words if word.start >= end)
        is_negated = any(is_negator(self._outline, word) for word in words)
        is_plain = self._scene.stands(mention) and (
            is_asserted(self._outline, mention.start)
            or any(asks(word.text) for word in words)
            or words[0].text in JOINERS
        )
        return is_plain and not (is_other or is_a_size or is_a_subject or is_negated)

    def _unread_words(self) -> Iterator[int]:
        """In a list of bare words: another bullet, or the word that "and" or a comma joins to one that was read."""
        for index in {at + step for at in self._named for step in (-1, 1)} - self._named:
            words = [word for word in self._words(index) if word.text not in JOINERS]
            if not words or not self._taken.is_free(words[0].start, words[-1].end):
                continue
            beside = [near for near in (index - 1, index + 1) if near in self._whole]
            item, sentences = self._items[index], self._outline.clauses.sentences
            is_a_bullet = _BULLET.match(self._outline.plain, item.start) and any(
                _BULLET.match(self._outline.plain, self._items[near].start) for near in beside
            )
            in_sentence = [
                near
                for near in (index - 1, index + 1)
                if near in self._named and self._items[near].start in sentences.at(item.start)
            ]
            is_joined = (
                len(in_sentence) == 2 or (self._words(index)[0].text in JOINERS and index - 1 in in_sentence)
            ) and any(near in self._whole for near in in_sentence)
            is_short = len(words) <= 3 and not any(is_light(word.text) for word in words[-2:])
            is_standing = not any(self._scene.withdrawals.over(words[0].start, words[-1].end))
            if (is_a_bullet or (is_joined and is_short)) and is_standing:
                yield index

    @cached_property
    def _whole(self) -> set[int]:
        """The items that hold a value and little else."""
        return {
            index
            for index in self._named
            if all(
                is_light(word.text) or word.text.isdigit() or not self._own.is_free(*word[1:])
                for word in self._words(index)
            )
        }
