"""Something of the same shape as the entries, listed with them, that none of them holds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice

from cotejar.checks.meaning.entries import MOST_PLACES, Entry, EntryGroup, Scene, lead_of
from cotejar.checks.names import main_noun
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.shapes import Path
from cotejar.text.corrections import is_remarked_on
from cotejar.text.denials import is_asserted, is_negated, is_negator
from cotejar.text.folding import Span, Word
from cotejar.text.outline import Mention
from cotejar.text.topics import DURATIONS, MOMENTS, MONEY, NUMBERED, PEOPLE, topics_of

LEFT_OUT = Kind("left_out", Reason.INCOMPLETE, tr("the text also lists {words!l}, which was not read"))

_BULLET = re.compile(r"[ \t]*(?:[-*•·]|\d{1,3}[.)]) ")
# What such lines and nouns give is said of the whole list.
_SUMS = (MONEY | NUMBERED | MOMENTS | {"paid", "count"}) - {"price", "start", "end"}
_CIRCUMSTANCES = PEOPLE | DURATIONS | {"percent"}
_TOTALS = {"total", "subtotal"}
_CELL_END = re.compile(r"\s*[\t|]\s*| {2,}")
_LEAST_CELLS = 3
_COUNTED = ("counted", "")
_MOST_SHOWN = 5
_LONGEST_ITEM = 300


def left_out(
    scene: Scene, judged: Sequence[EntryGroup], groups: Sequence[EntryGroup]
) -> Iterator[tuple[EntryGroup | None, Objection]]:
    """What each of the `judged` lacks. None stands for a list that no record has.

    `groups` are all those of the text, that of the records first: what any of them holds was read.
    """
    by_field = defaultdict(list)
    for group in judged:
        by_field[tuple(step if isinstance(step, str) else 0 for step in group.path)].append(group)
    # The lists of one field are judged as one, in a single pass over the text.
    for path, alike in by_field.items():
        whole = EntryGroup(path, [entry for group in alike for entry in group.entries])
        is_open = whole.fields and not all(_adds_up(scene, group) for group in alike)
        unread = _in_its_table(scene, whole, _Listing(scene, whole, groups).unread()) if is_open else []
        is_one_record = not path or len(groups[0].entries) == 1
        by_item = _entries_by_item(whole) if unread and not (is_one_record and len(alike) == 1) else {}
        lacking: defaultdict[EntryGroup | None, list[Span]] = defaultdict(list)
        for span in unread:
            lacking[_list_beside(scene, span, by_item) or (alike[0] if is_one_record else None)].append(span)
        for owner, spans in lacking.items():
            yield owner, _objection(scene, owner.path if owner else (), spans)


def _adds_up(scene: Scene, group: EntryGroup) -> bool:
    """Whether the entries' amounts give their record's net amount or total, which shows that none is missing."""
    sums: defaultdict[str, Decimal] = defaultdict(Decimal)
    for value in (value for entry in group.entries for value in entry.values):
        if value.is_number and not value.name.counts:
            sums[value.field] += Decimal(str(value.leaf.value))
    record = group.entries[0].record
    totals = (one for one in (record.values if record else ()) if one.is_number and one.name.topics & _TOTALS)
    return any(one.leaf.value and Decimal(str(one.leaf.value)) in sums.values() for one in totals)


def _in_its_table(scene: Scene, group: EntryGroup, unread: list[Span]) -> list[Span]:
    """Of a list that was read from a table's rows, only another such row can be missing, and none past the totals."""
    text, lines = scene.outline.text, scene.outline.clauses.lines

    def written(index: int) -> str:
        return text.as_written(lines[index].start, lines[index].stop)

    def cells(index: int) -> int:
        return len(_CELL_END.split(written(index).strip()))

    places = [entry.anchor.places.first for entry in group.entries if entry.anchor] if unread else []
    rows = sorted({lines.index(place[0]) for place in places if place})
    if (least := min(map(cells, rows), default=0)) < _LEAST_CELLS:
        return unread

    def is_a_row(index: int) -> bool:
        between = range(rows[-1] + 1, index + 1) if index > rows[-1] else range(index, rows[0])
        is_apart = any(_TOTALS & topics_of(scene.outline.words(lines[at])[:3], scene.lexicon) for at in between)
        return cells(index) >= max(least - 1, _LEAST_CELLS) and not is_apart

    return [span for span in unread if is_a_row(lines.index(span[0]))]


def _objection(scene: Scene, path: Path, unread: Sequence[Span]) -> Objection:
    text = scene.outline.text
    shown = [" ".join(text.as_written(*span).split()) for span in unread[:_MOST_SHOWN]]
    return LEFT_OUT.at(path, [text.locate(*span) for span in unread], words=shown, count=len(unread))


def _entries_by_item(whole: EntryGroup) -> dict[int, list[Entry]]:
    """By the number of an item, the entries whose values all stand in it."""
    found = defaultdict(list)
    for entry in whole.entries:
        items = sorted((one.places.within("items") for one in entry.values if not one.is_flag), key=len)
        for index in items[0] if items else ():
            if all(index in others for others in items):
                found[index].append(entry)
    return found


def _list_beside(scene: Scene, span: Span, by_item: dict[int, list[Entry]]) -> EntryGroup | None:
    """That which it goes on from, or leads into. Words before it in its item may open another list."""
    clauses = scene.outline.clauses
    index, paragraph = clauses.items.index(span[0]), clauses.paragraphs.at(span[0])
    item, following = clauses.items[index], clauses.items[index + 1]
    goes_on = item.start > paragraph.start and scene.is_light(*scene.outline.words(range(item.start, span[0])))
    is_above = following.start in paragraph and following.start == clauses.lines.at(span[0]).stop
    leads_in = is_above or following.start in clauses.sentences.at(span[0])
    entries = (goes_on and by_item.get(index - 1)) or (leads_in and by_item.get(index + 1))

    def last_named(entry: Entry) -> int:
        """Two records may have the same line, and then it is that of the one named last."""
        anchor = entry.record and entry.record.anchor
        places = islice(anchor.places if anchor else (), MOST_PLACES)
        return max((start for start, _ in places if start < span[0]), default=-1)

    return max(entries, key=last_named).group if entries else None


class _Listing:
    """The items of a text, and which of them a group has read."""

    def __init__(self, scene: Scene, group: EntryGroup, groups: Sequence[EntryGroup]) -> None:
        self._scene, self._outline, self._words = scene, scene.outline, scene.lexicon.words
        self._clauses, self._items = scene.outline.clauses, scene.outline.clauses.items
        self._own, self._taken = scene.claims([group]), scene.claims(groups)
        self._has_phrases = any(entry.phrases for entry in group.entries)
        self._named = group.stretches(group.anchor_field or next(iter(group.fields)), "items")
        read = [one for one in self._outline.mentions if not self._own.is_free(one.start, one.end)]
        # By its item, the first figure that was read there. The others must be like these.
        self._models = {at: one for one in reversed(read) if (at := self._items.index(one.start)) in self._named}
        models = self._models.values()
        self._shapes = set(map(self._shape, models))
        self._topics = {topic for one in models for topic in one.topics}
        self._leads = {_lead(one) for one in models} - {()}
        self._parts = {self._outline.parts.kind_at(one.start) for one in models}
        self._sentences = {self._clauses.sentences.index(one.start) for one in models}
        self._blocks = {self._clauses.paragraphs.index(one.start) for one in models if self._opens_a_line(one.start)}

    def unread(self) -> list[Span]:
        return sorted(set(self._unread_figures() if self._models else self._unread_words()))

    def _unread_figures(self) -> Iterator[Span]:
        """In a list whose entries each have a number, date or code."""
        for one in self._outline.mentions:
            is_like = self._shape(one) in self._shapes and self._outline.parts.kind_at(one.start) in self._parts
            if is_like and self._is_unread(one) and self._is_listed(one) and self._is_asked_for(one):
                words = self._words_of(self._items.index(one.start))
                is_counted = self._shape(one) == _COUNTED or not words
                yield (one.start, one.phrase_end) if is_counted else (words[0].start, words[-1].end)
        yield from self._single_things() if _COUNTED in self._shapes else ()

    def _shape(self, mention: Mention) -> tuple[str, str]:
        """What it is, and the word or kind of word that leads to it."""
        if mention.heading is not None:
            return "cell", " ".join(mention.heading)
        if mention.kind in ("count", "measure") and mention.noun:
            return _COUNTED
        link = next((word for word in reversed(_lead(mention)) if word not in self._words("grammar.joiners")), "")
        if not self._has_phrases:
            return mention.kind, ""
        kind = "number" if mention.kind in ("count", "money") else mention.kind
        is_a_name = link in self._words("grammar.pronouns") and self._is_a_lone_noun(mention)
        return kind, "word" if link and (is_a_name or not self._scene.is_light(link)) else link

    def _is_a_lone_noun(self, mention: Mention) -> bool:
        """What looks like a pronoun names a thing if it is all that a price is said of: "té 1,80 €"."""
        linking = self._words("grammar.joiners", "grammar.determiners", "grammar.prepositions")
        words = [word for word in _lead(mention) if word not in linking]
        return mention.kind == "money" and len(words) == 1 and words[0] in self._words("grammar.pronouns")

    def _is_unread(self, mention: Mention) -> bool:
        index = self._items.index(mention.start)
        is_taken = not self._taken.is_free(mention.start, mention.end)
        if self._scene.withdrawals.forebear(mention) or not self._has_phrases:
            return not is_taken and not self._has_phrases
        if index in self._models:
            is_next = self._follows_a_count(mention)
            return is_next and not is_taken and self._taken.is_free(mention.end, mention.phrase_end)
        # A figure that was read may be another thing's too, if this one's words were not.
        words = [word for word in self._naming(self._words_of(index)) if not word.text[0].isdigit()]
        is_continued = index - 1 in self._named and index - 1 not in self._models
        is_named = any(not self._taken.is_free(word.start, word.end) for word in words)
        return (bool(words) or self._is_a_lone_noun(mention)) and not (is_taken and (is_continued or is_named))

    def _follows_a_count(self, mention: Mention) -> bool:
        """As in "3 mops 6 buckets", with nothing between them."""
        previous = mention.previous
        is_next = previous and previous.noun and mention.start - previous.phrase_end == 1
        return bool(is_next and mention.kind == "count" and mention.noun)

    def _is_listed(self, mention: Mention) -> bool:
        lead = _lead(mention)
        is_in_a_line = self._opens_a_line(mention.start)
        is_with_them = self._clauses.sentences.index(mention.start) in self._sentences or (
            is_in_a_line and self._clauses.paragraphs.index(mention.start) in self._blocks
        )
        if self._shape(mention) != _COUNTED:
            index = self._items.index(mention.start)
            is_beside = index - 1 in self._models or index + 1 in self._models
            is_parted = any(self._outline.text.before(self._items[at].start, 1) == ";" for at in (index, index + 1))
            return is_with_them or (is_beside and (is_parted or self._shape(mention)[1] not in ("", "word")))
        if lead in self._leads or self._follows_a_count(mention):
            return True
        is_an_order = self._scene.asks(*lead[-1:])
        is_requested = self._scene.asks(*lead) or not self._words("grammar.adding", "grammar.joiners").isdisjoint(lead)
        is_plain = self._scene.is_light(*lead) or is_an_order
        governing = self._words("grammar.copulas", "grammar.holding", "grammar.prepositions")
        is_governed = not governing.isdisjoint(lead[-2:]) and not is_an_order
        return is_plain and not is_governed and (is_with_them or is_requested or self._opens_a_sentence(mention))

    def _opens_a_sentence(self, mention: Mention) -> bool:
        """With nothing before it but "also" and the like."""
        start = self._clauses.sentences.at(mention.start).start
        if mention.written in self._words("meaning.one") and not self._opens_a_line(mention.start):
            return False
        return mention.start - start < 30 and self._scene.is_light(*self._outline.words(range(start, mention.start)))

    def _is_asked_for(self, mention: Mention) -> bool:
        """Not a sum, a delay or the people whom the rest is for, unless the entries are such things too."""
        words = self._words_of(self._items.index(mention.start))
        topics = mention.topics if mention.heading is None else self._topics_of(words[:2]) & MONEY
        if (topics - self._topics) & (_CIRCUMSTANCES if self._shape(mention) == _COUNTED else _SUMS):
            return False
        if mention.value == 1 and self._is_no_goods(mention.head):
            return False
        is_a_size = mention.kind == "measure" and len(mention.noun) == 1 and not mention.topics & self._topics
        is_remark = bool(mention.noun) and is_remarked_on(self._outline, mention)
        # "No queda ni una bayeta" is why they are ordered, and no second line.
        is_read = not self._taken.is_free(mention.end, mention.phrase_end)
        is_the_reason = is_read and is_negated(self._outline, mention.start)
        if is_a_size or is_remark or is_the_reason or any(is_negator(self._outline, word) for word in words):
            return False
        is_in_their_sentence = self._clauses.sentences.index(mention.start) in self._sentences
        is_meant = is_in_their_sentence or self._scene.asks(*_lead(mention))
        return (is_meant or is_asserted(self._outline, mention.start)) and self._scene.stands(mention)

    def _single_things(self) -> Iterator[Span]:
        """ "3 mops and a bucket": the article is no mention."""
        for index in {at + step for at in self._models for step in (-1, 1)} - self._named:
            words = self._words_of(index)
            noun = self._naming(words)
            if not 0 < len(noun) <= 2 or noun != words[-len(noun) :] or len(words) == len(noun):
                continue
            lead, span = [word.text for word in words[: -len(noun)]], (words[-len(noun) - 1].start, noun[-1].end)
            is_last = len(lead) == 1 and self._is_joined_on(index) and index - 1 in self._models
            is_first = self._scene.asks(*lead) and self._is_joined_on(index + 1) and index + 1 in self._models
            is_goods = not self._is_no_goods([word.text for word in noun])
            is_a_thing = is_goods and not self._topics_of(noun) & (_SUMS | _CIRCUMSTANCES)
            is_single = lead[-1] in self._words("meaning.indefinite_articles")
            if is_single and (is_last or is_first) and self._is_standing(span) and is_a_thing:
                yield span

    def _is_no_goods(self, noun: Sequence[str]) -> bool:
        """As the quote of "4 pens and a quote" is. A "receipt printer" is goods."""
        return bool(noun) and any(
            main_noun(noun, language) in language.words("meaning.not_goods")
            for language in self._scene.lexicon.languages
        )

    def _topics_of(self, words: Sequence[Word]) -> frozenset[str]:
        return topics_of([word.text for word in words], self._scene.lexicon)

    def _unread_words(self) -> Iterator[Span]:
        """In a list of bare words: another bullet, or a word that commas or "and" join to those that were read."""
        plain, items = self._outline.plain, self._items

        def is_only_a_value(index: int) -> bool:
            words = self._words_of(index) if index in self._named else []
            rest = [word.text for word in words if self._own.is_free(word.start, word.end)]
            return bool(words) and all(self._scene.is_light(word) or word.isdigit() for word in rest)

        for index in {at + step for at in self._named for step in (-1, 1)} - self._named:
            words = self._words_of(index)
            span = (words[0].start, words[-1].end) if words else None
            if span is None or not self._is_standing(span):
                continue
            beside = [near for near in (index - 1, index + 1) if is_only_a_value(near)]
            is_a_bullet = any(all(_BULLET.match(plain, items[at].start) for at in (index, near)) for near in beside)
            sentence = self._clauses.sentences.at(span[0])
            with_it = [near for near in (index - 1, index + 1) if near in self._named and items[near].start in sentence]
            is_joined = len(with_it) == 2 or (self._is_joined_on(index) and index - 1 in with_it)
            is_short = len(words) <= 3 and not any(self._scene.is_light(word.text) for word in words[-2:])
            if is_a_bullet or (is_joined and is_short and beside):
                yield span

    def _words_of(self, index: int) -> list[Word]:
        """Of an item, less the "and" that opens it."""
        item = self._items[index][:_LONGEST_ITEM]
        words = self._outline.text.words_in(item.start, item.stop)
        return words[1:] if words and words[0].text in self._words("grammar.joiners") else words

    def _naming(self, words: Sequence[Word]) -> list[Word]:
        return [word for word in words if not self._scene.is_light(word.text)]

    def _is_joined_on(self, index: int) -> bool:
        return not self._words("grammar.joiners").isdisjoint(self._outline.words(self._items[index][:6])[:1])

    def _is_standing(self, span: Span) -> bool:
        return self._taken.is_free(*span) and not self._scene.is_withdrawn(span)

    def _opens_a_line(self, position: int) -> bool:
        return self._clauses.lines.at(position).start == self._items.at(position).start


def _lead(mention: Mention) -> tuple[str, ...]:
    return tuple(word for word in lead_of(mention) if not word.isdigit())
