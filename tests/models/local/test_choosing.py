import asyncio
import re

import pytest

from cotejar.core.form import Blank, Option
from cotejar.models.local.choosing import Words, choose

NULL = Option("null", None)
COPIED = Blank("item", "item", (NULL,), copies=True, quotes=True)


def chosen(blank, text, beliefs, taken=()):
    """`beliefs` has the chance of each next token, by what has been written. A line ends where it has nothing."""
    pieces = []

    async def predict(tokens):
        written = b"".join(pieces[token] for token in tokens).decode("utf-8", "replace")
        likely = beliefs.get(written, {"\n": 1.0})
        first = len(pieces)
        pieces.extend(piece if isinstance(piece, bytes) else piece.encode() for piece in likely)
        return [(first + index, pieces[first + index], chance) for index, chance in enumerate(likely.values())]

    words = Words(text, [word.span() for word in re.finditer(r"\w+", text)])
    return asyncio.run(choose(predict, blank, words, list(taken)))


def test_a_value_is_copied_as_the_text_spells_it():
    result = chosen(COPIED, "Añade Tizas rojas", {"": {" tizas": 1.0}, " tizas": {" rojas": 1.0}})
    assert (result.choice.value, result.choice.place, result.confidence) == ("Tizas rojas", (6, 17), 1.0)


def test_tokens_may_split_a_character():
    result = chosen(COPIED, "un 日 más", {"": {b" \xe6": 1.0}, " \ufffd": {b"\x97\xa5": 1.0}})
    assert result.choice.value == "日"


def test_a_word_that_the_text_lacks_is_never_chosen_and_casts_doubt_on_the_rest():
    result = chosen(COPIED, "3 tizas", {"": {" chalk": 0.95, " tizas": 0.04, " null": 0.01}})
    assert result.choice.value == "tizas"
    assert result.confidence < 0.5


def test_part_of_a_word_is_no_value():
    assert chosen(COPIED, "pencils", {"": {" pen": 0.9, " null": 0.1}}).choice.value is None


def test_a_likely_start_that_leads_nowhere_is_left_for_the_next():
    beliefs = {"": {" red": 0.6, " pens": 0.4}, " red": {" ink": 0.9, "\n": 0.1}}
    assert chosen(COPIED, "red pens", beliefs).choice.value == "pens"


def test_words_that_another_blank_took_count_for_little():
    beliefs = {"": {" Ana": 0.7, " null": 0.3}}
    assert chosen(COPIED, "Ana", beliefs, taken=[(0, 3)]).choice.value is None
    assert chosen(COPIED, "Ana Ana", beliefs, taken=[(0, 3)]).choice.place == (4, 7)


def test_the_spellings_of_a_number_add_up():
    blank = Blank("n", "n", (Option("tres", 3, ((0, 4),)), Option("3", 3, ((0, 4),)), NULL), quotes=True)
    result = chosen(blank, "tres", {"": {" tres": 0.3, " 3": 0.3, " null": 0.4}})
    assert (result.choice.value, result.confidence) == (3, pytest.approx(0.6))


def test_a_choice_that_the_text_names_is_favoured():
    blank = Blank("c", "c", (Option("red", "red", ((0, 3),), stated=3.0), Option("blue", "blue"), NULL))
    assert chosen(blank, "red", {"": {" blue": 0.6, " red": 0.4}}).choice.value == "red"


def test_with_nothing_offered_in_sight_it_claims_nothing_and_is_unsure():
    result = chosen(COPIED, "tizas", {"": {" chalk": 1.0}})
    assert result.choice.value is None
    assert result.confidence < 0.01
