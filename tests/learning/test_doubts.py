"""What the reader is sure of, field by field, and what it does with labels that are few, partial or wrong."""

import json
import random
from functools import cache, partial

import pytest

import cotejar
from cotejar import extract
from cotejar.label import Label
from tests.support.lessons import ITEMS, labelled, taught, unseen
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


@pytest.mark.parametrize("seed", [0, 4])
def test_labels_that_follow_no_rule_settle_next_to_nothing_and_are_not_called_too_few(seed):
    chance = random.Random(seed)
    labels = [(f"{n} {chance.choice(ITEMS)}", {"side": chance.choice("ab")}) for n in range(60)]
    report = cotejar.learn(labels, {"type": "object", "properties": {"side": {"enum": ["a", "b"]}}}).report
    assert report.settled < 0.1
    assert not report.too_few_labels
    assert "mostly for side" in report.warnings[0]


def test_emoji_and_keycaps_are_no_part_of_a_value():
    outcomes = alone(half_taught(), "Mandad 7 gomas🙏", "Mandad 7 1️⃣gomas.", "Mandad 7 ✏️gomas✏️")
    assert [outcome.rejections[0].draft["item"] for outcome in outcomes] == ["gomas"] * 3


def test_a_keycap_beside_a_number_is_no_part_of_it():
    outcomes = alone(half_taught(), "1️⃣ Mandad 7 gomas.", "Mandad 2️⃣7 gomas.", "Mandad 7👍🏽 gomas.")
    assert [outcome.rejections[0].draft["quantity"] for outcome in outcomes] == [7] * 3


@cache
def of_payments():
    """Four of its labels name a company, and no text has a number that is not an amount."""
    asks = [
        "I was charged {} pounds twice",
        "Please transfer £{} to my savings",
        "There is a payment of {} euros I don't know",
    ]
    others = ["I lost my card {}", "I forgot my pin {}", "My card was blocked {}", "I could not log in {}"]
    labels = [(ask.format(n), {"amount": n}) for ask in asks for n in (15, 40, 75, 120, 300, 950, 1200, 2500)]
    labels += [(one.format(when), {}) for one in others for when in ("today", "again", "abroad", "at work", "somehow")]
    labels += [
        (f"I paid {n} pounds to {to}", {"amount": n, "company": to})
        for n, to in enumerate(["Tesco", "Netflix", "Shell", "Ikea"], 20)
    ]
    return cotejar.learn(
        [(text, {"amount": None, "company": None, "lost": "lost" in text} | one) for text, one in labels],
        "amount:float?, company:str?, lost:bool",
    )


@pytest.mark.parametrize(
    "text",
    [
        "My pin is 4821",
        "I forgot my pin 7350",
        "I lost my card ending in 9034",
        "Mi clave es 8812",
        "There is a payment code of 7731 I don't know",
    ],
)
def test_a_code_is_not_saved_as_an_amount(text):
    code, amount = alone(of_payments(), text, "I was charged 4821 pounds twice")
    assert not any(one.sure.get("amount") for one in code.rejections)
    assert not any(one.data["amount"] for one in code.records)
    assert (amount.records or amount.rejections)[0].sure["amount"] == 4821


def repair_notice(chance):
    is_urgent = chance.random() < 0.35
    fault = chance.choice(["La caldera no enciende.", "Gotea el grifo.", "No hay luz.", "Saltan los plomos."])
    visit = chance.choice(["", "¿Pueden venir mañana?", "Estaré en casa el lunes.", "Acepto el presupuesto."])
    haste = chance.choice(["es urgente.", "corre prisa.", "nos corre mucha prisa.", "es muy urgente."])
    said = haste.capitalize() if is_urgent else chance.choice([f"No {haste}", ""])
    return " ".join([fault, *chance.sample([visit, said], 2)]), {"prioritario": is_urgent}


def test_a_flag_is_learnt_where_only_a_negation_tells_yes_from_no():
    chance = random.Random(4)
    notices = [repair_notice(chance) for _ in range(160)]
    outcomes = alone(cotejar.learn(notices[:60], "prioritario:bool"), *(text for text, _ in notices[60:]))
    saved = [
        (one.records[0].data, label) for one, (_, label) in zip(outcomes, notices[60:], strict=True) if one.records
    ]
    assert len(saved) >= 90
    assert all(record == label for record, label in saved)


def test_a_field_whose_labels_are_codes_takes_them():
    reader = cotejar.learn([(f"My pin is {n}", {"pin": n}) for n in range(1000, 9000, 271)], "pin:int")
    assert alone(reader, "My pin is 4821")[0].records[0].data == {"pin": 4821}


def test_a_field_with_four_labels_is_never_surely_blank_where_a_text_has_one():
    texts = [
        "I was charged 40 pounds twice by Spotify",
        "Please transfer £75 to Vodafone",
        "Amazon blocked my card today",
    ]
    for outcome, company in zip(alone(of_payments(), *texts), ["Spotify", "Vodafone", "Amazon"], strict=True):
        [result] = outcome.records or outcome.rejections
        assert result.sure.get("company", company) == company, result.confidences
        assert result.confidences["company"] < 0.99
    assert any("Few labels fill company (4)" in one for one in of_payments().report.warnings)


def test_more_labels_settle_no_less_though_they_were_chosen_for_being_hard():
    texts, first = [text for text, _ in unseen(140)[100:]], labelled(60)
    pool = unseen(100)
    seen = extract([text for text, _ in pool], FIELDS, reader=taught(), model="none", min_confidence=0).outcomes
    hard = [
        one
        for _, one in sorted(
            zip(seen, pool, strict=True), key=lambda pair: min((one.confidence for one in pair[0].records), default=1)
        )[:30]
    ]
    before, after = (
        sum(one.is_settled for one in alone(reader, *texts))
        for reader in (taught(), cotejar.learn(first + hard, FIELDS))
    )
    assert after >= before > 30


def test_an_error_rate_is_measured_with_the_requests_that_the_run_makes(server):
    """The model is right on whole records, but now and then misses the customer when it is asked for less."""
    cases = [(f"{text} Ana", one | {"customer": "Ana"}) for text, one in unseen(40) if one]

    def answer(request):
        _, record = max((case for case in cases if case[0] in request.last), key=lambda case: len(case[0]))
        is_whole = all(name in json.dumps(request.body) for name in ("quantity", "item"))
        return record if is_whole or record["quantity"] % 5 else record | {"customer": None}

    server.script(answer)
    job = partial(extract, [text for text, _ in cases], half_taught().schema, reader=half_taught(), **server.options)
    measured, again = (job(max_error_rate=0.6, cases=cases).summary.calibration for _ in range(2))
    records = job(min_confidence=measured.threshold, ledger=False).records
    right = sum(record["customer"] == "Ana" for record in records)
    assert 0 < right < len(records)
    assert (measured.right, measured.wrong) == (again.right, again.wrong) == (right, len(records) - right)
