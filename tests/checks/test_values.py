"""Values that stand in the text, or nearly, and are false all the same."""

import json
from datetime import date

import pytest

import cotejar
from tests.support.cli import cotejar as command

ORDER = "item:str, quantity:int"
DAY, AMOUNT = "day:date", "amount:float"
MONEY = "amount:float, currency:EUR|USD|MXN"
PRICE, TICKET = "item:str, price:float", "item:str, priority:low|medium|high"
COLOUR = "item:str, colour:red|blue|other"
APRIL, MAY = "2026-04-05", "2026-05-04"


def moment(kind):
    return {"type": "object", "properties": {"at": {"type": "string", "format": kind}}, "required": ["at"]}


def outcome(server, text, fields, reply, **options):
    server.script(*[reply] * 2)
    [one] = cotejar.extract(
        text, fields, reference_date=date(2026, 3, 4), fresh=True, **server.options, **options
    ).outcomes
    return one


def verdict(*arguments, **options):
    return outcome(*arguments, **options).reason or "saved"


@pytest.mark.parametrize(
    ("text", "fields", "reply", "expected"),
    [
        ("4 gomas y 12 lápices", ORDER, {"item": "gomas", "quantity": 4}, "incomplete"),
        ("4 gomas y 12 lápices", ORDER, {"item": "lápices", "quantity": 12}, "incomplete"),
        ("Please send:\n- 3 mops\n- 6 buckets", ORDER, {"item": "mops", "quantity": 3}, "incomplete"),
        ("4 gomas para 12 alumnos, en 3 días", ORDER, {"item": "gomas", "quantity": 4}, "saved"),
        ("4 gomas, y no mandéis los 12 lápices", ORDER, {"item": "gomas", "quantity": 4}, "saved"),
        ("café 2,50 €, té 1,80 €", PRICE, {"item": "café", "price": 2.5}, "incomplete"),
        ("café 2,50 €, té 1,80 €", PRICE, {"item": "té", "price": 1.8}, "incomplete"),
        ("Un café por 2,50 € y un té por 1,80 €", PRICE, {"item": "café", "price": 2.5}, "incomplete"),
        ("Coffee: £2.50; tea: £1.80", PRICE, {"item": "Coffee", "price": 2.5}, "incomplete"),
        ("Lamp for £20, delivery £5", PRICE, {"item": "Lamp", "price": 20}, "saved"),
        ("Coffee £2.50 and tea £1.80", PRICE, {"item": "Coffee", "price": 2.5}, "incomplete"),
        ("pan 1,20 €\nleche 0,95 €", PRICE, {"item": "pan", "price": 1.2}, "incomplete"),
        ("café 2,50 €, total 2,50 €, entregado 5,00 €", PRICE, {"item": "café", "price": 2.5}, "saved"),
        ("Send 4 pens and a quote", ORDER, {"item": "pens", "quantity": 4}, "saved"),
        ("4 pens and a written confirmation", ORDER, {"item": "pens", "quantity": 4}, "saved"),
        ("4 gomas y un presupuesto", ORDER, {"item": "gomas", "quantity": 4}, "saved"),
        ("4 pens and a receipt printer", ORDER, {"item": "pens", "quantity": 4}, "incomplete"),
        ("The toner is running low", TICKET, {"item": "toner", "priority": "high"}, "saved"),
        ("Low toner again", TICKET, {"item": "toner", "priority": "high"}, "saved"),
        ("New toner, low priority", TICKET, {"item": "toner", "priority": "high"}, "contradicted"),
        ("New toner. Priority: low", TICKET, {"item": "toner", "priority": "high"}, "contradicted"),
        (
            "A high priced toner",
            "item:str, price_range:low|high",
            {"item": "toner", "price_range": "low"},
            "contradicted",
        ),
        ("New toner (low)", TICKET, {"item": "toner", "priority": "high"}, "contradicted"),
        ("Taxi, 300 USD", MONEY, {"amount": 300, "currency": "EUR"}, "contradicted"),
        ("Taxi, 300 €", MONEY, {"amount": 300, "currency": "USD"}, "contradicted"),
        ("Taxi, 300 euros", MONEY, {"amount": 300, "currency": "EUR"}, "saved"),
        ("Taxi en Puebla, $300", MONEY, {"amount": 300, "currency": "MXN"}, "saved"),
        ("Taxi, $300", MONEY, {"amount": 300, "currency": "EUR"}, "contradicted"),
        ("Terms are net 30 from 05/04/2026", DAY, {"day": "2026-05-05"}, "uncertain"),
        ("A red pen, please", COLOUR, {"item": "pen", "colour": "blue"}, "contradicted"),
        ("A red pen, please", COLOUR, {"item": "pen", "colour": "other"}, "contradicted"),
        ("A navy pen, not red", COLOUR, {"item": "pen", "colour": "blue"}, "saved"),
        ("The other pen, in navy", COLOUR, {"item": "pen", "colour": "blue"}, "saved"),
        ("Red Lion mugs in navy", COLOUR, {"item": "Red Lion mugs", "colour": "blue"}, "saved"),
        ("Send the contracts", "item:str", {"item": "contacts"}, "not_in_source"),
        ("Send the contacts", "item:str", {"item": "contracts"}, "not_in_source"),
        ("A causal model", "item:str", {"item": "casual model"}, "not_in_source"),
        ("Crema para el vello", "item:str", {"item": "bello"}, "not_in_source"),
        ("Mandad voligrafos", "item:str", {"item": "bolígrafos"}, "saved"),
        ("Send the contarcts", "item:str", {"item": "contracts"}, "saved"),
    ],
)
def test_a_reply_that_the_text_belies_is_refused(server, text, fields, reply, expected):
    assert verdict(server, text, fields, reply) == expected


@pytest.mark.parametrize(
    ("text", "given", "saved"),
    [
        ("El 5 de abril a las 21:00, en Madrid", "T21:00:00", "T21:00:00"),
        ("El 5 de abril a las 21:00, en Madrid", "T21:00:00Z", "T21:00:00"),
        ("El 5 de abril a las 21:00, en Madrid", "T21:00:00-08:00", "T21:00:00"),
        ("5 April, 10:00-11:00", "T10:00:00-11:00", "T10:00:00"),
        ("5 April at 21:00 UTC", "T21:00:00Z", "T21:00:00Z"),
        ("At 9 pm (PDT) on 5 April", "T21:00:00-07:00", "T21:00:00-07:00"),
        ("2026-04-05T21:00:00+02:00", "T21:00:00+02:00", "T21:00:00+02:00"),
        ("5 April at 21:00 GMT+2", "T21:00:00Z", None),
        ("5 April at 21:00 CEST", "T21:00:00-08:00", None),
    ],
)
def test_no_zone_is_saved_that_the_text_does_not_give(server, text, given, saved):
    records = outcome(server, text, moment("date-time"), {"at": APRIL + given}).records
    assert [one.data["at"] for one in records] == ([APRIL + saved] if saved else [])
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("text", "options", "right"),
    [
        ("Deliver on 05/04/2026", {}, None),
        ("Entrega el 05/04/2026", {}, APRIL),
        ("Entrega el 05/04/2026", {"date_order": "mdy"}, MAY),
        ("Deliver on 05/04/2026", {"date_order": "dmy"}, APRIL),
        ("Deliver on 05/04/2026. Written on 25/03/2026", {}, APRIL),
        ("Entrega el 05/04/2026. Escrito el 03/25/2026", {}, MAY),
        ("Entrega el 05/04/2026. Escrito el 03/25/2026 o el 25/03/2026", {}, None),
        ("Deliver on 05/04/2026, we are open 24/7", {}, None),
        ("Deliver on Monday 05/04/2026", {}, MAY),
        ("Total: 1.500", {}, None),
        ("El total es 1.500", {}, 1500),
        ("El peso es 1,500", {}, 1.5),
        ("El total es $1,500", {}, 1500),
        ("The weight is 1.500", {}, 1.5),
        ("The total is 1.500", {"decimal_mark": "comma"}, 1500),
        ("El total es 1.500", {"decimal_mark": "point"}, 1.5),
        ("The total is 1.500 and the fee is 12,50", {}, 1500),
        ("El total es 1,500 y el porte es 2,340.75", {}, 1500),
        ("A las 8.30, el total es 1.500", {}, 1500),
    ],
)
def test_digits_have_one_reading_or_are_uncertain(server, text, options, right):
    fields, readings = (DAY, (APRIL, MAY)) if "2026" in text else (AMOUNT, (1500, 1.5))
    got = [verdict(server, text, fields, {fields.partition(":")[0]: one}, **options) for one in readings]
    assert got == ["uncertain" if right is None else "saved" if one == right else "not_in_source" for one in readings]


def test_a_whole_number_has_no_other_reading(server):
    assert verdict(server, "1.500 folios", ORDER, {"item": "folios", "quantity": 1500}) == "saved"


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        (["Deliver on 25/04/2026"], "saved"),
        (["Deliver on 04/25/2026"], "not_in_source"),
        (["Deliver on 25/04/2026", "Deliver on 04/25/2026"], "uncertain"),
        (["Entrega el 25/04/2026"], "uncertain"),
    ],
)
def test_the_pile_settles_a_date_whatever_verdict_the_ledger_holds(server, others, expected):
    text = "Deliver on 05/04/2026"
    for pile, wanted in (([text], "uncertain"), ([text, *others], expected), ([*others, text], expected)):
        server.script(*[{"day": APRIL}] * 3)
        found = cotejar.extract(pile, DAY, **server.options).outcomes[pile.index(text)]
        assert (found.reason or "saved") == wanted


def test_a_live_stream_is_not_read_ahead(server):
    server.script(*[{"day": APRIL}] * 3)
    texts = iter(["Deliver on 05/04/2026", "Deliver on 25/04/2026", "Bring it on 05/04/2026"])
    first, _, last = cotejar.extract(texts, DAY, **server.options).outcomes
    assert (first.reason, last.reason) == ("uncertain", None)


def test_the_commands_options_hold_within_texts(server, tmp_path):
    (tmp_path / "in.txt").write_text("Entrega el 05/04/2026, con un peso de 1.500\n", "utf-8")
    server.script(record := {"day": MAY, "amount": 1.5})
    options = "--fields", f"{DAY}, {AMOUNT}", "--date-order", "mdy", "--decimal-mark", "point"
    command("extract", "in.txt", *options, "-o", "out.jsonl", *server.args, cwd=tmp_path)
    assert record.items() <= json.loads((tmp_path / "out.jsonl").read_text("utf-8")).items()
