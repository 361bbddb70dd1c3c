import asyncio
import json
from pathlib import Path

import pytest
from pydantic import BaseModel

from cotejar import InputError, Text, aextract, extract, read_texts
from cotejar.extraction.job import ErrorRateNotMet
from tests.support.orders import FIELDS, order, orders_in, pile, reader
from tests.support.scripted import Fault, Say


class Order(BaseModel):
    item: str
    quantity: int
    urgent: bool = False


def test_texts_of_every_kind_give_typed_records(server):
    server.script(reader)
    texts = ["3 tizas", Text("t", "2 gomas"), {"id": 7, "text": "hola", "from": "Ana"}, None, float("nan")]
    result = asyncio.run(aextract(texts, Order, **server.options))
    assert result.records == [Order(item="tizas", quantity=3), Order(item="gomas", quantity=2)]
    assert [(one.id, one.reason) for one in result.rejects] == [("7", "no_record"), ("4", "empty"), ("5", "empty")]
    assert result.rejects[0].text.kept == {"from": "Ana"}
    assert (result.summary.texts, result.summary.reject_rate, result.summary.usage.calls) == (5, 0.6, 3)
    assert "tizas" not in repr(result) + repr(result.outcomes)


def test_examples_are_turns_and_may_be_models(server):
    server.script(reader)
    examples = [("1 regla", Order(item="regla", quantity=1)), {"text": "buenas", "expected": None}]
    extract("3 tizas", Order, examples=examples, instructions="Be brief.", **server.options)
    system, *turns = (content for _, content in server.requests[0].messages)
    assert "Be brief." in system
    assert turns == ["1 regla", json.dumps({"records": [order("regla", 1)]}), "buenas", '{"records": []}', "3 tizas"]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (Path("pile.csv"), {}, "read_texts"),
        ([3], {}, "Text 1"),
        ([{"body": "3 tizas"}], {}, '"text"'),
        ("x", {"pack": 0}, "--pack"),
        ("x", {"repairs": -1}, "--repairs"),
        ("x", {"min_confidence": 80}, "--min-confidence"),
        ("x", {"modle": "local"}, "Did you mean 'model'"),
        ("x", {"examples": [("secret", order("secret", "dos"))]}, "Example 1 doesn't fit the schema at quantity"),
        ("x", {"examples": [("secret", [order("a", 1), order("b", 2)])]}, "--many"),
        ("x", {"examples": ["secret"]}, "Example or case 1"),
        ("x", {"max_error_rate": 0.1}, "--cases"),
    ],
)
def test_bad_arguments_cost_nothing(server, texts, options, message):
    with pytest.raises(InputError, match=message) as raised:
        extract(texts, FIELDS, **server.options, **options)
    assert "secret" not in str(raised.value)
    assert not server.requests


def test_files_in_and_out(server, tmp_path):
    server.script(reader)
    pile_file = tmp_path / "in.csv"
    pile_file.write_text("reason,text\nstock,3 tizas\nchat,hola\n", encoding="utf-8")
    result = extract(read_texts(pile_file, text_column="text", keep_columns=["reason"]), FIELDS, **server.options)
    result.save(tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_bytes()) == [
        {"_id": "in.csv:2", **order("tizas", 3), "reason": "stock"}
    ]
    (reject,) = json.loads((tmp_path / "out.rejected.json").read_bytes())
    assert (reject["reason"], reject["input_reason"]) == ("no_record", "chat")
    with pytest.raises(InputError, match="one of the inputs"):
        result.save(pile_file)


@pytest.mark.parametrize("ending", [".json", ".jsonl", ".csv", ".xlsx", ".sqlite", ".parquet"])
def test_an_unfinished_run_replaces_only_a_poorer_output(server, tmp_path, ending):
    out = tmp_path / f"out{ending}"
    server.script(reader)

    def save(calls, **options):
        return extract(pile(5), FIELDS, max_calls=calls, **server.options, **options).save(out)

    assert [save(0), save(1), save(1), save(1)] == [out] * 4
    fuller = out.read_bytes()
    assert save(2, fresh=True) == tmp_path / f"out.partial{ending}"
    server.script(lambda _: Fault(429, code="insufficient_quota"))
    assert save(5, fresh=True) is None
    assert out.read_bytes() == fuller


class TestErrorRate:
    @staticmethod
    def doubting(request):
        """Wrong, and unsure, about one text in five."""
        (record,) = orders_in(request.last)
        wrong = record["quantity"] % 5 == 0
        reply = json.dumps({**record, "urgent": wrong})
        return Say(reply, logprobs=[(reply, -1.0 if wrong else -0.0001)])

    @staticmethod
    def cases(count):
        return [(text, orders_in(text)[0]) for text in pile(count, start=100)]

    def test_the_threshold_from_the_cases_is_applied_to_the_pile(self, server):
        server.script(self.doubting)
        result = extract(pile(20), FIELDS, max_error_rate=0.1, cases=self.cases(80), **server.options)
        assert result.summary.calibration.met
        assert (result.summary.texts, result.summary.reasons) == (20, {"uncertain": 4})
        assert not any(record["urgent"] for record in result.records)

    def test_examples_are_too_few_and_the_pile_is_not_paid_for(self, server):
        server.script(self.doubting)
        with pytest.raises(ErrorRateNotMet, match=r"too few.*--cases"):
            extract(pile(20), FIELDS, max_error_rate=0.05, examples=self.cases(8), **server.options)
        assert not any(request.last in pile(20) for request in server.requests)
        assert all(request.prompt.count(request.last) == 1 for request in server.requests)
