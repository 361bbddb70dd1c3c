"""What the embedded model is asked again: a doubtful flag, a value's field, and the clauses that gave nothing."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cotejar.core.form import NULL, Blank, Form, Option, Span, overlaps
from cotejar.models.local.choosing import Choice, Chosen
from cotejar.models.local.reader import Reader
from cotejar.models.local.words import Words

# A value stays where it is if the model names no field for it.
_UNNAMED = 0.03


@dataclass(frozen=True, slots=True)
class Rest:
    another_record: dict[Blank, Chosen] = field(default_factory=dict)
    chance_of_missed_value: float = 0.0


async def weigh_flag(reader: Reader, blank: Blank, chosen: Chosen) -> Chosen:
    """A small model leans to false, unless a text uses its examples' very words.

    The record's values alone mention no flag, so its answer for those shows how far it leans.
    """
    profile = reader.profile
    if chosen.confidence < profile.sure_of_flag:
        bare = " ".join(reader.words.text[start:end] for start, end in sorted(reader.places))
        unmentioned = await reader.read(replace(blank, options=_unplaced(blank)), shown=bare)
        leaning = min(0.0, _log_odds(unmentioned) + profile.fair_leaning)
        odds = _log_odds(chosen) - profile.leaning_removed * leaning
        chosen = Chosen(Choice(odds > 0, json.dumps(odds > 0)), 1 / (1 + math.exp(-profile.flag_boldness * abs(odds))))
    # False is what a text says by saying nothing, so it needs less support.
    return chosen if chosen.choice.value else replace(chosen, confidence=(1 + chosen.confidence) / 2)


def _unplaced(blank: Blank) -> tuple[Option, ...]:
    return tuple(replace(option, places=()) for option in blank.options)


def _log_odds(flag: Chosen) -> float:
    sureness = min(flag.confidence, 0.999)
    return math.log(sureness / (1 - sureness)) * (1 if flag.choice.value else -1)


async def reassign(reader: Reader, blanks: Sequence[Blank]) -> None:
    """Asked in turn, a model gives words to the first field that could have them: a country goes in as a city.

    So where a later field got nothing, it is asked the other way round.
    """
    profile, record = reader.profile, reader.record
    copying = [blank for blank in blanks if type(blank) is Blank and blank.copies]
    for turn, blank in enumerate(copying):
        chosen = record[blank]
        rivals = [later for later in copying[turn + 1 :] if record[later].choice.value is None]
        if not rivals or blank.required or not chosen.choice.place or chosen.confidence >= profile.sure_of_field:
            continue
        own, *others = await reader.whose(chosen.choice.written, [blank, *rivals])
        own = (own + _UNNAMED) * (chosen.confidence / (1 - chosen.confidence)) ** profile.first_word
        share = max(own, *others) / (own + sum(others))
        if own >= max(others):
            record[blank] = replace(chosen, confidence=min(chosen.confidence, share))
        else:
            record[blank] = Chosen(Choice(None, NULL), share)
            record[rivals[others.index(max(others))]] = replace(chosen, confidence=share)


async def read_the_rest(first: Reader, form: Form) -> Rest:
    """For a form of blanks alone, all of which `first` has filled in."""
    blanks = list(first.record)
    used = [clause for clause in form.clauses if overlaps(clause, first.places)]
    unused = [clause for clause in form.clauses if clause not in used]
    quoting = [blank for blank in blanks if blank.quotes]
    counts = [blank for blank in quoting if blank.required and not blank.copies]
    has_its_counts = all(any(overlaps(at, unused) for one in blank.options for at in one.places) for blank in counts)
    has_gaps = any(first.record[blank].choice.value is None for blank in quoting)
    if not (used and unused and quoting and (has_its_counts or has_gaps)):
        return Rest()

    text = first.words.text
    words = Words(text, [word for word in form.words if overlaps(word, unused)])
    second = Reader(first.predictor, "".join(text[start:end] for start, end in unused).strip(), words, used)
    # The "3 gomas" of a list doesn't look like a message, but it has what a record needs.
    is_listed = bool(counts) and has_its_counts
    looks_like_record = await second.chance_of_record() >= first.profile.worth_reading
    if not (looks_like_record or is_listed):
        return Rest()
    for blank in blanks[: blanks.index(quoting[-1]) + 1]:
        second.enter(blank, await second.read(blank))
    stated = {blank: at for blank in quoting if (at := second.record[blank].choice.place) and overlaps(at, unused)}
    opens_a_clause = any(start == clause[0] for start, _ in stated.values() for clause in unused)
    if (looks_like_record or opens_a_clause) and _is_another(first, second, stated):
        return Rest(another_record=second.record)
    missed = [second.record[blank].confidence for blank in stated if first.record[blank].choice.value is None]
    return Rest(chance_of_missed_value=max(missed, default=0.0) * looks_like_record)


def _is_another(first: Reader, second: Reader, stated: dict[Blank, Span]) -> bool:
    """Records of one text give their values in one order: "3 tizas, 2 gomas", but not "3 tizas, aula 12"."""
    again = {blank: at for blank in stated if (at := first.record[blank].choice.place)}
    return (
        bool(again)
        and all(blank in stated for blank in first.record if blank.required and blank.quotes)
        and sorted(again, key=again.__getitem__) == sorted(again, key=stated.__getitem__)
        and min(second.record[blank].confidence for blank in again) >= first.profile.sure_of_another
    )
