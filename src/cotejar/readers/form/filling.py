"""The embedded model fills in a form. Its reply is a JSON list of records, with a confidence for each value.

The JSON comes in pieces, each with the model's confidence: one for every value, and in a list one before every item and
one that closes it. A doubtful flag, a doubtful value's field and the clauses that gave nothing are asked about again.
"""

import json
import math
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace

from cotejar.jsoncut.closing import close_json
from cotejar.model import Reply, Request, Stop, Usage
from cotejar.models.embedded.batch import Batch, Seat
from cotejar.models.embedded.profile import Profile
from cotejar.models.embedded.writing import tokens_after
from cotejar.readers.form.form import (
    FIRST_LINE,
    NEXT_LINE,
    NULL,
    RECORDS,
    TEXT_LINE,
    Alternative,
    Blank,
    DateBlank,
    Form,
    FreeBlank,
    GivenBlank,
    Group,
    ManyForm,
    Part,
    Series,
    answered,
    overlaps,
)
from cotejar.readers.form.search import Choice, Words, chances, choose
from cotejar.readers.remainder import holds_something
from cotejar.text.folding import Span
from cotejar.util.values import chance_from, log_odds

Piece = tuple[str, float]
_END: Piece = ("]", 1.0)

# A value stays where it is if the model names no field for it.
_UNNAMED = 0.03
_LEAST_CONFIDENCE = 1e-4
_LONGEST_LINE = 120  # in tokens
_NUMBER = re.compile(r"-?\d{1,18}(\.\d{1,18})?")


@dataclass
class _Sheet:
    """One record, as it is written under the examples."""

    seat: Seat
    profile: Profile
    shown: str  # what the model sees of the text
    words: Words
    taken: list[Span]  # where it should take no value from
    lines: list[str] = field(default_factory=list)
    record: dict[Blank, Choice] = field(default_factory=dict, init=False)
    places: list[Span] = field(default_factory=list, init=False)

    def enter(self, blank: Blank, chosen: Choice) -> None:
        self.record[blank] = chosen
        self.places += filter(None, [chosen.place])
        # A line takes as long to read as to fill in, and one that is known to be empty tells the model little.
        if not (isinstance(blank, GivenBlank) and chosen.value is None):
            self.lines.append(f"{blank.label}: {chosen.written}")

    async def chance_of(self, question: str | None = None) -> float:
        """That the answer is yes. With no question, that the text has a record."""
        yes = Alternative("yes", True, unstated=1.0 if question else self.profile.record_odds)
        written = self._up_to(question) if question else TEXT_LINE.format(self.shown)
        gate = await self._choose(written, Blank("", "", (yes, Alternative("no", False))))
        return gate.confidence if gate.value else 1 - gate.confidence

    async def read(self, blank: Blank) -> Choice:
        """The value that follows `lines`."""
        if isinstance(blank, GivenBlank):
            [given] = blank.options
            return Choice(given.value, given.written, next(iter(given.places), None))
        if isinstance(blank, FreeBlank):
            return await self._worded(blank)
        chosen = await self._choose(self._up_to(f"{blank.label}:"), blank)
        return await self._dated(blank, chosen) if isinstance(blank, DateBlank) else chosen

    async def whose(self, value: str, blanks: list[Blank]) -> list[float]:
        """The chance that the model names each blank, when it is shown the value first and nothing of the record."""
        asked, labels = replace(self, lines=[])._up_to(f"{value} = the"), [one.label for one in blanks]
        named = await chances(lambda label: self._predict(asked + label), labels, self.words, self.profile)
        return [named.get(label, 0.0) for label in labels]

    async def _worded(self, blank: FreeBlank) -> Choice:
        """A line in the model's own words. It has the chance of its least likely token, and 0 if it doesn't end."""
        written, likely = b"", [1.0]
        async for token in tokens_after(self.seat, await self.seat.tokens(self._up_to(f"{blank.label}:"))):
            written += token.piece
            likely.append(token.chance if len(likely) <= _LONGEST_LINE else 0.0)
            if b"\n" in written or not likely[-1]:
                break
        line, chance = written.partition(b"\n")[0].decode("utf-8", "ignore").strip(), min(likely)
        if line in (NULL, ""):
            return Choice(None, NULL, confidence=chance)
        if blank.is_number and (number := _NUMBER.fullmatch(line)):
            return Choice(float(line) if number[1] else int(line), line, confidence=chance)
        # Words have many right orders, so the chance of these says nothing.
        return Choice(line, line, confidence=1.0 if chance else 0.0)

    async def _dated(self, blank: DateBlank, copied: Choice) -> Choice:
        """Words that are no date stay as they are, for the checks to refuse."""
        places = [copied.place] if copied.place else []
        touched = {one: sum(overlaps(at, places) for at in one.places) for one in blank.readings}
        if not (most := max(touched.values(), default=0)):
            return copied
        readings, confidence = [one for one, count in touched.items() if count == most], copied.confidence
        for turn, question in enumerate(blank.questions):
            words = dict.fromkeys(one.written.split()[turn] for one in readings)
            asked = self._up_to(f"{blank.label}: {copied.written}\n{blank.label} {question}:")
            meant = await self._choose(asked, Blank("", "", tuple(Alternative(word, word) for word in words)))
            readings = [one for one in readings if one.written.split()[turn] == meant.value]
            confidence = min(confidence, meant.confidence)
        return replace(copied, value=readings[0].value, confidence=confidence)

    def _up_to(self, question: str) -> str:
        return "\n".join([answered(TEXT_LINE.format(self.shown), True), *self.lines, question])

    async def _choose(self, written: str, blank: Blank) -> Choice:
        taken = self.taken + self.places
        return await choose(lambda value: self._predict(written + value), blank, self.words, taken, self.profile)

    async def _predict(self, written: str) -> list[tuple[bytes, float]]:
        return [(token.piece, token.chance) for token in await self.seat.after(await self.seat.tokens(written))]


async def fill(batch: Batch, request: Request, form: Form, profile: Profile) -> Reply:
    """A flat form that reaches its cap stops after a whole value, and a request with that as its prefill goes on."""
    *turns, examples, text = request.messages
    given = [at for part in form.blanks if isinstance(part, GivenBlank) for at in part.options[0].places]
    # The opening and each value that a cut reply holds.
    settled = 1 + len(close_json(request.prefill).value[0]) if request.prefill else 0
    pieces: list[Piece] = []
    stop = Stop.END
    with batch.seat(await batch.engine.chat_tokens(turns) + await batch.engine.tokens(examples.content)) as seat:
        sheet = _Sheet(seat, profile, text.content, Words(text.content, form.words), given)
        async for written, confidence in _pieces(sheet, form):
            if settled:
                settled, seat.steps = settled - 1, 0
                continue
            pieces.append((written, math.log(max(confidence, _LEAST_CONFIDENCE))))
            if seat.steps >= request.max_output_tokens and written.endswith(", ") and _is_flat(form):
                stop = Stop.LENGTH
                break
    usage = Usage(1, seat.longest_prompt, seat.steps)
    return Reply("".join(written for written, _ in pieces), stop, usage, tuple(pieces))


def _is_flat(form: Form) -> bool:
    return not isinstance(form, ManyForm) and all(isinstance(part, Blank) for part in form.blanks)


async def _pieces(sheet: _Sheet, form: Form) -> AsyncIterator[Piece]:
    is_begun = any(isinstance(part, GivenBlank) and holds_something(part.options[0].value) for part in form.blanks)
    chance, profile = await sheet.chance_of(), sheet.profile
    needs_words = any(isinstance(part, Blank) and part.required and part.quotes for part in form.blanks)
    needs_nothing = not any(part.required for part in form.blanks)
    odds = profile.whole_record_odds if needs_words else profile.optional_record_odds if needs_nothing else 1.0
    if_whole = odds * chance / (odds * chance + 1 - chance)
    if not is_begun and (
        if_whole < 0.5 or (chance < profile.sure_of_faulty_record and await _lacks_a_required_value(sheet, form))
    ):
        yield "[]", 1 - chance
    elif isinstance(form, ManyForm):
        records = Series("", RECORDS, Group("", "", form.blanks, required=True), required=True)
        for piece in await _items(replace(sheet, lines=[]), records, if_whole):
            yield piece
    else:
        yield "[{", if_whole
        for piece in await _members(sheet, form.blanks):
            yield piece
        yield await _read_the_rest(sheet, form) if _is_flat(form) else _END


async def _lacks_a_required_value(sheet: _Sheet, form: Form) -> bool:
    """Reads the required blanks that open the form, up to the first that is left null."""
    for blank in form.blanks:
        if not (isinstance(blank, Blank) and blank.required) or any(type(one.value) is bool for one in blank.options):
            break
        if (await _settle(sheet, blank)).value is None:
            return True
    return False


async def _members(sheet: _Sheet, parts: Sequence[Part]) -> list[Piece]:
    """A record, less its opening brace."""
    first = [await _value(sheet, part) for part in parts]
    await _reassign(sheet, [part for part in parts if isinstance(part, Blank)])
    pieces: list[Piece] = []
    for part, inner in zip(parts, first, strict=True):
        name, ending = json.dumps(part.name, ensure_ascii=False), "}" if part is parts[-1] else ", "
        own = await _value(sheet, part) if isinstance(part, Blank) else inner  # its words may have moved
        own[0] = f"{name}: {own[0][0]}", own[0][1]
        pieces += [*own[:-1], (own[-1][0] + ending, own[-1][1])]
    return pieces


async def _items(sheet: _Sheet, series: Series, first_chance: float | None = None) -> list[Piece]:
    """`first_chance` is that of a first item, where the model has been asked already."""
    pieces: list[Piece] = []
    earlier: list[str] = []  # the items, as JSON
    seen: list[Span] = []
    # Items may share words with each other, as two orders do their customer, but not with the record around them.
    around = sheet.taken + sheet.places
    while True:
        question = (NEXT_LINE if earlier else FIRST_LINE).format(series.label)
        known = None if earlier else first_chance
        chance = known or await sheet.chance_of(question)
        if chance < 0.5:
            break
        inner = replace(sheet, taken=around, lines=sheet.lines + ([] if known else [answered(question, True)]))
        its_pieces = await _value(inner, series.item)
        item = "".join(text for text, _ in its_pieces)
        # It needs words of its own, or where it has none at all, a value of its own.
        if inner.places:
            is_new = not all(overlaps(place, seen) for place in inner.places)
        else:
            is_new = item not in earlier and holds_something(json.loads(item))
        # The list then ends against the model's word, and is as doubtful as that word was sure.
        if not is_new:
            break
        pieces += [(", " if earlier else "[", chance), *its_pieces]
        earlier.append(item)
        seen += inner.places
        sheet.lines = inner.lines
        sheet.places += inner.places
    sheet.lines.append(answered(question, False))
    return [*pieces, ("]" if earlier else "[]" if series.required else "null", 1 - chance)]


async def _value(sheet: _Sheet, part: Part) -> list[Piece]:
    if isinstance(part, Series):
        return await _items(sheet, part)
    if isinstance(part, Group):
        return await _record(sheet, part)
    chosen = await _settle(sheet, part)
    return [(json.dumps(chosen.value, ensure_ascii=False), chosen.confidence)]


async def _settle(sheet: _Sheet, blank: Blank) -> Choice:
    if blank not in sheet.record:
        chosen = await sheet.read(blank)
        is_flag = blank.required and isinstance(chosen.value, bool)
        sheet.enter(blank, await _weigh_flag(sheet, blank, chosen) if is_flag else chosen)
    return sheet.record[blank]


async def _record(sheet: _Sheet, group: Group) -> list[Piece]:
    chance = 1.0
    if not group.required:
        question = FIRST_LINE.format(group.label)
        chance = await sheet.chance_of(question)
        sheet.lines.append(answered(question, chance >= 0.5))
        if chance < 0.5:
            return [("null", 1 - chance)]
    (text, confidence), *rest = await _members(sheet, group.parts)
    return [("{" + text, min(chance, confidence)), *rest]


async def _weigh_flag(sheet: _Sheet, blank: Blank, chosen: Choice) -> Choice:
    """A small model leans to false, unless a text uses its examples' very words.

    The record's values alone mention no flag, so its answer for those shows how far it leans.
    """
    profile = sheet.profile
    if chosen.confidence < profile.sure_of_flag:
        bare = " ".join(sheet.words.text[start:end] for start, end in sorted(sheet.places))
        unplaced = replace(blank, options=tuple(replace(option, places=()) for option in blank.options))
        unmentioned = await replace(sheet, shown=bare).read(unplaced)
        leaning = min(0.0, _odds_of_true(unmentioned) + profile.fair_leaning)
        odds = _odds_of_true(chosen) - profile.leaning_removed * leaning
        chosen = Choice(odds > 0, json.dumps(odds > 0), confidence=chance_from(profile.flag_boldness * abs(odds)))
    # False is what a text says by saying nothing, so it needs less support.
    return chosen if chosen.value else replace(chosen, confidence=(1 + chosen.confidence) / 2)


def _odds_of_true(flag: Choice) -> float:
    return log_odds(flag.confidence) * (1 if flag.value else -1)


async def _reassign(sheet: _Sheet, blanks: Sequence[Blank]) -> None:
    """Asked in turn, a model gives words to the first field that could have them: a country goes in as a city.

    So where a later field got nothing, it is asked the other way round.
    """
    profile, record = sheet.profile, sheet.record
    copying = [blank for blank in blanks if type(blank) is Blank and blank.copies]
    for turn, blank in enumerate(copying):
        chosen = record[blank]
        rivals = [later for later in copying[turn + 1 :] if record[later].value is None]
        if not rivals or blank.required or not chosen.place or chosen.confidence >= profile.sure_of_field:
            continue
        own, *others = await sheet.whose(chosen.written, [blank, *rivals])
        own = (own + _UNNAMED) * (chosen.confidence / (1 - chosen.confidence)) ** profile.first_word
        share = max(own, *others) / (own + sum(others))
        if own >= max(others):
            record[blank] = replace(chosen, confidence=min(chosen.confidence, share))
        else:
            record[blank] = Choice(None, NULL, confidence=share)
            record[rivals[others.index(max(others))]] = replace(chosen, confidence=share)


async def _read_the_rest(first: _Sheet, form: Form) -> Piece:
    """What closes the reply: perhaps a second record, or the chance that no value was missed. For a flat form."""
    blanks = list(first.record)
    used = [clause for clause in form.clauses if overlaps(clause, first.places)]
    unused = [clause for clause in form.clauses if clause not in used]
    quoting = [blank for blank in blanks if blank.quotes]
    counts = [blank for blank in quoting if blank.required and not blank.copies]
    has_its_counts = all(any(overlaps(at, unused) for one in blank.options for at in one.places) for blank in counts)
    has_gaps = any(first.record[blank].value is None for blank in quoting)
    if not (used and unused and quoting and (has_its_counts or has_gaps)):
        return _END

    text = first.words.text
    words = Words(text, [word for word in form.words if overlaps(word, unused)])
    second = _Sheet(first.seat, first.profile, "".join(text[start:end] for start, end in unused).strip(), words, used)
    # The "3 gomas" of a list doesn't look like a message, but it has what a record needs.
    is_listed = bool(counts) and has_its_counts
    looks_like_record = await second.chance_of() >= first.profile.worth_reading
    if not (looks_like_record or is_listed):
        return _END
    for blank in blanks[: blanks.index(quoting[-1]) + 1]:
        second.enter(blank, await second.read(blank))
    stated = {blank: at for blank in quoting if (at := second.record[blank].place) and overlaps(at, unused)}
    opens_a_clause = any(start == clause[0] for start, _ in stated.values() for clause in unused)
    if (looks_like_record or opens_a_clause) and _is_another(first, second, stated):
        another = {blank.name: chosen.value for blank, chosen in second.record.items()}
        return f", {json.dumps(another, ensure_ascii=False)}]", 1.0
    missed = [second.record[blank].confidence for blank in stated if first.record[blank].value is None]
    return "]", 1 - max(missed, default=0.0) * looks_like_record


def _is_another(first: _Sheet, second: _Sheet, stated: dict[Blank, Span]) -> bool:
    """Records of one text give their values in one order: "3 tizas, 2 gomas", but not "3 tizas, aula 12"."""
    again = {blank: at for blank in stated if (at := first.record[blank].place)}
    return (
        bool(again)
        and all(blank in stated for blank in first.record if blank.required and blank.quotes)
        and sorted(again, key=again.__getitem__) == sorted(again, key=stated.__getitem__)
        and min(second.record[blank].confidence for blank in again) >= first.profile.sure_of_another
    )
