"""What the reader is sure of, field by field, and what it does with labels that are few, partial or wrong."""

import json
import random
from functools import cache

import cotejar
from cotejar import extract
from cotejar.label import Label
from tests.support.lessons import ITEMS, labelled
from tests.support.orders import FIELDS

ANIMALS = ["dog", "cat", "horse", "whale", "eagle", "snake", "spider", "cow", "sheep", "lion", "frog", "bee", "shark"]
KINDS = {
    "billing": "I was charged twice for order {}",
    "delivery": "Parcel {} has not arrived",
    "login": "Reset password {}",
}


def alone(reader, *texts):
    return extract(texts, reader.schema, reader=reader, model="none").outcomes


@cache
def half_taught():
    """No label says anything of the customer."""
    fields = ("item", "quantity", "urgent")
    labels = [Label(text, (one,) if one else (), fields) for text, one in labelled(60)]
    return cotejar.learn(labels, FIELDS + ", customer:str?")


def test_a_field_that_no_label_tells_of_is_doubted_and_the_others_stay_sure():
    [outcome] = alone(half_taught(), "Mandad 7 gomas.")
    [rejection] = outcome.rejections
    assert (rejection.review, rejection.sure) == (["customer"], {"item": "gomas", "quantity": 7, "urgent": False})
    assert rejection.confidences["customer"] < 0.5 < rejection.confidences["item"] < 1


def test_the_model_is_asked_only_for_what_is_in_doubt(server):
    server.script({"customer": "Ana", "urgent": False, "item": "gomas", "quantity": 7})
    done = extract(["Mandad 7 gomas. Ana"], half_taught().schema, reader=half_taught(), **server.options)
    [request] = server.requests
    assert "customer" in (asked := json.dumps(request.body))
    assert "quantity" not in asked
    assert done.records == [{"item": "gomas", "quantity": 7, "urgent": False, "customer": "Ana"}]


def test_choices_are_known_by_their_names_and_the_model_gets_a_shortlist(server):
    schema = {"type": "object", "properties": {"animal": {"enum": ANIMALS}}, "required": ["animal"]}
    reader = cotejar.learn([(f"I saw a {one}", {"animal": one}) for one in ANIMALS[:3]], schema)
    assert alone(reader, "Vi una ballena")[0].rejections[0].draft == {"animal": "whale"}
    server.script({"animal": "whale"})
    assert extract(["Vi una ballena"], schema, reader=reader, **server.options).records == [{"animal": "whale"}]
    assert 1 < sum(one in json.dumps(server.requests[0].body) for one in ANIMALS) < len(ANIMALS)


def test_wrong_labels_are_listed_and_the_reader_still_settles():
    labels = [(text.format(n), {"kind": kind}) for n in range(20) for kind, text in KINDS.items()]
    for at, kind in (3, "login"), (10, "billing"), (20, "delivery"):
        labels[at] = labels[at][0], {"kind": kind}
    reader = cotejar.learn(labels, {"type": "object", "properties": {"kind": {"enum": [*KINDS]}}, "required": ["kind"]})
    found = sorted((one.row, one.field, one.label, one.draft) for one in reader.suspects)
    assert found == [
        (4, "kind", "login", "billing"),
        (11, "kind", "billing", "delivery"),
        (21, "kind", "delivery", "login"),
    ]
    assert alone(reader, "Parcel 77 has not arrived")[0].records[0].data == {"kind": "delivery"}


def test_labels_that_follow_no_rule_are_not_called_too_few():
    chance = random.Random(0)
    labels = [(f"{n} {chance.choice(ITEMS)}", {"side": chance.choice("ab")}) for n in range(60)]
    report = cotejar.learn(labels, {"type": "object", "properties": {"side": {"enum": ["a", "b"]}}}).report
    assert not report.too_few_labels
    assert "mostly for side" in report.warnings[0]


def test_emoji_and_keycaps_are_no_part_of_a_value():
    outcomes = alone(half_taught(), "Mandad 7 gomas🙏", "Mandad 7 1️⃣gomas.", "Mandad 7 ✏️gomas✏️")
    assert [outcome.rejections[0].draft["item"] for outcome in outcomes] == ["gomas"] * 3
