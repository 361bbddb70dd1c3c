import pytest

import cotejar
from tests.support.invoices import STUDIO, invoice, page

PLAIN = invoice()
FIRST, SECOND = PLAIN["lines"]
FREELANCE = invoice("M-7", STUDIO, [("Diseño del cartel", 1, 400)], withheld=60)
WITHHOLDING = page(FREELANCE, totals={"Base": 400, "IVA 21%": 84, "IRPF 15%": -60, "A pagar en euros": 424})
RATES = page(PLAIN, totals={"Base 21%": 86, "IVA 21%": 18.06, "Base 10%": 97.5, "IVA 10%": 9.75, "Total €": 211.31})
DISCOUNTED = invoice(net=165.15, tax=34.68, total=199.83)
DISCOUNT = page(PLAIN, totals={"Descuento 10%": 18.35, "Base": 165.15, "IVA": 34.68, "Total €": 199.83})
# No label says whose name is whose.
FOOTED = "\n".join(["Los Tilos, S.A.", *page(PLAIN).split("\n")[2:4], *page(PLAIN).split("\n")[7:]])
FOOTED += "\nPapelería Almendro, S.L. - NIF B12345674"
BANKED = page(PLAIN).replace("NIF: B12345674\n", "") + "\nBanco del Ebro, S.A. - NIF B12345674"
CARRIED = DISCOUNT.replace("Tóner", "Suma y sigue\t86,00\nTóner")
CORRECTIVE = page(PLAIN).replace("Cliente:", "Rectifica la factura F-90 de 14/02/2026\nCliente:")
SHOP = invoice(net=151.65, tax=31.85, total=183.5)
TAX_INCLUDED = page(SHOP, totals={"Total €": 183.5, "IVA incluido": 31.85})
FREIGHT = invoice(goods=[("Transporte a Soria", 2, 40), ("Tóner negro", 2, 48.75)])


@pytest.fixture
def outcome(server):
    def outcome(text, reply, schema="invoice"):
        server.script(lambda _: reply)
        return cotejar.extract([text], schema, **server.options).outcomes[0]

    return outcome


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        (page(PLAIN) + "\nNº de cliente\t4471\nPagado con tarjeta\t1\t222,03", PLAIN),
        (page(PLAIN), PLAIN | {"tax_id": "ESB12345674"}),
        (page(PLAIN | {"tax_id": "ES B-12.345.674"}), PLAIN),
        (WITHHOLDING, FREELANCE),
        (RATES, invoice(tax=27.81, total=211.31)),
        (DISCOUNT, DISCOUNTED),
        (FOOTED, PLAIN),
        (BANKED, PLAIN),
        (CORRECTIVE, PLAIN),
        (page(ticket := invoice(goods=[("Abono", 2, 30)])), ticket),
        (TAX_INCLUDED, SHOP),
        (
            page(PLAIN).replace("97,50\n", "97,50\npara la\nimpresora\n"),
            PLAIN | {"lines": [FIRST, SECOND | {"item": "Tóner negro para la impresora"}]},
        ),
        (page(rounded := invoice(total=222.05)), rounded),
        (page(credit := invoice(goods=[("Tóner negro", -2, 48.75)]), title="Factura rectificativa"), credit),
    ],
    ids=[
        "other lines",
        "prefix added",
        "prefix dropped",
        "withholding",
        "rates",
        "discount",
        "buyer first",
        "bank",
        "corrective",
        "season ticket",
        "no net printed",
        "wrapped",
        "rounding",
        "credit",
    ],
)
def test_a_right_reply_is_saved(outcome, text, reply):
    found = outcome(text, reply)
    assert (found.detail, [one.data for one in found.records]) == (None, [reply])


def test_a_currency_that_nothing_shows_is_left_out(outcome):
    assert outcome(page(PLAIN).replace(" EUR", ""), PLAIN).records[0].data == PLAIN | {"currency": None}


def test_totals_under_the_last_column_pass_under_any_schema(outcome):
    reply = {"item": "Tóner negro", "amount": 97.5, "tax": 20.47, "total": 117.97}
    text = page(invoice(goods=[("Tóner negro", 2, 48.75)], tax=20.47, total=117.97))
    assert outcome(text, reply, "item:str, amount:float, tax:float, total:float").detail is None


@pytest.mark.parametrize(
    ("sums", "is_saved"),
    [
        ("TOTAL 13.50\nDISCOUNT 1.00\nNET TOTAL 12.50\nCASH 20.00", True),
        ("NET TOTAL 12.50\nCASH 20.00\nTOTAL QTY 2\nTOTAL GST 0.71", True),
        ("TOTAL 13.50\nDISCOUNT 1.00\nNET TOTAL 12.50\nVAT 2.50\nTOTAL 15.00", False),
        ("TOTAL 15.00\nVAT 2.50\nNET TOTAL 12.50", False),
    ],
)
def test_a_net_total_is_the_total_where_it_is_the_last_word(outcome, sums, is_saved):
    assert bool(outcome(f"Corner Shop\n{sums}", {"total": 12.5}, "total:float").records) == is_saved


@pytest.mark.parametrize(
    "title", ["Nota de crédito", "Abono", "Creditnota", "Nota di credito NC 12 del 16/03/2026\nRif."]
)
def test_a_credit_note_printed_without_signs_is_saved_negative(outcome, title):
    (record,) = outcome(page(PLAIN, title=title), PLAIN).records
    assert (record.data["total"], record.data["lines"][0]["amount"]) == (-222.03, -86)


@pytest.mark.parametrize(
    ("text", "reply", "code"),
    [
        (page(PLAIN), PLAIN | {"lines": [FIRST]}, "lines_differ"),
        (RATES, invoice(tax=27.81, total=211.31, lines=[FIRST]), "lines_differ"),
        (DISCOUNT, DISCOUNTED | {"lines": [SECOND]}, "lines_differ"),
        (CARRIED, DISCOUNTED | {"lines": [FIRST]}, "lines_differ"),
        (page(FREIGHT), FREIGHT | {"lines": [SECOND]}, "lines_differ"),
        (FOOTED, PLAIN | {"supplier": "Los Tilos, S.A."}, "not_the_seller"),
        (page(PLAIN), PLAIN | {"lines": []}, "left_out"),
        (page(PLAIN), PLAIN | {"lines": [FIRST | {"amount": 97.5}, SECOND | {"amount": 86}]}, "belongs_elsewhere"),
        (page(PLAIN), PLAIN | {"net": PLAIN["tax"], "tax": PLAIN["net"]}, "broken_rule"),
        (page(PLAIN), PLAIN | {"supplier": "Colegio Los Tilos"}, "not_the_seller"),
        (page(PLAIN), PLAIN | {"tax_id": "Q7654321D"}, "not_the_seller"),
        (page(PLAIN), PLAIN | {"currency": "USD"}, "text_not_found"),
        (page(PLAIN | {"total": 232.04}), PLAIN, "number_not_found"),
        (page(PLAIN | {"total": 232.04}), PLAIN | {"tax": None, "total": 232.04}, "unexplained_total"),
        (WITHHOLDING, FREELANCE | {"withheld": None}, "left_out"),
        (page(slip := PLAIN | {"tax_id": "B12845674"}), slip, "bad_identifier"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_wrong_reply_is_not(outcome, text, reply, code):
    found = outcome(text, reply)
    assert not found.records
    assert code in [one.code for one in found.rejections[0].objections]


def test_any_schema_s_list_is_judged_by_its_table(outcome):
    text, fields = page(PLAIN) + "\nCuenta de cliente\t1\t4.471,00", "lines:list[{item:str, amount:float}]"
    lines = [{"item": one["item"], "amount": one["amount"]} for one in PLAIN["lines"]]
    assert outcome(text, {"lines": lines}, fields).detail is None
    assert outcome(text + ".", {"lines": lines[:1]}, fields).reason == "incomplete"


@pytest.mark.parametrize(
    ("kind", "written", "value", "is_saved"),
    [
        ("iban", "ES91 2100 0418 4502 0005 1332", "ES9121000418450200051332", True),
        ("iban", "ES91 2100 0418 4502 0005 1382", "ES91 2100 0418 4502 0005 1382", False),
        ("tax_id", "DE 136 695 976", "DE136695976", True),
        ("tax_id", "DE136695977", "136695977", False),
        ("tax_id", "12345678A", "12345678A", False),
        ("tax_id", "12-3456789", "12-3456789", True),
        ("phone", "+34 612 34 56 78", "+34612345678", True),
        ("phone", "+34 612 34", "+34 612 34", False),
        ("time", "10:30", "10:30:00", True),
        ("datetime", "16/03/2026 a las 10:30", "2026-03-16T10:30:00", True),
    ],
)
def test_the_types_of_field(server, kind, written, value, is_saved):
    server.script(lambda _: {"value": value})
    result = cotejar.extract([f"Apunta esto: {written}"], f"value:{kind}", mask=False, **server.options)
    assert result.records == [{"value": value}] * is_saved


@pytest.mark.parametrize(
    "heading",
    [
        "Marlow Cafe\tInvoice date\tFenwick Dairy Ltd\n3 High Street\t23 Feb 2026\tLow Farm\nInvoice F-88\tGB980780684",
        "Marlow Cafe\tFenwick Dairy Ltd\nAttn: Joy Baker\tLow Farm\nF-88\t23 Feb 2026",
    ],
)
def test_of_two_names_side_by_side_the_buyer_is_not_the_supplier(outcome, heading):
    text = f"INVOICE\n{heading}\nLemon sorbet\t24.00\nTotal\t24.00"
    reply = {"tax_id": "GB980780684" if "GB" in text else None, "number": "F-88", "date": "2026-02-23", "total": 24}
    reply |= {"lines": [{"item": "Lemon sorbet", "amount": 24}]}
    assert outcome(text, reply | {"supplier": "Fenwick Dairy Ltd"}).detail is None
    (refusal,) = outcome(f"{text}\nThanks", reply | {"supplier": "Marlow Cafe"}).rejections
    assert [one.code for one in refusal.objections] == ["not_the_seller"]
