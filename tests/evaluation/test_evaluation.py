import asyncio
import json
import math

import pytest

from cotejar import InputError, aevaluate, evaluate
from tests.support.scripted import Fault, Say

FIELDS = "item:str, quantity:int 1..20"


def order(item, quantity):
    return {"item": item, "quantity": quantity}


def answer(server, replies):
    server.script(lambda request: next(reply for text, reply in replies.items() if text in request.last))


def sure(record, confidence):
    text = json.dumps(record)
    return Say(text, logprobs=[(text, math.log(confidence))])


def test_right_wrong_and_missed(server):
    rows = [
        ("3 cajas de tizas", order("tizas", 3), order("cajas de tizas", 3)),
        ("4 gomas y reglas", order("gomas", 4), order("reglas", 4)),
        ("5 folios", order("folios", 5), order("folios", 6)),
        ("Devuelvo 2 mapas", None, order("mapas", 2)),
        ("Buenos días", None, None),
    ]
    answer(server, {text: reply for text, _, reply in rows})
    result = evaluate([row[:2] for row in rows], FIELDS, **server.options)

    assert (result.right, result.wrong, result.missed, result.spurious) == (1, 2, 1, 1)
    assert (result.right_rate.total, result.error_rate.total) == (3, 3)
    assert result.field_errors == {"item": {"left_null": 0, "not_labelled": 0, "different": 1}}
    assert [(case.case.id, case.verdict) for case in result.mistakes] == [
        ("2", "wrong"),
        ("3", "missed"),
        ("4", "wrong"),
    ]
    assert result.summary.reasons == {"not_in_source": 1, "no_record": 1}
    assert result.summary.usage.calls == len(server.requests)
    assert (result.curve, result.calibration, result.warnings) == ([], None, [])
    assert "tizas" not in repr(result) + repr(result.mistakes)


def test_several_records_in_a_text(server):
    server.script([order("gomas", 3), order("lápices", 12)])
    cases = [("12 lápices y 3 gomas, y pegamento", [order("lápices", 12), order("gomas", 3), order("pegamento", 1)])]
    result = asyncio.run(aevaluate(cases, FIELDS, many=True, **server.options))
    assert (result.right, result.wrong, result.missed) == (2, 0, 1)


def test_a_pending_case_is_not_a_miss_and_stops_calibration(server, caplog):
    answer(server, {"3 tizas": order("tizas", 3), "4 gomas": Fault(429, code="insufficient_quota")})
    cases = [("3 tizas", order("tizas", 3)), ("4 gomas", order("gomas", 4))]
    result = evaluate(cases, FIELDS, max_error_rate=0.5, concurrency=1, **server.options)
    assert (result.right, result.missed, result.pending, result.labelled) == (1, 0, 1, 1)
    assert result.calibration is None
    assert "pending, and not scored" in caplog.text


def test_the_curve_and_the_threshold_come_from_token_probabilities(server):
    texts = [f"<{'x' * n}> 3 tizas o gomas" for n in range(40)]
    replies = [sure(order("tizas", 3), 0.955)] * 25 + [sure(order("gomas", 3), 0.405)] * 15
    answer(server, dict(zip(texts, replies, strict=True)))
    result = evaluate([(text, order("tizas", 3)) for text in texts], FIELDS, max_error_rate=0.2, **server.options)

    points = {point.threshold: (point.right, point.wrong) for point in result.curve}
    assert (points[0], points[0.9], points[0.99]) == ((25, 15), (25, 0), (0, 0))
    assert (result.calibration.threshold, result.calibration.right, result.calibration.wrong) == (0.41, 25, 0)


def test_examples_and_repeats_are_flagged_and_prove_nothing(server):
    server.script(lambda _: order("tizas", 3))
    cases = [("3 tizas", order("tizas", 3))] + [("Quiero 3 tizas", order("tizas", 3))] * 30
    result = evaluate(cases, FIELDS, examples=[("3  TIZAS", order("tizas", 3))], max_error_rate=0.2, **server.options)
    assert "also examples" in result.warnings[0]
    assert "repeat an earlier text" in result.warnings[1]
    assert (result.right, result.calibration.cases, result.calibration.verdict) == (31, 1, "too_few_cases")


@pytest.mark.parametrize(
    ("expected", "warning"),
    [
        ({"item": "tizas"}, "leave out fields"),
        (order("tizas", "3"), "break the schema"),
        ([order("tizas", 3), order("gomas", 3)], "--many"),
    ],
)
def test_doubtful_labels_get_a_warning(server, expected, warning):
    server.script(None)
    [found] = evaluate([("3 tizas", expected)], FIELDS, **server.options).warnings
    assert warning in found


def test_rightly_rejected_texts_get_no_advice(server):
    server.script(lambda _: None)
    texts = ["hola", "adiós", "gracias", "vale"]
    assert evaluate([(text, None) for text in texts], FIELDS, **server.options).summary.advice == []
    assert evaluate([(text, order("x", 1)) for text in texts], FIELDS, **server.options).summary.advice


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        ([], {}, "no labelled cases"),
        ([("a", {})], {}, "must expect a record"),
        ([("a", "tizas")], {}, "must expect a record"),
        ([("a", {"artículo": "a"})], {}, "fields are item, quantity"),
        ([("a", None)], {"max_error_rate": 5}, "0.05 for 5%"),
        ([("a", None)], {"max_error_rate": 0.1, "min_confidence": 0.5}, "leave out"),
        ([("a", None)], {"modle": "x"}, "no option"),
    ],
)
def test_bad_input_is_refused_before_any_call(server, cases, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(cases, FIELDS, **server.options, **options)
    assert not server.requests
