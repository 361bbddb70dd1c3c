import json
from string import Formatter

import pytest

import cotejar
from cotejar import Doubt, Text
from cotejar.messages import worded
from cotejar.outcome import KINDS
from cotejar.verdicts import read_outcome, write_outcome
from tests.support.orders import FIELDS, order


def test_a_rejection_has_its_draft_and_every_objection_as_data(server):
    server.script(order("sillas", 50))
    [rejection] = cotejar.extract("Mandad 50 gomas", FIELDS, **server.options).outcomes[0].rejections
    assert (rejection.reason, rejection.field, rejection.draft) == ("not_in_source", "item", order("sillas", 50))
    assert [(one.path, one.code, one.spans) for one in rejection.objections] == [
        ("item", "text_not_found", ()),
        ("quantity", "too_high", ((7, 9),)),
    ]
    assert rejection.worded("es") == 'item: "sillas" no está en el mensaje; quantity: 50 supera el máximo de 20'


@pytest.mark.parametrize("many", [False, True])
def test_a_stored_verdict_has_names_a_version_and_both_languages(server, many):
    server.script([order("gomas", 4), order("sillas", 4)])
    [outcome] = cotejar.extract("4 gomas", FIELDS, many=many, **server.options).outcomes
    stored = write_outcome(outcome)
    assert json.loads(stored)["version"] == 1
    assert (again := read_outcome(stored, outcome.text)) == outcome
    assert again.rejections[0].worded("es") == outcome.rejections[0].worded("es") != outcome.detail


def test_no_wording_for_people_names_a_flag_or_a_parameter_that_the_english_lacks():
    assert cotejar.extract and len(KINDS) > 20
    for kind in KINDS.values():
        templates = [worded(kind.wording, language) for language in ("en", "es")]
        english, spanish = ({name for _, name, _, _ in Formatter().parse(text) if name} for text in templates)
        assert spanish <= english | {"value", "limit", "keyword"}, kind.code
        assert "--" not in "".join(templates), kind.code


def test_a_value_that_the_ocr_doubted_is_not_saved(server):
    server.script(lambda _: order("gomas", 4))
    texts = [Text("a", "4 gomas, aula 8", doubts=(Doubt(at, at + 1, 0.6),)) for at in (0, 14)]
    doubted, clear = cotejar.extract(texts, FIELDS, **server.options).outcomes
    assert (doubted.reason, doubted.field, clear.status) == ("uncertain", "quantity", "saved")


@pytest.mark.parametrize("wrapped", [False, True])
def test_an_echoed_schema_is_no_record(server, wrapped):
    record = {"title": "Book", "type": "object", "properties": {"title": {"type": "string"}}}
    echo = {"type": "object", "properties": {"records": {"type": "array", "items": record}}} if wrapped else record
    server.script(json.dumps(echo), json.dumps(echo) + '\n{"title": "Emma"}')
    assert cotejar.extract("Book Emma for me", "title:str", **server.options).records == [{"title": "Emma"}]
