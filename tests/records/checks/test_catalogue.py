import pickle
from contextlib import closing

import pytest

import cotejar
from cotejar.core.texts import Text
from cotejar.engine.ledger.database import Database
from cotejar.records.checks.catalogue.table import load_catalogue
from cotejar.records.labels.answers import Answers
from cotejar.records.preparing import prepare_task

FIELDS = "item:str, quantity:int"
PRODUCTS = """Tarifa 2026

Código;Nombre;Otros nombres;Familia;Precio
GM-204;Goma de borrar;;Papelería;0,40
BO-101;Bolígrafo azul;;Papelería;0,95
BO-102;Bolígrafo rojo;;Papelería;0,95
LP-001;Lápiz;;Papelería;0,30
PA-004;Papel A4;folios|hojas;Papelería;4,50
PA-003;Papel A3;;Papelería;9,00
00042;Grapadora;;Papelería;6,00
FU-900;Funda para portátil;;Informática;1.250,00
TI-010;Tijeras;;Papelería;2,10
"""
NAMES = [
    *("Grapadora", "Goma de borrar", "Bolígrafo azul", "Bolígrafo rojo", "Lápiz", "Tijeras"),
    *("Cuaderno", "Carpeta", "Regla", "Calculadora", "Tiza", "Pegamento"),
]


@pytest.fixture
def products(tmp_path):
    (path := tmp_path / "products.csv").write_text(PRODUCTS, "cp1252")
    return path


@pytest.mark.parametrize(
    ("value", "code"),
    [
        ("gm204", "GM-204"),
        ("ref. GM-204", "GM-204"),
        ("00042", "00042"),
        ("LÁPICES", "LP-001"),
        ("gomas", "GM-204"),
        ("boligrafos azules", "BO-101"),
        ("bolígarfos rojos", "BO-102"),
        ("cajas de lápices", "LP-001"),
        ("A3 papel", "PA-003"),
        ("folios", "PA-004"),
        ("grapadoas", "00042"),
        ("bolígrafos", None),
        ("bolígrafos verdes", None),
        ("papel A5", None),
        ("portátil", None),
        ("papelería", None),
        ("GM-205", None),
    ],
)
def test_a_value_names_one_row_or_none(products, value, code):
    catalogue = pickle.loads(pickle.dumps(load_catalogue(products, print)))
    assert (catalogue.row_for(value) or {}).get("Código") == code


def test_a_column_of_prices_becomes_numbers_and_one_of_codes_does_not():
    rows = [{"code": "007", "price": "1 250,50 €"}, {"code": "8", "price": "3"}, {"code": "9", "price": "n/a"}]
    catalogue = load_catalogue(rows, print)
    assert [tuple(catalogue.row_for(code).values()) for code in ("007", "8", "9")] == [
        ("007", 1250.5),
        ("8", 3),
        ("9", "n/a"),
    ]


def test_a_customer_is_known_without_its_legal_form_but_not_by_a_like_name():
    customers = load_catalogue(["Talleres Núñez, S.L.", "Alberto Gil", "Acme Ltd"], print)
    assert [customers.find(name).row for name in ("talleres nunez", "ACME", "Alberta Gil")] == [0, 2, None]


@pytest.mark.embedded
def test_a_name_in_another_language_matches_by_meaning_and_another_thing_does_not(products):
    catalogue = load_catalogue(products, print)
    assert [(catalogue.row_for(value) or {}).get("Código") for value in ("blue pen", "microscopios")] == [
        "BO-101",
        None,
    ]


def test_the_rows_columns_are_added_and_expressions_can_use_them(server, products):
    server.script({"lines": [{"item": "lápices", "quantity": 3}]})
    options = {"catalogue": {"lines.item": products}, "compute": "total=sum(a.quantity * a.item_Precio for a in lines)"}
    [record] = cotejar.extract("3 lápices", f"lines:list[{{{FIELDS}}}]", **options, **server.options).records
    [line] = record["lines"]
    assert (line["item"], line["item_Código"], line["item_Precio"], record["total"]) == ("lápices", "LP-001", 0.3, 0.9)


def test_a_doubtful_match_has_its_candidates_and_a_persons_choice_serves_other_texts(server, products, tmp_path):
    server.script(lambda request: {"item": "bolígrafos", "quantity": int(request.last[0])})
    options = {"catalogue": f"item={products}"}
    done = cotejar.extract("3 bolígrafos", FIELDS, **options, **server.options)
    [rejection] = done.outcomes[0].rejections
    doubt = rejection.objections[0].params
    assert (rejection.reason, doubt["candidates"]) == ("not_in_catalogue", ["BO-101", "BO-102"])
    assert "Bolígrafo rojo" in rejection.detail

    with closing(Database(tmp_path / "ledger.sqlite")) as ledger, ledger.writing() as connection:
        answers, text = Answers(ledger, prepare_task(FIELDS, **options), done.summary.run), Text("", "3 bolígrafos")
        chosen = answers.checked(text, [rejection.draft | {doubt["column"]: "BO-102"}], confirmed=False)
        answers.save(connection, text, [chosen.records[0].data])
    [record] = cotejar.extract("7 bolígrafos", FIELDS, **options, **server.options).records
    assert (record["item"], record["item_Nombre"]) == ("bolígrafos", "Bolígrafo rojo")


@pytest.mark.embedded
@pytest.mark.parametrize(
    ("text", "choice", "reason"),
    [
        ("Mandad 2 gomas", "Goma de borrar", None),
        ("Mandad 2 bolígrafos, que sean rojos", "Bolígrafo rojo", None),
        ("Send 2 calculators", "Calculadora", None),
        ("Mandad 2 microscopios", "Grapadora", "not_in_catalogue"),
        ("Mandad 2 bolígrafos", "Bolígrafo rojo", "not_in_catalogue"),
        ("Mandad 2 bolígrafos azules", "Bolígrafo rojo", "not_in_catalogue"),
    ],
)
def test_a_choice_among_many_names_must_be_named(server, text, choice, reason):
    server.script({"item": choice, "quantity": 2})
    assert cotejar.extract(text, f"item:{'|'.join(NAMES)}, quantity:int", **server.options).outcomes[0].reason == reason
