import json

import pytest

from cotejar.readers.chat.replies import read_records
from tests.support.orders import order

FIELDS = ("item", "quantity", "urgent")
ONE, TWO = order("tizas", 3), order("gomas", 2)
A, B = json.dumps(ONE), json.dumps(TWO)


@pytest.mark.parametrize(
    "reply",
    [
        A,
        f"```json\n{A}\n```",
        f"Claro [1], con {{item}}:\n{A}\nEspero que sirva; nothing is null.",
        f"[{A}]",
        f'{{"records": [{A}]}}',
        f'{{"record": {A}, "note": "done"}}',
        f"Draft: {A}\n```\n{A}\n```",
        f'[null, {A}, {{"item": null, "quantity": null}}]',
        '{"item": "tizas", "item": "tizas", "quantity": 3, "urgent": false}',
    ],
)
def test_one_record_in_any_wrapping(reply):
    reading = read_records(reply, FIELDS)
    assert (reading.records, reading.fault) == ([ONE], None)


@pytest.mark.parametrize("reply", [f"[{A}, {B}]", f"{A}\n{B}", f"One:\n```{A}```\nTwo:\n```{B}```", f"{A}, {B}"])
def test_every_record_is_found(reply):
    assert read_records(reply, FIELDS).records == [ONE, TWO]


@pytest.mark.parametrize(
    "reply",
    [
        "null",
        "```json\nnull\n```",
        "No hay pedido, so: null.",
        "[]",
        "{}",
        '{"records": []}',
        '{"records": null}',
        '{"item": null, "quantity": null, "urgent": false}',
        '{"item": "", "quantity": null, "urgent": null, "why": "a question"}',
    ],
)
def test_no_record(reply):
    reading = read_records(reply, FIELDS)
    assert (reading.records, reading.fault) == ([], None)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I'd be glad to help!",
        "item: tizas\nquantity: null",
        f'[{A}, {{"item": "gomas", oops}}]',
        "{'item': 'tizas'}",
        '{"error": "overloaded"}',
        '{"Item": "tizas", "Quantity": 3}',
        '{"item": "tizas", "quantity": NaN}',
        '{"item": "tizas", "quantity": 1e999}',
        f'{{"item": "tizas", "quantity": {"9" * 5000}}}',
        '{"item": "\\ud83d", "quantity": 3}',
        '{"item": "tizas", "quantity": 50, "quantity": 5}',
        '{"item": ' + "[" * 100 + "]" * 100 + "}",
        '{"item": ' + "[" * 100_000,
    ],
    ids=lambda reply: reply[:40],
)
def test_a_faulty_reply_is_never_taken_for_no_record(reply):
    assert read_records(reply, FIELDS).fault


def test_all_false_is_a_record_when_the_schema_has_only_flags():
    assert read_records('{"spam": false}', ["spam"]).records == [{"spam": False}]


def test_a_field_named_like_the_wrapper_is_a_field():
    record = {"records": [{"title": "Blue"}]}
    assert read_records(json.dumps(record), ["records"]).records == [record]
