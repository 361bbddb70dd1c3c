from typing import Annotated

import pytest
from pydantic import BaseModel, Field

import cotejar
from cotejar.schema.loading import parse_fields
from tests.support.cli import cotejar as command

LINE = "quantity:float, price:float, amount:float?"
INVOICE = "lines:list[{item:str, quantity:int, price:float}], total:float?"
SOME_PRICES = INVOICE.replace("price:float", "price:float?")
STAY = "start:date, end:date, nights:int?"
RULE = "amount == quantity * price"
TEXT = "3 a 12.50 = 37.50. Portes 50"


def line(quantity, price, amount):
    return {"quantity": quantity, "price": price, "amount": amount}


def invoice(total, *lines):
    return {"lines": [{"item": "x", "quantity": quantity, "price": price} for quantity, price in lines], "total": total}


def stay(start, end, nights=None):
    return {"start": f"2026-03-{start:02}", "end": f"2026-03-{end:02}", "nights": nights}


@pytest.mark.parametrize(
    ("fields", "rule", "record", "holds"),
    [
        (LINE, RULE, line(3, 0.1, 0.3), True),
        (LINE, RULE, line(2.5, 1.99, 4.98), True),
        (LINE, RULE, line(3, 19.99, 59.98), False),
        (LINE, RULE, line(2, 0.001, 0.004), False),
        (LINE, RULE, line(3, 2, None), None),
        (LINE, "price <= 0.01", line(1, 0.014, None), False),
        (LINE, "price <= 0.01", line(1, 0.01, None), True),
        (LINE, "price >= 100", line(1, 99.996, None), False),
        (LINE, "price == 0.01", line(1, 0.014, None), False),
        (LINE, "price != 0", line(1, 0.004, None), True),
        (LINE, "price <= amount", line(1, 0.504, 0.5), False),
        (LINE, "price / quantity <= 0.5", line(1000, 504, None), False),
        (LINE, "price / quantity <= amount", line(1000, 14, 0.01), False),
        (LINE, "amount <= quantity * price", line(2.5, 1.99, 4.98), True),
        (LINE, "quantity * price == 4.98", line(2.5, 1.99, None), True),
        (LINE, "abs(amount - price) <= 0.02", line(1, 1, 1.024), False),
        (LINE, "amount <= price <= 10", line(1, 50, None), False),
        (LINE, "amount <= price <= 10", line(1, 5, None), None),
        (LINE, "quantity in [1,2,3] or price < 1.1250", line(4, 1.2, None), False),
        (LINE, "price == round(quantity * 1.21,2)", line(10, 12.1, None), True),
        ("price:str", "price < 5", {"price": "1.200"}, False),
        ("code:str", "code != '1.000' and code != '2,5'", {"code": "A"}, True),
        (SOME_PRICES, "all(one.price < 5 for one in lines)", invoice(1, (1, None), (1, 9)), False),
        (SOME_PRICES, "all(one.price < 5 for one in lines)", invoice(1, (1, None), (1, 2)), None),
        (SOME_PRICES, "all(one.price < 5 and one.quantity < 5 for one in lines)", invoice(1, (9, None)), False),
        (LINE, "amount != None", line(3, 2, None), False),
        (LINE, "(amount or 0) < price", line(3, 2, None), True),
        (LINE, "amount / quantity == price", line(0, 2, 4), False),
        (LINE, "price ** 99999999 > 1", line(1, 2, 2), False),
        (LINE, "amount == round(quantity * price * 1.21, 2)", line(1, 12.5, 15.13), True),
        (INVOICE, "total == sum(line.quantity * line.price for line in lines)", invoice(7, (2, 1.5), (1, 4)), True),
        (INVOICE, "total == sum(line.quantity * line.price for line in lines)", invoice(8, (2, 1.5), (1, 4)), False),
        (INVOICE, "all(one.quantity <= len(lines) for one in lines)", invoice(1, (2, 1), (3, 1)), False),
        (INVOICE, "lines[0].item.upper() in ['X', 'Y']", invoice(1, (2, 1)), True),
        (STAY, "start not in ['2026-03-09', '2026-03-19']", stay(9, 10), False),
        (STAY, "start != 9/3/2026", stay(9, 10), False),
        (STAY, "start.weekday != 0", stay(9, 10), False),
        (STAY, "start.weekday() == 0", stay(9, 10), True),
        (LINE, "(quantity - price) % 24 == amount and -7 // 2 == amount - 12", line(6, 22, 8), True),
        (STAY, "end >= start", stay(9, 10), True),
        (STAY, "end >= start", stay(10, 9), False),
        (STAY, "nights == (end - start).days", stay(9, 12, 3), True),
        (STAY, "end == start + nights", stay(9, 12, 2), False),
        (STAY, "start > '2026-03-08'", stay(9, 12), True),
        (
            "precio unitario:float, año:int, from:int",
            "precio_unitario + año > from_",
            {"precio unitario": 1, "año": 1, "from": 1},
            True,
        ),
    ],
)
def test_a_rule_holds_is_broken_or_rests_on_a_null(fields, rule, record, holds, server):
    schema = parse_fields(fields)
    for field in schema["properties"].values():
        field["x-derived"] = True
    server.script(lambda request: record)
    # A rule that rests on a null is not broken, and nor is its opposite.
    reasons = [
        cotejar.extract("A text.", schema, rule=one, **server.options).outcomes[0].reason
        for one in (rule, f"not ({rule})")
    ]
    assert reasons[0] == ("broken_rule" if holds is False else None)
    if holds is not False:
        assert reasons[1] == ("broken_rule" if holds else None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rule": "total = 3"}, "with == for"),
        ({"rule": "totl > 0"}, "names totl, but the fields there are lines, total"),
        ({"rule": "sum(one.amount for one in lines) > 0"}, "names amount"),
        ({"rule": "total.__class__"}, "names __class__"),
        ({"rule": "__import__('os').getcwd()"}, "uses more than"),
        ({"rule": "(lambda: 1)()"}, "uses more than"),
        ({"rule": "1 + " * 400 + "1"}, "longer than"),
        ({"rule": "-" * 200 + "1"}, "nests more"),
        ({"rule": "total < 99,5"}, r"has 99,5. Write decimals with a point \(99.5\)"),
        ({"rule": "total < 1,000"}, "thousands with no mark"),
        ({"compute": "gross=round(total * 1,21)"}, "has 1,21"),
        ({"compute": "least=max(total, 0,05)"}, "has 0,05"),
        ({"rule": "total in [1,5, 2,5]"}, "has 1,5"),
        ({"rule": "total < 1.000"}, "Write 1000, or for decimals add a 0: 1.0000"),
        ({"rule": "total < 1.200,50"}, "has 1.200"),
        ({"rule": "total > 0, total < 5"}, "Join conditions with and"),
        ({"rule": "total == 1 or 2"}, "where a comparison belongs"),
        ({"compute": "gross=total * 21% + total"}, "Write 21% as 0.21"),
        ({"rule": "'total < 5'"}, "names no field"),
        ({"compute": ["net (€)=total", "net ($)=total * 2"]}, "differ only in their signs"),
        ({"compute": "total"}, "NAME=EXPRESSION"),
        ({"compute": ["a=b", "b=a"]}, "computed from itself"),
        ({"compute": "rows.amount=1"}, "no field 'rows.amount'"),
    ],
)
def test_a_bad_expression_is_refused_before_any_call(options, cause, server):
    with pytest.raises(cotejar.InputError, match=cause):
        cotejar.extract(TEXT, INVOICE, **options, **server.options)
    assert not server.requests


def test_a_broken_rule_earns_one_second_reading(server):
    server.script(line(3, 12.5, 50), line(3, 12.5, 37.5))
    for _ in range(2):
        assert cotejar.extract(TEXT, LINE, rules=[RULE], **server.options).records == [line(3, 12.5, 37.5)]
    assert len(server.requests) == 2
    assert "amount = 50, quantity = 3, price = 12.5" in server.requests[1].last


@pytest.mark.parametrize(
    "second",
    [line(3, 12.5, 50), line(4, 12.5, 50), line(3, 12.5, None), {"records": []}],
    ids=["same", "made up", "null", "none"],
)
def test_a_second_reading_launders_nothing(server, second):
    server.script(line(3, 12.5, 50), second)
    [rejection] = cotejar.extract(TEXT, LINE, rule=RULE, **server.options).outcomes[0].rejections
    assert (rejection.reason, rejection.draft, len(server.requests)) == ("broken_rule", line(3, 12.5, 50), 2)
    assert rejection.detail == f"amount: {RULE} doesn't hold, with amount = 50, quantity = 3, price = 12.5 (50 / 37.5)"


def test_a_schema_computes_and_checks_at_every_depth_and_the_model_sees_none_of_it(server):
    schema = parse_fields(
        INVOICE.replace("float}", "float, amount:float}").replace("total:float?", "total:float ..100")
    )
    lines = schema["properties"]["lines"]["items"]
    lines["properties"]["amount"]["x-compute"], lines["x-rules"] = "quantity * price", ["amount > 0"]
    schema["properties"]["total"]["x-compute"] = "sum(line.amount for line in lines)"
    server.script(lambda request: invoice(999, [float(word) for word in request.messages[1][1].split()[::2]]))
    saved, costly, free = cotejar.extract(["3 x 0.1", "9 x 20", "2 x 0"], schema, **server.options).outcomes
    assert saved.records[0].data == {"lines": [{"item": "x", "quantity": 3, "price": 0.1, "amount": 0.3}], "total": 0.3}
    assert (costly.reason, costly.field, free.reason, free.field) == ("invalid", "total", "broken_rule", "lines.amount")
    assert "total" not in server.requests[0].prompt


def test_adding_a_computed_field_or_a_rule_that_holds_costs_no_call(server):
    server.script({"quantity": 3, "price": 12.5})
    cotejar.extract(TEXT, fields := "quantity:int, price:float", **server.options)
    done = cotejar.extract(
        TEXT,
        fields,
        compute={"vat": "round(net * 0.21, 2)", "net": "quantity * price"},
        rule="net > 1",
        **server.options,
    )
    assert (done.records, done.summary.usage.calls) == ([{"quantity": 3, "price": 12.5, "net": 37.5, "vat": 7.88}], 0)


def test_a_pydantic_model_gets_its_computed_field(server):
    class Line(BaseModel):
        quantity: int
        price: float
        amount: Annotated[float, Field(json_schema_extra={"x-compute": "quantity * price"})]

    server.script({"quantity": 3, "price": 12.5})
    [record] = cotejar.extract(TEXT, Line, compute="half=amount / 2", **server.options).outcomes[0].records
    assert (record.value, record.data["half"]) == (Line(quantity=3, price=12.5, amount=37.5), 18.75)


def test_a_doubtful_record_is_kept_on_request_with_its_fields_named(server, tmp_path):
    replies = {"a": line(3, 12.5, 37.5), "b": line(3, 12.5, 50), "c": line(7, 12.5, None), "d": line(None, 12.5, None)}
    server.script(lambda request: replies[request.messages[1][1][-1]])
    done = cotejar.extract([f"{TEXT} {key}" for key in replies], LINE, rule=RULE, keep_doubtful=True, **server.options)
    assert [[record.review for record in outcome.records] for outcome in done.outcomes] == [
        [[]],
        [["amount", "quantity", "price"]],
        [["quantity"]],
        [],
    ]


def test_the_command_never_writes_over_a_catalogue(server, tmp_path):
    (tmp_path / "a.txt").write_text(TEXT)
    (table := tmp_path / "b.csv").write_text("name\ngomas\n")
    done = command(
        "extract", tmp_path / "a.txt", "--fields", "item:str", "--catalogue", f"item={table}", "-o", table, *server.args
    )
    assert (done.returncode, table.read_text()) == (2, "name\ngomas\n")
