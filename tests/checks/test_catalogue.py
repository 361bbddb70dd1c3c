import pickle
from contextlib import closing

import pandas
import polars
import pyarrow
import pytest

import cotejar
from cotejar import Text
from cotejar.extraction.setup import prepare_task
from cotejar.labels.answers import Answers
from cotejar.ledger.database import Database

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
    *("Cuaderno", "Carpeta", "Regla", "Calculadora", "Tiza", "Pegamento", "Mesa de ping pong", "Pan sin gluten"),
]


@pytest.fixture
def products(tmp_path):
    (path := tmp_path / "products.csv").write_text(PRODUCTS, "cp1252")
    return path


@pytest.fixture
def match(server):
    """The record of an order of two, or the reason why there is none."""

    def outcome(value, catalogue, **options):
        server.script({"item": value, "quantity": 2})
        done = cotejar.extract(f"{value} (x2)", FIELDS, catalogue={"item": catalogue}, **options, **server.options)
        return done.records[0] if done.records else {"reason": done.outcomes[0].reason}

    return outcome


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
def test_a_value_names_one_row_or_none(match, products, value, code):
    found = match(value, products)
    assert (found.get("item_Código"), found.get("reason")) == (code, None if code else "not_in_catalogue")


@pytest.mark.parametrize(
    ("value", "name", "is_it"),
    [
        ("leche con lactosa", "Leche sin lactosa", False),
        ("leche sin lactosa", "Leche con lactosa", False),
        ("leche", "Leche sin lactosa", False),
        ("leches sin lactosa", "Leche entera sin lactosa", True),
        ("café sin leche con azúcar", "Café con leche sin azúcar", False),
        ("pan con lactosa sin gluten", "Pan sin gluten ni lactosa", False),
        ("bread with gluten", "Gluten-free bread", False),
        ("bread without gluten", "Gluten-free bread", True),
        ("mesa", "Mesa de ping pong", False),
        ("mesa", "Mesa de billar", False),
        ("mesa", "Mesa de taller", False),
        ("mesas de billar", "Mesa de billar", True),
        ("máquina", "Máquina de coser", True),
        ("stand", "Stand for printer", False),
        ("table", "Pool table", False),
        ("tarjeta", "Tarjeta gráfica", False),
        ("azul", "Bolígrafo azul", False),
        ("pool table", "Pool table cover", False),
        ("pool tables", "Pool table", True),
        ("pens", "Blue pen", True),
        ("carpetas", "Carpeta roja", True),
        ("pilas", "Pila AA", True),
        ("bolígrafos azules", "Bolígrafo azul Bic", True),
        ("mesas de ping-pong", "Mesa de ping pong", True),
        ("sillas", "Silla de ruedas", False),
        ("café", "Café con leche", False),
        ("caja", "Caja de herramientas", False),
        ("funda para portátil", "Portátil con funda", False),
        ("cinta", "Cinta de embalar", True),
        ("leche", "Leche de 1 L", True),
        ("gomas", "Caja de 12 gomas de borrar", True),
        ("bolígrafos azules", "Bolígrafo azul de punta fina", True),
        ("talleres nunez", "Talleres Núñez, S.L.", True),
        ("ACME", "Acme Ltd", True),
        ("Alberta Gil", "Alberto Gil", False),
    ],
)
def test_some_of_a_names_words_are_not_enough_where_the_rest_make_it_another_thing(match, value, name, is_it):
    found = match(value, [name, "Grapadora"])
    assert found.get("item_name", found.get("reason")) == (name if is_it else "not_in_catalogue")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.200", "950"], [1200, 950]),
        (["1,200", "950 €"], [1200, 950]),
        (["1200", "950"], [1200, 950]),
        (["1.200", "0,40"], [1200, 0.4]),
        (["1.200", "0.40"], [1.2, 0.4]),
        (["1,125", "0,125"], [1.125, 0.125]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["EUR 1.200", "950 euros"], [1200, 950]),
        (["21 %", "4%"], [21, 4]),
        ([1.125, "950 €"], [1.125, 950]),
        (["1 250,50 €", "3", "n/a", "-"], [1250.5, 3, "n/a", None]),
        (["12'50", "1'200"], [12.5, 1200]),
        (["38 40", "42 44"], ["38 40", "42 44"]),
        (["612 345 678", "655 000 111"], ["612 345 678", "655 000 111"]),
        (["1.20050E+03", "4,00E-01"], [1200.5, 0.4]),
        (["007", "8"], ["007", "8"]),
        (["8412345678905", "8412345678912"], ["8412345678905", "8412345678912"]),
        (["950 €", "20 $"], ["950 €", "20 $"]),
        (["500 hojas", "REF 204"], ["500 hojas", "REF 204"]),
    ],
)
def test_a_column_of_amounts_becomes_numbers_and_one_of_codes_does_not(match, cells, values):
    rows = [{"code": str(1001 + at), "cell": cell} for at, cell in enumerate(cells)]
    found = [match(row["code"], rows) for row in rows]
    assert [(one["item_code"], one["item_cell"]) for one in found] == [
        (row["code"], value) for row, value in zip(rows, values, strict=True)
    ]


def test_prices_are_multiplied_and_added_as_numbers(match, tmp_path):
    (table := tmp_path / "prices.csv").write_text(
        "name;price;vat\nPortátil;1.200;252\nMonitor;950 €;200\nServidor;consultar;consultar\n", "utf-8"
    )
    found = match("portátil", table, compute={"net": "quantity * item_price", "gross": "item_price + item_vat"})
    assert (found["net"], found["gross"]) == (2400, 1452)
    assert match("servidor", table, compute="gross=item_price + item_vat") == {"reason": "invalid"}


def test_the_other_columns_settle_a_mark_and_a_table_that_uses_both_is_refused(match):
    assert match("harina", [{"name": "Harina", "price": "0,95", "kilos": "1,250"}])["item_kilos"] == 1.25
    rows = [
        {"vat": "21", "name": name, "price": price, "off": "0.05"}
        for name, price in [("Horno", "1.200"), ("Sal", "950")]
    ]
    assert [match("horno", rows)[f"item_{column}"] for column in ("vat", "price", "off")] == [21, 1200, 0.05]
    rows = [{"name": name, "price": price} for name, price in [("Sal", "0,40"), ("Té", "0.95"), ("Horno", "1.200")]]
    with pytest.raises(cotejar.InputError, match=r"'price': 1.200 may be 1200 or 1.200"):
        match("horno", rows)


@pytest.mark.embedded
def test_a_name_in_another_language_matches_by_meaning_and_another_thing_does_not(match, products):
    assert [match(value, products).get("item_Código") for value in ("blue pen", "microscopios")] == ["BO-101", None]
    names = [*NAMES, "Leche sin lactosa"]
    assert match("milk with lactose", names) == {"reason": "not_in_catalogue"}


def test_a_catalogue_goes_to_another_process_with_its_extractor(server, products):
    server.script({"item": "gomas", "quantity": 2})
    extractor = cotejar.BatchExtractor(FIELDS, catalogue={"item": products}, **server.options)
    assert "GM-204" in pickle.loads(pickle.dumps(extractor))(pandas.DataFrame({"text": ["2 gomas"]})).to_csv()


def test_the_rows_columns_are_added_and_expressions_can_use_them(server, products):
    server.script({"lines": [{"item": "lápices", "quantity": 3}]})
    options = {"catalogue": {"lines.item": products}, "compute": "total=sum(a.quantity * a.item_Precio for a in lines)"}
    [record] = cotejar.extract("3 lápices", f"lines:list[{{{FIELDS}}}]", **options, **server.options).records
    [line] = record["lines"]
    assert (line["item"], line["item_Código"], line["item_Precio"], record["total"]) == ("lápices", "LP-001", 0.3, 0.9)


def test_a_list_of_values_gets_a_list_for_each_column(server, products):
    server.script({"items": ["gomas", "lápices"]})
    options = {"catalogue": {"items": products}, "compute": "total=sum(items_Precio)"}
    [record] = cotejar.extract("gomas y lápices", "items:list[str]", **options, **server.options).records
    assert (record["items_Código"], record["total"]) == (["GM-204", "LP-001"], 0.7)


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
        ("Mandad 2 panes sin gluten", "Pan sin gluten", None),
        ("Mandad 2 panes con gluten", "Pan sin gluten", "not_in_catalogue"),
        ("Mandad 2 mesas", "Mesa de ping pong", "not_in_catalogue"),
        ("Send 2 calculators", "Calculadora", None),
        ("Mandad 2 microscopios", "Grapadora", "not_in_catalogue"),
        ("Mandad 2 bolígrafos", "Bolígrafo rojo", "not_in_catalogue"),
        ("Mandad 2 bolígrafos azules", "Bolígrafo rojo", "contradicted"),
    ],
)
def test_a_choice_among_many_names_must_be_named(server, text, choice, reason):
    server.script({"item": choice, "quantity": 2})
    assert cotejar.extract(text, f"item:{'|'.join(NAMES)}, quantity:int", **server.options).outcomes[0].reason == reason


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame, pyarrow.table])
def test_any_data_frame_is_a_catalogue(server, frame):
    server.script({"item": "tizas", "quantity": 2})
    products = frame({"name": ["gomas", "tizas"], "price": [0.4, 1.5]})
    [record] = cotejar.extract("2 tizas", FIELDS, catalogue={"item": products}, **server.options).records
    assert record["item_price"] == 1.5
