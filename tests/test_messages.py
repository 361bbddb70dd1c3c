import copy
import json
import pickle

import pytest

from cotejar.errors import InputError, QuotaExhausted
from cotejar.messages import Phrase, for_people, revived, stored, worded

ENGLISH = "a.csv: row 1 is read as a message. If it is the header, pass --header."
PHRASE = Phrase(ENGLISH, "a.csv: la fila 1 se lee como un mensaje.")


def said(phrase):
    return phrase, worded(phrase, "en"), worded(phrase, "es")


@pytest.mark.parametrize(
    "carry",
    [
        lambda phrase: str(InputError(phrase)),
        lambda phrase: pickle.loads(pickle.dumps(phrase)),
        copy.deepcopy,
        lambda phrase: json.loads(json.dumps(stored({"notes": (phrase,)})), object_hook=revived)["notes"][0],
    ],
)
def test_a_phrase_keeps_its_languages_on_its_way_to_the_page(carry):
    assert said(carry(PHRASE)) == (ENGLISH, "a.csv: row 1 is read as a message.", PHRASE.es)


def test_phrases_and_names_are_joined_in_each_language():
    joined = (
        "b.csv: " + Phrase("it is empty.", "está vacío.") + " " + Phrase("Pass --x.", "Elige otro.", "Pick another.")
    )
    assert said(joined) == (
        "b.csv: it is empty. Pass --x.",
        "b.csv: it is empty. Pick another.",
        "b.csv: está vacío. Elige otro.",
    )


def test_plain_english_loses_its_flags_but_never_its_cause():
    assert for_people("There is no plan. --fresh asks again.", "es") == "There is no plan."
    assert for_people("--max-steps is too low.", "en") == "--max-steps is too low."


def test_an_error_with_no_spanish_is_named_by_its_kind():
    message = str(QuotaExhausted("No credit. Pass --model."))
    spanish = "La cuenta del modelo no tiene saldo o ha llegado a su tope.\nNo credit."
    assert said(message) == ("No credit. Pass --model.", "No credit.", spanish)
