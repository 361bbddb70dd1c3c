import json
from email.message import EmailMessage

import pytest

import cotejar
from cotejar import InputError
from tests.support.cli import cotejar as run
from tests.support.invoices import POWER, STUDIO, cii, facturae, invoice, pdf, ubl

PLAIN = invoice()
FREELANCE = invoice("M-7", STUDIO, [("Diseño del cartel", 1, 400)], withheld=60)
SIGNED = '<ds:Signature xmlns:ds="http://www.w3.org/2000/09/xmldsig#"><ds:Object>{}</ds:Object></ds:Signature>'


@pytest.fixture
def read(tmp_path, server):
    def read(name, content, schema="invoice", **options):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cotejar.extract(cotejar.read_texts(path, attachments=True), schema, **server.options, **options)

    return read


def mail(**files):
    message = EmailMessage()
    message["From"], message["Subject"] = "ventas@example.com", "Su factura"
    message.set_content("Adjuntamos la factura.")
    for name, content in files.items():
        message.add_attachment(content, "application", "octet-stream", filename=name.replace("_", "."))
    return message.as_bytes()


@pytest.mark.parametrize(
    ("name", "content", "records"),
    [
        ("ubl.xml", ubl(PLAIN), [PLAIN]),
        ("cii.XML", cii(PLAIN), [PLAIN]),
        ("hybrid.pdf", pdf(PLAIN, cii(PLAIN)), [PLAIN]),
        ("signed.xsig", SIGNED.format(facturae(FREELANCE).partition("?>")[2]), [FREELANCE]),
        ("batch.xml", facturae(FREELANCE, FREELANCE | {"number": "M-8"}), [FREELANCE, FREELANCE | {"number": "M-8"}]),
        ("twice.eml", mail(a_xml=ubl(PLAIN).encode(), a_pdf=pdf(PLAIN, cii(PLAIN))), [PLAIN]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_it_is_read_exactly_with_no_call(read, server, name, content, records):
    assert read(name, content).records == records
    assert not server.requests


@pytest.mark.parametrize("content", [ubl(PLAIN, "CreditNote"), cii(PLAIN, 381)], ids=["ubl", "cii"])
def test_a_credit_note_is_negative(read, content):
    (record,) = read("credit.xml", content).records
    assert (record["total"], record["lines"][0]) == (-222.03, PLAIN["lines"][0] | {"quantity": -4, "amount": -86})


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("a.pdf", pdf(PLAIN, cii(invoice(goods=[("Papel", 1, 900)]))), "print_differs"),
        ("a.eml", mail(a_xml=ubl(invoice(goods=[("Papel", 1, 900)])).encode(), a_pdf=pdf(PLAIN)), "print_differs"),
        ("b.eml", mail(a_xml=ubl(PLAIN).encode(), b_pdf=pdf(invoice("E-9", POWER))), "other_invoice"),
        ("a.xml", ubl(PLAIN | {"total": 232.04}), "broken_rule"),
        ("b.xml", cii(PLAIN | {"total": "mucho"}), "misshapen"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_is_wrong_with_it_is_not_left_to_a_model(read, server, name, content, code):
    assert read(name, content).outcomes[0].rejections[0].objections[0].code == code
    assert not server.requests


def test_under_another_schema_it_is_labelled_lines(read, server):
    server.script({"buyer": "Colegio Los Tilos", "day": "2026-03-16"})
    assert len(read("a.xml", cii(PLAIN), "buyer:str, day:date").records) == 1
    assert "BuyerTradeParty / Name: Colegio Los Tilos\n" in server.requests[0].last


def test_the_printed_schema_can_be_edited(read, server):
    schema = json.loads(run("schema", "invoice").stdout)
    del schema["properties"]["lines"]
    schema["required"].remove("lines")
    header = {name: value for name, value in PLAIN.items() if name != "lines"}
    assert read("a.xml", ubl(PLAIN), schema).records == [header]
    schema["properties"]["buyer"] = {"type": "string"}
    server.script(whole := header | {"buyer": "Colegio Los Tilos"})
    assert read("a.xml", ubl(PLAIN), schema).records == [whole]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "beside.txt">]><a>&e;</a>', "entities"),
        ('<!DOCTYPE a [<!ENTITY e "text">]><a b="&e;"/>', "entities"),
        ("<a>" * 100 + "</a>" * 100, "more than 64 deep"),
        ("<a>\n<b></a>", "line 2"),
    ],
    ids=["outer entity", "inner entity", "deep", "damaged"],
)
def test_xml_that_is_refused(read, content, said):
    with pytest.raises(InputError, match=said):
        read("a.xml", content)
