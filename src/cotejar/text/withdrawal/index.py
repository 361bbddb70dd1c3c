"""All that a text takes back, ready to be looked up by place. Positions are the folded text's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from cotejar.text.spans import Claims
from cotejar.text.structure.mentions import Mention
from cotejar.text.structure.outline import Outline
from cotejar.text.structure.words import PREPOSITIONS, asks, is_light
from cotejar.text.withdrawal.corrections import find_corrections
from cotejar.text.withdrawal.denial import Withdrawal, find_denials
from cotejar.text.withdrawal.rivals import earlier_mentions, is_plainly_offered, replaced_by

# The same thing asked for again, in another way: "..., send them to room 6", "... sino por correo".
_TAKEN_UP = re.compile(
    r"\W+(?:(?:but|pero|mejor|just|please|instead),? )*"
    r"(?:(?P<verb>\w+) (?:it|them)\b|(?P<joined>\w{3,}l[oa]s?)\b|sino (?:a|al|por|en|para|con)\b|but (?:to|by|on|in"
    r"|at)\b)"
)
_BLOCK = 64
_REACH = 160


class Withdrawals:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        denials = list(find_denials(outline))
        self._denied = Claims(len(outline.plain), ((one.start, one.end) for one in denials if one.force != "lacking"))
        corrections = [one for one in find_corrections(outline) if not (one.heir and self._is_denied(one.heir))]
        self._by_block: defaultdict[int, list[Withdrawal]] = defaultdict(list)
        self._forebears: dict[Mention, Mention] = {}
        for one in (*(part for denial in denials for part in self._narrowed(denial)), *corrections):
            if not self._has_a_say(one):
                continue
            for block in range(one.start // _BLOCK, one.end // _BLOCK + 1):
                self._by_block[block].append(one)
            if one.heir and (old := outline.mentions_in(one.start, one.end)):
                self._forebears[one.heir] = self._forebears.get(old[0], old[0])

    def over(self, start: int, end: int) -> Iterator[Withdrawal]:
        """Those that reach this stretch. It is spared by one whose cue it holds, as "not urgent" does."""
        for block in range(start // _BLOCK, end // _BLOCK + 1):
            for one in self._by_block.get(block, ()):
                if one.start < end and start < one.end and not (start < one.cue[1] and one.cue[0] < end):
                    yield one

    def forebear(self, mention: Mention) -> Mention | None:
        """The first of those whose place it takes."""
        return self._forebears.get(mention)

    def _has_a_say(self, one: Withdrawal) -> bool:
        """What is only quoted takes back nothing that the writer says, and what was corrected doesn't come back."""
        kind_at = self._outline.parts.kind_at
        speakers = {kind_at(one.cue[0]), kind_at(one.heir.start if one.heir else one.cue[0])}
        corrected = map(self.forebear, self._outline.mentions_in(one.start, one.end)) if one.heir else ()
        return speakers <= {"own", kind_at(one.start)} and one.heir not in corrected

    def _is_denied(self, mention: Mention) -> bool:
        return not self._denied.is_free(mention.start, mention.end)

    def _narrowed(self, denial: Withdrawal) -> list[Withdrawal]:
        """ "No mandéis 10 cuadernos, mandad 15" denies the 10, and not the notebooks."""
        if denial.force == "lacking":
            return [denial]
        outline = self._outline
        inside = outline.mentions_in(denial.start, denial.end)
        offered = self._offered(denial) if inside else []
        pairs = [(old, new) for new in offered if (old := replaced_by(new, inside))]
        is_another_order = any(new.kind == "count" and all(new is not heir for _, heir in pairs) for new in offered)
        if pairs and not is_another_order:
            return [Withdrawal(old.start, old.end, denial.cue, "replaced", new) for old, new in pairs]
        again = _TAKEN_UP.match(outline.plain, denial.end)
        if again and asks(again["verb"] or again["joined"] or "send") and denial.cue[0] < denial.start:
            words = outline.text.words_in(denial.start, denial.end)
            ways = [word for at, word in enumerate(words) if word.text in PREPOSITIONS - {"de", "of"} and at]
            return [replace(denial, start=ways[-1].start if ways else words[-1].start)]
        return [denial]

    def _offered(self, denial: Withdrawal) -> list[Mention]:
        """What is put forward right after a denial or, where that has no verb, right before it."""
        outline, sentences = self._outline, self._outline.clauses.sentences
        start, end = min(denial.start, denial.cue[0]), max(denial.end, denial.cue[1])
        stop = min(sentences[sentences.index(end - 1) + 1].stop or len(outline.plain), end + _REACH)
        offered = [one for one in outline.mentions_in(end, stop) if is_plainly_offered(outline, one, end)]
        if not offered and all(is_light(word) and not asks(word) for word in outline.words(range(*denial.cue))[:1]):
            since = sentences.at(start).start
            is_verbless = denial.force == "replaced" or len(outline.words(range(*denial.cue))) == 1
            offered = [one for one in earlier_mentions(outline, start)[-1:] if one.start >= since and is_verbless]
        return [one for one in offered if not self._is_denied(one)]
