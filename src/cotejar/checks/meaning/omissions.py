"""Something of the same shape as the entries, listed with them, that none of them holds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from cotejar.checks.meaning.entries import Entry, EntryGroup, Scene
from cotejar.checks.names import main_noun
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.text.folding import Span, Word
from cotejar.text.outline import Mention, Prose
from cotejar.text.topics import DURATIONS, MOMENTS, MONEY, NUMBERED, PEOPLE

LEFT_OUT = Kind("left_out", Reason.INCOMPLETE, tr("the text also lists {words!l}, which was not read"))

_BULLET = r"[ \t]*(?:[-*•·]|\d{1,3}[.)]) "
_CELL_END = re.compile(r"\s*[\t|]\s*| {2,}")
# What such lines and nouns give is said of the whole list.
_SUMS = (MONEY | NUMBERED | MOMENTS | {"paid", "count"}) - {"price", "start", "end"}
_CIRCUMSTANCES = PEOPLE | DURATIONS | {"percent"}
_TOTALS = {"total", "subtotal"}
# The shape of a number with the noun that it counts.
_COUNTED = ("counted", "")
_GOVERNING = ("grammar.copulas", "grammar.holding", "grammar.prepositions")
_LEAST_CELLS, _MOST_SHOWN, _LONGEST_ITEM = 3, 5, 300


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
        whole = EntryGroup(path, (entry for group in alike for entry in group.entries))
        if (len(whole.entries) == 1 and not _may_list(scene)) or not whole.fields or all(map(_adds_up, alike)):
            continue
        unread = _in_its_table(scene, whole, _Listing(scene, whole, groups).unread())
        is_one_record = not path or len(groups[0].entries) == 1
        by_item = _entries_by_item(whole) if unread and not (is_one_record and len(alike) == 1) else {}
        lacking: defaultdict[EntryGroup | None, list[Span]] = defaultdict(list)
        for span in unread:
            lacking[_list_beside(scene, span[0], by_item) or (alike[0] if is_one_record else None)].append(span)
        for owner, spans in lacking.items():
            shown = [" ".join(scene.text.as_written(*span).split()) for span in spans[:_MOST_SHOWN]]
            places = [scene.text.locate(*span) for span in spans]
            yield owner, LEFT_OUT.at(owner.path if owner else (), places, words=shown, count=len(spans))


def _may_list(scene: Scene) -> bool:
    """Most messages have no "and", no second line and no two figures of a kind, which is quick to see."""
    kinds = ["count" if one.kind in ("measure", "money") else one.kind for one in scene.mentions]
    return len(set(kinds)) < len(kinds) or "\n" in scene.plain or scene.text.has("grammar.joiners")


def _adds_up(group: EntryGroup) -> bool:
    """Whether the entries' amounts give their record's net amount or total, which shows that none is missing."""
    sums: defaultdict[str, Decimal] = defaultdict(Decimal)
    for value in (one for entry in group.entries for one in entry.values if one.is_number and not one.name.counts):
        sums[value.field] += Decimal(str(value.leaf.value))
    record = group.entries[0].record
    totals = (one for one in (record.values if record else ()) if one.is_number and one.name.topics & _TOTALS)
    return any(one.leaf.value and Decimal(str(one.leaf.value)) in sums.values() for one in totals)


def _in_its_table(scene: Scene, group: EntryGroup, unread: list[Span]) -> list[Span]:
    """Of a list that was read from a table's rows, only another such row can be missing, and none past the totals."""
    lines = scene.clauses.lines

    def cells(index: int) -> int:
        return len(_CELL_END.split(scene.text.as_written(lines[index].start, lines[index].stop).strip()))

    def is_a_row(index: int) -> bool:
        between = map(lines.__getitem__, range(rows[-1] + 1, index + 1) if index > rows[-1] else range(index, rows[0]))
        is_apart = any(_TOTALS & scene.topics_of(scene.text.tokens_in(one.start, one.stop)[:3]) for one in between)
        return cells(index) >= max(least - 1, _LEAST_CELLS) and not is_apart

    places = [entry.anchor.places.first for entry in group.entries if entry.anchor] if unread else []
    rows = sorted({lines.index(place[0]) for place in places if place})
    least = min(map(cells, rows), default=0)
    return [span for span in unread if least < _LEAST_CELLS or is_a_row(lines.index(span[0]))]


def _entries_by_item(whole: EntryGroup) -> dict[int, list[Entry]]:
    """By the number of an item, the entries whose values all stand in it."""
    found = defaultdict(list)
    for entry in whole.entries:
        items = sorted((one.places.within("items") for one in entry.values if not one.is_flag), key=len)
        for index in items[0] if items else ():
            if all(index in others for others in items):
                found[index].append(entry)
    return found


def _list_beside(scene: Scene, start: int, by_item: dict[int, list[Entry]]) -> EntryGroup | None:
    """That which it goes on from, or leads into. Words before it in its item may open another list."""
    clauses = scene.clauses
    index, paragraph = clauses.items.index(start), clauses.paragraphs.at(start)
    opening, following = clauses.items[index].start, clauses.items[index + 1].start
    goes_on = opening > paragraph.start and scene.is_light(*scene.text.tokens_in(opening, start))
    is_above = following in paragraph and following == clauses.lines.at(start).stop
    leads_in = is_above or following in clauses.sentences.at(start)
    entries = (goes_on and by_item.get(index - 1)) or (leads_in and by_item.get(index + 1))

    def last_named(entry: Entry) -> int:
        """Two records may have the same line, and then it is that of the one named last."""
        anchor = entry.record and entry.record.anchor
        return max((at for at, _ in (anchor.places.some() if anchor else ()) if at < start), default=-1)

    return max(entries, key=last_named).group if entries else None


class _Listing(Prose):
    """The items of a text, and which of them a group has read."""

    def __init__(self, scene: Scene, group: EntryGroup, groups: Sequence[EntryGroup]) -> None:
        super().__init__(scene.text)
        self._scene, self._clauses, self._items = scene, scene.clauses, scene.clauses.items
        self._own, self._taken = scene.claims(group), scene.claims(*groups)
        self._has_phrases = any(entry.phrases for entry in group.entries)
        self._named = group.stretches(group.anchor_field or next(iter(group.fields)), "items")
        read = [one for one in scene.mentions if not self._own.is_free(*one.span)]
        # By its item, the first figure that was read there. The others must be like these.
        self._models = {at: one for one in reversed(read) if (at := self._items.index(one.start)) in self._named}
        models = self._models.values()
        self._shapes = set(map(self._shape, models))
        self._topics = {topic for one in models for topic in one.topics}
        self._openings = set(map(self._opening, models)) - {()}
        self._sections = {scene.sections.kind_at(one.start) for one in models}
        self._sentences = {self._clauses.sentences.index(one.start) for one in models}
        self._blocks = {self._clauses.paragraphs.index(one.start) for one in models if self._opens_a_line(one)}

    def unread(self) -> list[Span]:
        if not self._models:
            return sorted(self._unread_words())
        return sorted({*self._unread_figures(), *(self._single_things() if _COUNTED in self._shapes else ())})

    def _unread_figures(self) -> Iterator[Span]:
        """In a list whose entries each have a number, date or code."""
        for one in self._scene.mentions:
            shape, index = self._shape(one), self._items.index(one.start)
            if shape in self._shapes and self._is_unread(one, index) and self._is_listed(one, index):
                words = self._words_of(index)
                if self._is_asked_for(one, words):
                    yield (
                        (words[0].start, words[-1].end) if words and shape != _COUNTED else (one.start, one.phrase_end)
                    )

    def _shape(self, mention: Mention) -> tuple[str, str]:
        """What it is, and the word or kind of word that leads to it."""
        if mention.heading is not None:
            return "cell", " ".join(mention.heading)
        if mention.kind in ("count", "measure") and mention.noun:
            return _COUNTED
        if not self._has_phrases:
            return mention.kind, ""
        link = next((word for word in reversed(_lead(mention)) if word not in self.listed("grammar.joiners")), "")
        is_a_name = link and (not self.is_light(link) or self._lone_noun(mention) == link)
        return "number" if mention.kind in ("count", "money") else mention.kind, "word" if is_a_name else link

    def _lone_noun(self, mention: Mention) -> str | None:
        """What looks like a pronoun names a thing if it is all that a price is said of: "té 1,80 €"."""
        linking = self.listed("grammar.joiners", "grammar.determiners", "grammar.prepositions")
        words = " ".join(word for word in _lead(mention) if word not in linking)
        return words if mention.kind == "money" and words in self.listed("grammar.pronouns") else None

    def _opening(self, mention: Mention) -> tuple[str, ...]:
        """The words that bring it in. Any name or heading is like another, so "Ana: 3 pens. Luis: 4 cups" is a list."""
        start = mention.item.start if mention.lead else self._clauses.sentences.at(mention.start).start
        words = self.text.tokens_in(start, mention.start) if mention.start - start < 40 else []
        written = self.text.as_written(start, mention.start).strip() if words else ""
        is_a_name = written.istitle() and (written.endswith(",") or self._opens_a_line(mention))
        is_a_sum = self.topics_of(words) & (MONEY | MOMENTS) or self.among(words, "grammar.holding")
        is_a_heading = (is_a_name or written.endswith(":")) and not is_a_sum and not self.is_light(*words)
        return (":",) if is_a_heading else _lead(mention)

    def _is_unread(self, mention: Mention, index: int) -> bool:
        is_taken = not self._taken.is_free(*mention.span)
        if not self._has_phrases or mention in self._scene.withdrawals.forebears:
            return not is_taken and not self._has_phrases
        if index in self._models:
            return _follows_a_count(mention) and self._taken.is_free(mention.start, mention.phrase_end)
        # A figure that was read may be another thing's too, if this one's words were not.
        words = [word for word in self.naming(self._words_of(index)) if not word.text[0].isdigit()]
        is_continued = index - 1 in self._named and index - 1 not in self._models
        is_named = any(not self._taken.is_free(word.start, word.end) for word in words)
        return bool(words or self._lone_noun(mention)) and not (is_taken and (is_continued or is_named))

    def _is_listed(self, mention: Mention, index: int) -> bool:
        lead, shape, sentences = _lead(mention), self._shape(mention), self._clauses.sentences
        is_in_a_block = self._opens_a_line(mention) and self._clauses.paragraphs.index(mention.start) in self._blocks
        is_with_them = is_in_a_block or sentences.index(mention.start) in self._sentences
        if shape != _COUNTED:
            is_beside = index - 1 in self._models or index + 1 in self._models
            is_parted = any(self.text.before(self._items[at].start, 1) == ";" for at in (index, index + 1))
            return is_with_them or (is_beside and (is_parted or shape[1] not in ("", "word")))
        if self._opening(mention) in self._openings or _follows_a_count(mention) or self.asks(*lead[-1:]):
            return True
        if not self.is_light(*lead) or self.among(lead[-2:], *_GOVERNING):
            return False
        # It may open a sentence, with nothing before it but "also" and the like.
        start, is_an_article = sentences.at(mention.start).start, mention.written in self.listed("meaning.one")
        opens = mention.start - start < 30 and self.is_light(*self.text.tokens_in(start, mention.start))
        is_added = self.asks(*lead) or self.among(lead, "grammar.adding", "grammar.joiners")
        return is_with_them or is_added or (opens and (self._opens_a_line(mention) or not is_an_article))

    def _is_asked_for(self, mention: Mention, words: list[Word]) -> bool:
        """Not a sum, a delay or the people whom the rest is for, unless the entries are such things too."""
        scene = self._scene
        topics = mention.topics if mention.heading is None else self.topics_of([one.text for one in words[:2]]) & MONEY
        is_a_sum = (topics - self._topics) & (_CIRCUMSTANCES if self._shape(mention) == _COUNTED else _SUMS)
        is_a_size = mention.kind == "measure" and len(mention.noun) == 1 and not mention.topics & self._topics
        if is_a_sum or is_a_size or (mention.value == 1 and self._is_paperwork(mention.head)):
            return False
        # "No queda ni una bayeta" is why they are ordered, and no second line.
        is_the_reason = not self._taken.is_free(mention.end, mention.phrase_end) and scene.is_negated(mention.start)
        if is_the_reason or (mention.noun and mention.is_remarked_on) or any(map(scene.is_negator, words)):
            return False
        is_meant = self._clauses.sentences.index(mention.start) in self._sentences or self.asks(*mention.lead)
        is_in_their_section = scene.sections.kind_at(mention.start) in self._sections
        return (is_meant or scene.is_asserted(mention.start)) and is_in_their_section and scene.stands(mention)

    def _single_things(self) -> Iterator[Span]:
        """The article of "3 mops and a bucket" is no mention."""
        for index in {at + step for at in self._models for step in (-1, 1)} - self._named:
            noun = self.naming(words := self._words_of(index))
            if not 0 < len(noun) <= 2 or noun != words[-len(noun) :] or len(words) == len(noun):
                continue
            said, span = [word.text for word in words], (words[-len(noun) - 1].start, noun[-1].end)
            lead, thing = said[: -len(noun)], said[-len(noun) :]
            is_last = len(lead) == 1 and self._is_joined_on(index) and index - 1 in self._models
            is_first = self.asks(*lead) and self._is_joined_on(index + 1) and index + 1 in self._models
            is_single = lead[-1] in self.listed("meaning.indefinite_articles") and (is_last or is_first)
            is_no_thing = self._is_paperwork(thing) or self.topics_of(thing) & (_SUMS | _CIRCUMSTANCES)
            if is_single and not is_no_thing and self._is_standing(span):
                yield span

    def _is_paperwork(self, noun: Sequence[str]) -> bool:
        """As the quote of "4 pens and a quote" is. A "receipt printer" is goods."""
        return any(main_noun(noun, one) in one.words("meaning.not_goods") for one in self.lexicon.languages if noun)

    def _unread_words(self) -> Iterator[Span]:
        """In a list of bare words: another bullet, or a word that commas or "and" join to those that were read."""

        def has_a_bullet(index: int) -> bool:
            return bool(self.text.match(_BULLET, self._items[index].start))

        def is_only_a_value(index: int) -> bool:
            words = self._words_of(index)
            others = [word.text for word in self.naming(words) if self._own.is_free(word.start, word.end)]
            return bool(words) and all(map(str.isdigit, others))

        for index in {at + step for at in self._named for step in (-1, 1)} - self._named:
            if not (words := self._words_of(index)) or not self._is_standing(span := (words[0].start, words[-1].end)):
                continue
            near = self._named & {index - 1, index + 1}
            beside = [*filter(is_only_a_value, near)]
            is_a_bullet = any(map(has_a_bullet, beside)) and has_a_bullet(index)
            with_it = [one for one in near if self._items[one].start in self._clauses.sentences.at(span[0])]
            is_joined = len(with_it) == 2 or (self._is_joined_on(index) and index - 1 in with_it)
            if is_a_bullet or (is_joined and beside and len(words) <= 3 and self.naming(words[-2:]) == words[-2:]):
                yield span

    def _words_of(self, index: int) -> list[Word]:
        """Of an item, less the "and" that opens it."""
        item = self._items[index][:_LONGEST_ITEM]
        return self.text.words_in(item.start, item.stop)[self._is_joined_on(index) :]

    def _is_joined_on(self, index: int) -> bool:
        item = self._items[index][:6]
        return self.among(self.text.tokens_in(item.start, item.stop)[:1], "grammar.joiners")

    def _is_standing(self, span: Span) -> bool:
        return self._taken.is_free(*span) and not self._scene.withdrawals.over(*span)

    def _opens_a_line(self, mention: Mention) -> bool:
        return self._clauses.lines.at(mention.start).start == mention.item.start


def _follows_a_count(mention: Mention) -> bool:
    """As in "3 mops 6 buckets", with nothing between them."""
    is_next = mention.previous and mention.previous.noun and mention.start - mention.previous.phrase_end == 1
    return bool(is_next and mention.kind == "count" and mention.noun)


def _lead(mention: Mention) -> tuple[str, ...]:
    return tuple(word for word in mention.lead if not word.isdigit())
