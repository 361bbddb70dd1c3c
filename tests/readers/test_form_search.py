import asyncio
import re

import pytest

from cotejar.models.embedded.profile import SMOLLM2
from cotejar.readers.form.form import Alternative, Blank
from cotejar.readers.form.search import Words, choose

NULL = Alternative("null", None)
COPIED = Blank("item", "item", (NULL,), copies=True, quotes=True)


def chosen(blank, text, beliefs, taken=()):
    """`beliefs` has the chance of each next token, by what has been written. A line ends where it has nothing."""

    async def predict(written):
        likely = beliefs.get(written.lower(), {"\n": 1.0})
        return [(piece if isinstance(piece, bytes) else piece.encode(), chance) for piece, chance in likely.items()]

    words = Words(text, [word.span() for word in re.finditer(r"\w+", text)])
    return asyncio.run(choose(predict, blank, words, list(taken), SMOLLM2))


def test_a_value_is_copied_as_the_text_spells_it():
    result = chosen(COPIED, "Añade Tizas rojas", {"": {" tizas": 1.0}, " tizas": {" rojas": 1.0}})
    assert (result.value, result.place, result.confidence) == ("Tizas rojas", (6, 17), 1.0)


def test_tokens_may_split_a_character():
    result = chosen(COPIED, "un 日 más", {"": {b" \xe6": 1.0}})
    assert result.value == "日"


def test_wanting_a_word_that_the_text_lacks_speaks_for_null():
    assert chosen(COPIED, "3 tizas", {"": {" chalk": 0.97, " tizas": 0.02, " null": 0.01}}).value is None


def test_part_of_a_word_is_no_value():
    assert chosen(COPIED, "pencils", {"": {" pen": 0.9, " null": 0.1}}).value is None


def test_a_word_that_is_under_way_is_finished():
    assert chosen(COPIED, "Ana Zumaya", {"": {" Z": 1.0}, " z": {"um": 1.0}}).value == "Zumaya"


def test_a_short_word_of_the_models_own_may_open_a_copy():
    assert chosen(COPIED, "para las 6", {"": {" en": 1.0}, " en": {" las": 1.0}}).value == "las"


def test_a_likely_start_that_leads_nowhere_is_left_for_the_next():
    beliefs = {"": {" red": 0.6, " pens": 0.4}, " red": {" ink": 0.9, "\n": 0.1}}
    assert chosen(COPIED, "red pens", beliefs).value == "pens"


def test_other_words_cast_more_doubt_than_another_cut_of_the_same():
    other_words = chosen(COPIED, "red pens, ink", {"": {" pens": 0.6, " ink": 0.4}})
    other_cut = chosen(COPIED, "red pens, ink", {"": {" red": 0.6, " pens": 0.4}, " red": {" pens": 1.0}})
    assert other_words.confidence == pytest.approx(0.6)
    assert other_cut.confidence > 0.6


def test_words_that_another_blank_took_count_for_little():
    beliefs = {"": {" Ana": 0.7, " null": 0.3}}
    assert chosen(COPIED, "Ana", beliefs, taken=[(0, 3)]).value is None
    assert chosen(COPIED, "Ana Ana", beliefs, taken=[(0, 3)]).place == (4, 7)


def test_the_spellings_of_a_number_add_up():
    blank = Blank("n", "n", (Alternative("tres", 3, ((0, 4),)), Alternative("3", 3, ((0, 4),)), NULL), quotes=True)
    result = chosen(blank, "tres", {"": {" tres": 0.3, " 3": 0.3, " null": 0.4}})
    assert (result.value, result.confidence) == (3, pytest.approx(0.75))


def test_a_choice_that_the_text_names_is_favoured():
    blank = Blank("c", "c", (Alternative("red", "red", ((0, 3),), stated=3.0), Alternative("blue", "blue"), NULL))
    assert chosen(blank, "red", {"": {" blue": 0.6, " red": 0.4}}).value == "red"


def test_with_nothing_offered_in_sight_it_claims_nothing_and_is_unsure():
    result = chosen(Blank("c", "c", (Alternative("red", "red"), NULL)), "tizas", {"": {" chalk": 1.0}})
    assert result.value is None
    assert result.confidence < 0.01
