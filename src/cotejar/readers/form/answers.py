"""The embedded model fills in a form. Its reply is a JSON list of records, with a confidence for each value.

The JSON comes in pieces, each with the model's confidence: one for every value, and in a list one before every item and
one that closes it. A doubtful flag, a doubtful value's field and the clauses that gave nothing are asked about again.
"""

import json
import math
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace

from cotejar.jsoncut.closing import close_json
from cotejar.model import Reply, Request, Stop, Usage
from cotejar.models.embedded.profile import Profile
from cotejar.models.embedded.server import Server, chat_tokens, is_plain, tokens_of
from cotejar.readers.form.form import (
    FIRST_LINE,
    HAS_NONE,
    HAS_RECORD,
    NEXT_LINE,
    NULL,
    Alternative,
    Blank,
    Form,
    GivenBlank,
    Group,
    ManyForm,
    Part,
    Series,
    Span,
    overlaps,
)
from cotejar.readers.form.search import Choice, Chosen, Words
from cotejar.readers.form.sheet import Predictor, RecordSheet

# A value stays where it is if the model names no field for it.
_UNNAMED = 0.03

Piece = tuple[str, float]

_LEAST_CONFIDENCE = 1e-4


@dataclass(frozen=True, slots=True)
class _Item:
    pieces: list[Piece]
    places: list[Span]

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.pieces)


@dataclass(frozen=True, slots=True)
class _Rest:
    another_record: dict[Blank, Chosen] = field(default_factory=dict)
    chance_of_missed_value: float = 0.0


async def fill(server: Server, request: Request, form: Form, profile: Profile) -> Reply:
    """A flat form that reaches its cap stops after a whole value, and a request with that as its prefill goes on."""
    *turns, examples, text = request.messages
    opening = await chat_tokens(server, turns) + await tokens_of(server, examples.content)
    await server.recall(opening)
    # The last turn is the task's heading, which has every label and choice.
    plain = await is_plain(server, f"{turns[-1].content}\n{text.content}")
    predictor = Predictor(server, opening, profile, is_plain=plain)
    sheet = RecordSheet(predictor, text.content, Words(text.content, form.words), [])
    # The opening and each value that a cut reply holds.
    settled = 1 + len(close_json(request.prefill).value[0]) if request.prefill else 0
    pieces: list[Piece] = []
    stop = Stop.END
    async for written, confidence in _pieces(sheet, form):
        if settled:
            settled, predictor.steps = settled - 1, 0
            continue
        pieces.append((written, math.log(max(confidence, _LEAST_CONFIDENCE))))
        if predictor.steps >= request.max_output_tokens and written.endswith(", ") and _is_flat(form):
            stop = Stop.LENGTH
            break
    usage = Usage(1, predictor.longest_prompt, predictor.steps)
    return Reply("".join(written for written, _ in pieces), stop, usage, tuple(pieces))


def _is_flat(form: Form) -> bool:
    return not isinstance(form, ManyForm) and all(isinstance(part, Blank) for part in form.blanks)


async def _pieces(sheet: RecordSheet, form: Form) -> AsyncIterator[Piece]:
    is_begun = any(isinstance(part, GivenBlank) and part.options[0].value for part in form.blanks)
    chance, profile = 1.0 if is_begun else await sheet.chance_of_record(), sheet.profile
    needs_words = any(isinstance(part, Blank) and part.required and part.quotes for part in form.blanks)
    needs_nothing = not any(part.required for part in form.blanks)
    odds = profile.whole_record_odds if needs_words else profile.optional_record_odds if needs_nothing else 1.0
    if_whole = odds * chance / (odds * chance + 1 - chance)
    if if_whole < 0.5 or (chance < profile.sure_of_faulty_record and await _lacks_a_required_value(sheet, form)):
        yield "[]", 1 - chance
    elif isinstance(form, ManyForm):
        records = Series("", form.LABEL, Group("", "", form.blanks, required=True), required=True)
        for piece in await _items(RecordSheet(sheet.predictor, sheet.words.text, sheet.words, []), records, if_whole):
            yield piece
    else:
        yield "[{", if_whole
        for piece in await _members(sheet, form.blanks):
            yield piece
        rest = await _read_the_rest(sheet, form) if _is_flat(form) and not is_begun else _Rest()
        another = {blank.name: chosen.choice.value for blank, chosen in rest.another_record.items()}
        yield f", {json.dumps(another, ensure_ascii=False)}]" if another else "]", 1 - rest.chance_of_missed_value


async def _lacks_a_required_value(sheet: RecordSheet, form: Form) -> bool:
    """Reads the required blanks that open the form, up to the first that is left null."""
    for blank in form.blanks:
        if not (isinstance(blank, Blank) and blank.required) or any(type(one.value) is bool for one in blank.options):
            break
        await _settle(sheet, blank)
        if sheet.record[blank].choice.value is None:
            return True
    return False


async def _members(sheet: RecordSheet, parts: Sequence[Part]) -> list[Piece]:
    """A record, less its opening brace."""
    inner: dict[Part, list[Piece]] = {}
    for part in parts:
        if not isinstance(part, Blank):
            inner[part] = await _value(sheet, part)
        elif part not in sheet.record:
            await _settle(sheet, part)
    await _reassign(sheet, [part for part in parts if isinstance(part, Blank)])
    pieces: list[Piece] = []
    for part in parts:
        name, ending = json.dumps(part.name, ensure_ascii=False), "}" if part is parts[-1] else ", "
        pieces += _between(f"{name}: ", inner.get(part) or await _value(sheet, part), ending)
    return pieces


async def _items(sheet: RecordSheet, series: Series, first_chance: float | None = None) -> list[Piece]:
    """`first_chance` is that of a first item, where the model has been asked already."""
    pieces: list[Piece] = []
    earlier: list[_Item] = []
    # Items may share words with each other, as two orders do their customer, but not with the record around them.
    around = [*sheet.places]
    while True:
        question = (NEXT_LINE if earlier else FIRST_LINE).format(series.label)
        known = None if earlier else first_chance
        chance = known or await sheet.chance_of(question)
        if chance < 0.5:
            break
        inner = sheet.for_item(around)
        inner.lines += [] if known else [f"{question} {HAS_RECORD}"]
        item = _Item(await _value(inner, series.item), inner.places)
        # The list then ends against the model's word, and is as doubtful as that word was sure.
        if not _is_new(item, earlier):
            break
        pieces += [(", " if earlier else "[", chance), *item.pieces]
        earlier.append(item)
        sheet.lines = inner.lines
        sheet.places += inner.places
    sheet.lines.append(f"{question} {HAS_NONE}")
    return [*pieces, ("]" if earlier else "[]" if series.required else "null", 1 - chance)]


async def _value(sheet: RecordSheet, part: Part) -> list[Piece]:
    if isinstance(part, Series):
        return await _items(sheet, part)
    if isinstance(part, Group):
        return await _record(sheet, part)
    if part not in sheet.record:
        await _settle(sheet, part)
    chosen = sheet.record[part]
    return [(json.dumps(chosen.choice.value, ensure_ascii=False), chosen.confidence)]


async def _settle(sheet: RecordSheet, blank: Blank) -> None:
    chosen = await sheet.read(blank)
    is_flag = blank.required and isinstance(chosen.choice.value, bool)
    sheet.enter(blank, await _weigh_flag(sheet, blank, chosen) if is_flag else chosen)


async def _record(sheet: RecordSheet, group: Group) -> list[Piece]:
    chance = 1.0
    if not group.required:
        question = FIRST_LINE.format(group.label)
        chance = await sheet.chance_of(question)
        sheet.lines.append(f"{question} {HAS_NONE if chance < 0.5 else HAS_RECORD}")
        if chance < 0.5:
            return [("null", 1 - chance)]
    (text, confidence), *rest = await _members(sheet, group.parts)
    return [("{" + text, min(chance, confidence)), *rest]


def _is_new(item: _Item, earlier: Sequence[_Item]) -> bool:
    """It has words of its own, or where it has none at all, a value of its own."""
    if item.places:
        seen = [place for one in earlier for place in one.places]
        return not all(overlaps(place, seen) for place in item.places)
    return _holds_something(json.loads(item.text)) and all(item.text != one.text for one in earlier)


def _holds_something(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_something, value.values() if isinstance(value, dict) else value))
    return value is not None and value is not False


def _between(opening: str, pieces: list[Piece], ending: str) -> list[Piece]:
    pieces[0] = opening + pieces[0][0], pieces[0][1]
    pieces[-1] = pieces[-1][0] + ending, pieces[-1][1]
    return pieces


async def _weigh_flag(sheet: RecordSheet, blank: Blank, chosen: Chosen) -> Chosen:
    """A small model leans to false, unless a text uses its examples' very words.

    The record's values alone mention no flag, so its answer for those shows how far it leans.
    """
    profile = sheet.profile
    if chosen.confidence < profile.sure_of_flag:
        bare = " ".join(sheet.words.text[start:end] for start, end in sorted(sheet.places))
        unmentioned = await sheet.read(replace(blank, options=_unplaced(blank)), shown=bare)
        leaning = min(0.0, _log_odds(unmentioned) + profile.fair_leaning)
        odds = _log_odds(chosen) - profile.leaning_removed * leaning
        chosen = Chosen(Choice(odds > 0, json.dumps(odds > 0)), 1 / (1 + math.exp(-profile.flag_boldness * abs(odds))))
    # False is what a text says by saying nothing, so it needs less support.
    return chosen if chosen.choice.value else replace(chosen, confidence=(1 + chosen.confidence) / 2)


def _unplaced(blank: Blank) -> tuple[Alternative, ...]:
    return tuple(replace(option, places=()) for option in blank.options)


def _log_odds(flag: Chosen) -> float:
    sureness = min(flag.confidence, 0.999)
    return math.log(sureness / (1 - sureness)) * (1 if flag.choice.value else -1)


async def _reassign(sheet: RecordSheet, blanks: Sequence[Blank]) -> None:
    """Asked in turn, a model gives words to the first field that could have them: a country goes in as a city.

    So where a later field got nothing, it is asked the other way round.
    """
    profile, record = sheet.profile, sheet.record
    copying = [blank for blank in blanks if type(blank) is Blank and blank.copies]
    for turn, blank in enumerate(copying):
        chosen = record[blank]
        rivals = [later for later in copying[turn + 1 :] if record[later].choice.value is None]
        if not rivals or blank.required or not chosen.choice.place or chosen.confidence >= profile.sure_of_field:
            continue
        own, *others = await sheet.whose(chosen.choice.written, [blank, *rivals])
        own = (own + _UNNAMED) * (chosen.confidence / (1 - chosen.confidence)) ** profile.first_word
        share = max(own, *others) / (own + sum(others))
        if own >= max(others):
            record[blank] = replace(chosen, confidence=min(chosen.confidence, share))
        else:
            record[blank] = Chosen(Choice(None, NULL), share)
            record[rivals[others.index(max(others))]] = replace(chosen, confidence=share)


async def _read_the_rest(first: RecordSheet, form: Form) -> _Rest:
    """For a form of blanks alone, all of which `first` has filled in."""
    blanks = list(first.record)
    used = [clause for clause in form.clauses if overlaps(clause, first.places)]
    unused = [clause for clause in form.clauses if clause not in used]
    quoting = [blank for blank in blanks if blank.quotes]
    counts = [blank for blank in quoting if blank.required and not blank.copies]
    has_its_counts = all(any(overlaps(at, unused) for one in blank.options for at in one.places) for blank in counts)
    has_gaps = any(first.record[blank].choice.value is None for blank in quoting)
    if not (used and unused and quoting and (has_its_counts or has_gaps)):
        return _Rest()

    text = first.words.text
    words = Words(text, [word for word in form.words if overlaps(word, unused)])
    second = RecordSheet(first.predictor, "".join(text[start:end] for start, end in unused).strip(), words, used)
    # The "3 gomas" of a list doesn't look like a message, but it has what a record needs.
    is_listed = bool(counts) and has_its_counts
    looks_like_record = await second.chance_of_record() >= first.profile.worth_reading
    if not (looks_like_record or is_listed):
        return _Rest()
    for blank in blanks[: blanks.index(quoting[-1]) + 1]:
        second.enter(blank, await second.read(blank))
    stated = {blank: at for blank in quoting if (at := second.record[blank].choice.place) and overlaps(at, unused)}
    opens_a_clause = any(start == clause[0] for start, _ in stated.values() for clause in unused)
    if (looks_like_record or opens_a_clause) and _is_another(first, second, stated):
        return _Rest(another_record=second.record)
    missed = [second.record[blank].confidence for blank in stated if first.record[blank].choice.value is None]
    return _Rest(chance_of_missed_value=max(missed, default=0.0) * looks_like_record)


def _is_another(first: RecordSheet, second: RecordSheet, stated: dict[Blank, Span]) -> bool:
    """Records of one text give their values in one order: "3 tizas, 2 gomas", but not "3 tizas, aula 12"."""
    again = {blank: at for blank in stated if (at := first.record[blank].choice.place)}
    return (
        bool(again)
        and all(blank in stated for blank in first.record if blank.required and blank.quotes)
        and sorted(again, key=again.__getitem__) == sorted(again, key=stated.__getitem__)
        and min(second.record[blank].confidence for blank in again) >= first.profile.sure_of_another
    )
