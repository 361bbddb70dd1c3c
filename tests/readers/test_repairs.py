"""Verdicts and repairs, through the whole pipeline."""

import json
from datetime import date

import pytest
from pydantic import BaseModel, Field, field_validator

from cotejar import Text, extract
from tests.support.orders import FIELDS, order
from tests.support.scripted import Say

CHALK = "Necesitamos 3 cajas de tizas hoy para el aula 12."
PENCILS = "50 lápices para 20 alumnos"


@pytest.fixture
def settle(server):
    def run(text, *replies, schema=FIELDS, **options):
        """The outcome of one text, which must take exactly these replies."""
        server.script(*replies)
        (outcome,) = extract([text], schema, **server.options, **options).outcomes
        assert len(server.requests) == len(replies)
        return outcome

    return run


def saved(outcome):
    return [record.data for record in outcome.records]


def test_a_repair_gets_the_bad_reply_and_its_exact_problem(settle, server):
    bad = "Aquí está: " + json.dumps(order("cajas de tizas", "tres", True))
    assert saved(settle(CHALK, bad, order("tizas", 3, True))) == [order("tizas", 3, True)]
    *_, said, feedback = server.requests[1].messages
    assert said == ("assistant", bad)
    assert 'quantity: "tres" is not of type' in feedback[1]


@pytest.mark.parametrize(
    "bad",
    [
        "Son tres cajas de tizas.",
        "",
        '{"item": "tizas", "quantity": 3, "urgent": false,}',
        '{"item": "tizas", "quantity": NaN, "urgent": false}',
        {"item": "tizas", "cantidad": 3, "urgent": False},
        {"item": "tizas", "urgent": False},
        order("tizas", "3 cajas"),
        order("tizas", "many"),
        order(["tizas"], 3),
        order("tizas", 3, "no"),
    ],
    ids=str,
)
def test_form_is_mended(settle, bad):
    assert saved(settle(CHALK, bad, order("tizas", 3))) == [order("tizas", 3)]


@pytest.mark.parametrize(
    "reply",
    [order("tizas", 3.0), order("tizas", 3, None), {**order("tizas", 3), "aula": 12, "_id": "x"}],
    ids=str,
)
def test_what_needs_no_second_call(settle, reply):
    assert json.dumps(saved(settle(CHALK, reply))) == json.dumps([order("tizas", 3)])


def test_extra_keys_are_dropped_at_every_depth_but_a_map_keeps_its_own(settle):
    line = {"type": "object", "properties": {"item": {"type": "string"}}}
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    schema = {"type": "object", "properties": {"lines": {"type": "array", "items": line}, "counts": counts}}
    reply = {"lines": [{"item": "tizas", "made": "up"}], "counts": {"cajas": 3}, "also": "this"}
    assert saved(settle(CHALK, reply, schema=schema)) == [{"lines": [{"item": "tizas"}], "counts": {"cajas": 3}}]


@pytest.mark.parametrize(
    ("text", "reply", "reason", "field"),
    [
        (PENCILS, order("lápices", 50), "invalid", "quantity"),
        (PENCILS, order("lápices", 50, "no"), "invalid", "quantity"),
        (CHALK, order("tizas", None), "invalid", "quantity"),
        (CHALK, order("tizas", 2), "not_in_source", "quantity"),
        (CHALK, order("tizas", 10**40), "not_in_source", "quantity"),
        (CHALK, order("gomas", "tres"), "not_in_source", "item"),
        (CHALK, None, "no_record", None),
        (CHALK, Say("No.", stop="refusal"), "refused", None),
        (CHALK, Say('{"item": "ti', stop="filter"), "refused", None),
        (CHALK, Say(None, stop="length", reasoning="Hmm"), "truncated", None),
    ],
)
def test_rejected_at_once(settle, text, reply, reason, field):
    outcome = settle(text, reply)
    assert (outcome.status, outcome.reason, outcome.field) == ("rejected", reason, field)


def test_an_optional_value_that_is_not_in_the_text_is_not_nulled_out(settle):
    outcome = settle(CHALK, {"item": "tizas", "note": "de colores"}, schema="item:str, note:str?")
    assert (outcome.reason, outcome.field) == ("not_in_source", "note")


def test_a_blank_text_costs_nothing(settle):
    assert settle(" \n\u00a0").reason == "empty"


def test_a_cut_reply_is_continued(settle):
    outcome = settle(CHALK, Say('{"item": "tizas", "quantity": 3, "urg', stop="length"), 'ent": false}')
    assert saved(outcome) == [order("tizas", 3)]


def test_a_reply_that_stays_cut_is_truncated(server):
    server.script(Say('{"item": "tizas", "quantity": 1', stop="length"), lambda _: Say("", stop="length"))
    assert extract(CHALK, FIELDS, **server.options).outcomes[0].reason == "truncated"


@pytest.mark.parametrize(("repairs", "calls"), [(0, 1), (1, 2), (2, 3)])
def test_repairs_are_bounded(settle, repairs, calls):
    outcome = settle(CHALK, *[order("tizas", "tres")] * calls, repairs=repairs)
    assert (outcome.reason, outcome.field) == ("invalid", "quantity")


@pytest.mark.parametrize(
    ("text", "bad", "repair"),
    [
        (PENCILS, order("lápices", "50"), order("lápices", 20)),
        (PENCILS, order("lápices", "cincuenta"), order("lápices", 20)),
        (PENCILS, order("lápices", "50"), order("lápices", 50)),
        (PENCILS, '{"item": "lápices", "quantity": 50, "urgent": false,}', order("lápices", 20)),
        (PENCILS, '{"item": "lápices", "quantity": 50, "quantity": 20, "urgent": false}', order("lápices", 20)),
        (PENCILS, {"item": "lápices", "cantidad": 50, "urgent": False}, order("lápices", 20)),
        (CHALK, order("tizas", "tres"), order("aula", 3)),
        (CHALK, order("tizas", "tres"), order("tizas", None)),
        (CHALK, order("tizas", "tres"), None),
        (CHALK, order("tizas", "tres", True), order("tizas", 3, False)),
        (CHALK, order("tizas", 3, "true"), order("tizas", 3, False)),
        ("varias tizas, aula 12", order("tizas", "varias"), order("tizas", 12)),
        ("3 tizas y 2 gomas", order(["tizas", "gomas"], [3, 2]), order("tizas", 3)),
        ("3 tizas y 3 gomas", '[{"item": "tizas", "quantity": 3} {"item": "gomas", "quantity": 3}]', order("tizas", 3)),
    ],
    ids=str,
)
def test_a_repair_may_not_launder(settle, text, bad, repair):
    assert settle(text, bad, repair, schema="item:str, quantity:int? 1..20, urgent:bool").reason == "invalid"


def test_a_broken_limit_gives_the_reason_also_after_a_swap(settle):
    outcome = settle("3 lápices, aula 50", '{"item": "lápices", "quantity": 3,}', order("lápices", 50))
    assert [one.code for one in outcome.rejections[0].objections] == ["too_high", "put_by_repair"]


def test_a_word_that_is_no_quantity_may_become_null(settle):
    outcome = settle(
        "varias tizas", order("tizas", "varias"), order("tizas", None), schema=FIELDS.replace("int", "int?")
    )
    assert saved(outcome) == [order("tizas", None)]


@pytest.mark.parametrize(("said", "choice", "status"), [("verde", "rojo", "rejected"), ("rojos", "rojo", "saved")])
def test_a_repair_may_respell_a_choice_but_not_pick_another(settle, said, choice, status):
    schema = {"type": "object", "properties": {"colour": {"enum": ["rojo", "azul"]}}}
    assert settle(f"lápices {said}", {"colour": said}, {"colour": choice}, schema=schema).status == status


class TestSeveralRecords:
    TEXT = "12 lápices, 50 folios y 3 gomas"
    GOOD = (order("lápices", 12), order("gomas", 3))

    @pytest.mark.parametrize("reply", [list(GOOD), {"records": GOOD}, "\n".join(map(json.dumps, GOOD))])
    def test_are_not_cut_down_to_one(self, settle, reply):
        outcome = settle(self.TEXT, reply)
        assert (outcome.status, outcome.reason) == ("rejected", "invalid")
        assert "--many" in outcome.detail

    @pytest.mark.parametrize(("reply", "count"), [(list(GOOD), 2), ({"records": GOOD}, 2), (GOOD[0], 1), ([], 0)])
    def test_many_takes_plain_replies(self, settle, reply, count):
        assert saved(settle(self.TEXT, reply, many=True)) == list(self.GOOD[:count])

    def test_a_bad_one_is_rejected_beside_the_good_ones(self, settle):
        outcome = settle(self.TEXT, [self.GOOD[0], order("folios", 50), self.GOOD[1]], many=True)
        assert (outcome.status, saved(outcome), outcome.reason) == ("saved", list(self.GOOD), "invalid")
        assert "folios" in outcome.detail

    @pytest.mark.parametrize("others", [[], [order("lápices", 3), order("folios", 12)]])
    def test_a_repair_touches_only_the_misshapen_one(self, settle, others):
        first = [self.GOOD[0], order("folios", 50), order("gomas", "tres")]
        outcome = settle(self.TEXT, first, [*others, self.GOOD[1]], many=True)
        assert saved(outcome) == list(self.GOOD)
        assert [rejection.field for rejection in outcome.rejections] == ["quantity"]

    def test_one_that_a_repair_leaves_out_is_reported(self, settle):
        outcome = settle(self.TEXT, [self.GOOD[0], order("gomas", "tres")], [self.GOOD[0]], many=True)
        assert (saved(outcome), outcome.reason) == ([self.GOOD[0]], "invalid")

    @pytest.mark.parametrize(("text", "starts"), [("2 gomas", [0]), ("2 gomas a Ana, 2 gomas a Luis", [0, 15])])
    def test_a_repeat_counts_only_as_often_as_the_text_says_it(self, settle, text, starts):
        outcome = settle(text, [order("gomas", 2)] * 4, many=True)
        assert [record.evidence["spans"]["quantity"]["start"] for record in outcome.records] == starts


class TestDates:
    SCHEMA = "item:str, due:date?"
    TEXT = "tizas para mañana"

    def test_the_reference_date_is_sent_and_used(self, settle, server):
        reply = {"item": "tizas", "due": "2026-03-03"}
        assert saved(settle(self.TEXT, reply, schema=self.SCHEMA, reference_date="2026-03-02")) == [reply]
        assert "Monday 2026-03-02" in server.requests[0].last

    def test_it_is_not_sent_when_no_field_is_a_date(self, settle, server):
        settle(Text("a", CHALK, date(2026, 3, 2)), order("tizas", 3))
        assert "2026" not in server.requests[0].prompt

    @pytest.mark.parametrize("dues", [["2026-03-03"], ["mañana", "mañana"], ["mañana", None]])
    def test_without_one_a_relative_date_is_rejected_with_the_remedy(self, settle, server, dues):
        outcome = settle(self.TEXT, *({"item": "tizas", "due": due} for due in dues), schema=self.SCHEMA)
        assert outcome.status == "rejected"
        assert "--reference-date" in outcome.detail
        assert str(date.today()) not in server.requests[0].prompt

    def test_another_spelling_is_mended(self, settle):
        replies = ({"item": "tizas", "due": due} for due in ("15/03/2026", "2026-03-15"))
        assert settle("tizas para el 15/03/2026", *replies, schema=self.SCHEMA).status == "saved"


class Supply(BaseModel):
    item: str
    quantity: int = Field(ge=1, le=20)

    @field_validator("item")
    @classmethod
    def to_code(cls, item):
        return {"tizas": "CHALK-01"}[item]


def test_what_the_model_said_is_grounded_and_what_the_validator_gave_is_saved(settle):
    (record,) = settle(CHALK, {"item": "tizas", "quantity": 3}, schema=Supply).records
    assert (type(record.value), record.value.item, record.data["item"]) == (Supply, "CHALK-01", "CHALK-01")
    assert record.evidence["spans"]["item"]["text"] == "tizas"


def test_a_validator_that_crashes_rejects_the_record(settle):
    outcome = settle(CHALK, {"item": "cajas", "quantity": 3}, schema=Supply)
    assert outcome.reason == "invalid"
    assert "KeyError" in outcome.detail


@pytest.mark.parametrize(
    ("logprobs", "status"), [([-0.01, -0.1], "saved"), ([-0.01, -2.0], "rejected"), ([], "rejected")]
)
def test_a_threshold_needs_every_token_to_be_likely(settle, logprobs, status):
    pieces = ['{"item": "tizas", ', '"quantity": 3, "urgent": false}']
    outcome = settle(
        CHALK, Say("".join(pieces), logprobs=list(zip(pieces, logprobs, strict=False))), min_confidence=0.8
    )
    assert (outcome.status, outcome.reason) == (status, None if status == "saved" else "uncertain")


def test_a_hosted_model_gets_no_range_and_is_not_asked_for_probabilities(settle, server):
    settle(CHALK, order("tizas", 3))
    assert "maximum" not in json.dumps(server.requests[0].body)
    assert not server.requests[0].body.get("logprobs")
