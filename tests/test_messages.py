import ast
import copy
import json
import pickle
import re
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

import cotejar
from cotejar.messages import for_people, listed, revived, stored, tr, worded

SOURCE = Path(cotejar.__file__).parent
PHRASE = "a.csv: " + tr("the text has more than {most:,} characters", most=5000) + tr("; see --max-output-tokens")
PLACEHOLDER = re.compile(r"(?<!\{)\{(\w+)")


@pytest.mark.parametrize(
    "carry",
    [
        lambda phrase: str(cotejar.InputError(phrase)),
        lambda phrase: pickle.loads(pickle.dumps(phrase)),
        copy.deepcopy,
        lambda phrase: json.loads(json.dumps(stored({"notes": (phrase,)})), object_hook=revived)["notes"][0],
    ],
)
def test_a_phrase_keeps_its_languages_on_its_way_to_the_page(carry):
    phrase = carry(PHRASE)
    assert phrase == "a.csv: the text has more than 5,000 characters; see --max-output-tokens"
    assert for_people(phrase, "en") == "a.csv: the text has more than 5,000 characters"
    assert for_people(phrase, "es") == "a.csv: el mensaje pasa de 5.000 caracteres"


def test_a_list_is_joined_in_each_language():
    assert [worded(listed(["a", "b", "c"]), language) for language in ("en", "es")] == ["a, b and c", "a, b y c"]


def test_the_page_loses_advice_about_flags_but_never_the_cause_or_a_users_words():
    assert for_people(tr("There is no plan. --fresh asks again."), "en") == "There is no plan."
    assert for_people(tr("--max-steps is too low."), "en") == "--max-steps is too low."
    assert for_people(tr("It says {text}", text="Hi. Use --force."), "en") == "It says Hi. Use --force."


def messages_in_the_source():
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            name = isinstance(node, ast.Call) and getattr(node.func, "id", None)
            if name in ("tr", "trn", "trc"):
                first, *rest = (ast.literal_eval(one) for one in node.args[: 1 if name == "tr" else 2])
                yield (first, rest[0]) if name == "trc" else (None, first)


def catalogue():
    with (SOURCE / "locale/es/cotejar.po").open("rb") as file:
        return [message for message in read_po(file) if message.id]


def test_the_spanish_catalogue_has_every_message_and_no_other():
    translated = {(one.context, one.id[0] if one.pluralizable else one.id) for one in catalogue() if one.string}
    assert translated == set(messages_in_the_source())


def test_a_translation_fills_in_only_what_its_message_gives():
    for message in (one for one in catalogue() if not one.context):
        assert {*PLACEHOLDER.findall(str(message.string))} <= {"n", *PLACEHOLDER.findall(str(message.id))}, message.id
