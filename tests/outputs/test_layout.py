import json
from datetime import date
from decimal import Decimal

import pandas
import pytest
from pydantic import BaseModel

from cotejar import InputError, Text, extract
from tests.support.orders import FIELDS, order, reader
from tests.support.tables import column, load, outcome, rejects_path, save

INVOICE = "number:str, lines:list[{item:str, total:float}], total:float, tags:list[str]"
LINES = [{"item": "tizas", "total": 1.5}, {"item": "gomas", "total": 2.0}]


def test_a_row_for_each_item(tmp_path):
    out = tmp_path / "out.json"
    invoices = [
        outcome(name, name, {"number": name, "lines": lines, "total": 3.5, "tags": ["x", "y"]})
        for name, lines in (("a", LINES), ("b", []))
    ]
    assert [save(out, *invoices, fields=INVOICE, rows_from="Lines").added for _ in range(2)] == [3, 0]
    assert list(load(out)[0]) == ["_id", "number", "item", "lines.total", "total", "tags", "_item", "_key"]
    assert [(row["number"], row["item"], row["lines.total"], row["total"], row["_item"]) for row in load(out)] == [
        ("a", "tizas", 1.5, 3.5, 1),
        ("a", "gomas", 2.0, 3.5, 2),
        ("b", None, None, 3.5, None),
    ]
    save(out, invoices[0], fields=INVOICE, rows_from="tags", append=False)
    assert column(out, "tags") == ["x", "y"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("out.csv", {"rows_from": "number"}, "The lists are 'lines', 'tags'"),
        ("out.csv", {"table": "pedidos"}, "the output is neither"),
        ("out.xlsx", {"spanish_csv": True}, "ends in .csv"),
        ("out.csv", {"kept": ["_key"]}, "a column that Cotejar adds"),
    ],
)
def test_options_that_dont_fit(tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        save(tmp_path / name, fields=INVOICE, **options)


def test_csv_for_spanish_excel(tmp_path):
    record = {"item": "tizas; 1.5 m", "price": -1234.5, "urgent": True}
    options = {"fields": "item:str, price:float, urgent:bool", "spanish_csv": True, "append": False}
    save(out := tmp_path / "out.csv", outcome("a", "x", record), **options)
    assert out.read_bytes().decode() == '\ufeff_id;item;price;urgent\r\na;"tizas; 1.5 m";-1234,5;VERDADERO\r\n'


def test_rejects_in_spanish(server, tmp_path):
    server.script(lambda _: order("folios", 3))
    extract(["3 tizas"], FIELDS, **server.options).save(tmp_path / "out.json", language="es")
    [row] = load(tmp_path / "out.rejected.json")
    assert (row["Mensaje"], row["Motivo"], row["Borrador"]) == ("3 tizas", "no está en el mensaje", order("folios", 3))
    assert ("mensaje" in row["Detalle"] or "texto" in row["Detalle"], row["Objeciones"][0]["path"]) == (True, "item")


def test_a_long_text_is_written_once_however_many_rows_it_has(tmp_path):
    words = "\n".join(f"- {n} gomas y {n + 30} folios" for n in range(1, 1001))
    refused = [order("folios", n + 30) for n in range(1, 1001)]
    short = outcome("b", "30 folios, 40 folios", rejected=[order("folios", 30), order("folios", 40)])
    save(out := tmp_path / "out.json", outcome("a", words, rejected=refused), short, many=True, with_text=True)
    assert (column(out, "_text").count(words), column(rejects_path(out), "text").count(words)) == (1, 1)
    assert column(rejects_path(out), "text")[-2:] == [short.text.text] * 2
    assert rejects_path(out).stat().st_size < 20 * len(words)


def test_texts_from_python_are_told_apart(server, tmp_path):
    server.script(reader)

    def add(*texts):
        extract(texts, FIELDS, **server.options).save(out := tmp_path / "out.jsonl", append=True)
        return len(load(out)), column(rejects_path(out), "reason").count("duplicate")

    assert add("3 tizas", "3 tizas", "2 gomas") == (3, 0)
    assert add("5 reglas", "2 gomas", "3 tizas") == (4, 0)
    # Each of these may be a text that was saved with no sender or id, and none is left out unseen.
    assert add({"text": "2 gomas", "from": "Ana"}, {"text": "2 gomas", "reference_date": date(2024, 1, 2)}) == (5, 1)
    assert add({"id": 7, "text": "2 gomas"}, Text("8", "2 gomas")) == (5, 3)
    assert add(Text("8", "2 gomas"), {"id": 9, "text": "2 gomas"}) == (5, 4)
    assert add({"id": 10, "text": "6 folios"}, Text("11", "6 folios")) == (7, 4)
    assert add(Text("11", "6 folios"), {"id": 12, "text": "6 folios"}) == (8, 4)


def test_what_is_worked_out_is_typed_by_its_values(server, tmp_path):
    server.script(reader)
    options = {"catalogue": {"item": [{"name": "tizas", "price": 1.5}]}, "compute": ["total=quantity * item_price"]}
    for texts in ([], ["2 tizas"]):
        done = extract(texts, FIELDS, keep_doubtful=True, **options, **server.options)
        done.save(out := tmp_path / "out.parquet", append=True)
    [row] = load(out)
    assert [row[name] for name in ("item_name", "item_price", "total", "_review")] == ["tizas", 1.5, 3.0, None]
    assert done.to_pandas()["total"].dtype == "Float64"


def test_computed_fields_of_items_have_columns(server, tmp_path):
    server.script(lambda _: {"lines": [{"quantity": 3}]})
    done = extract(["3 tizas"], "lines:list[{quantity:int}]", compute=["lines.twice=quantity * 2"], **server.options)
    done.save(out := tmp_path / "out.sqlite", rows_from="lines")
    assert load(out) == [{"_id": "1", "quantity": 3, "twice": 6, "_item": 1}]


def test_a_doubtful_record_names_its_fields(server):
    server.script(lambda _: order("folios", 3))
    assert list(extract(["3 tizas"], FIELDS, keep_doubtful=True, **server.options).to_pandas()["_review"]) == [["item"]]


class Line(BaseModel):
    item: str
    quantity: int | None
    price: Decimal
    weight: float
    day: date | None
    urgent: bool


def test_to_pandas_has_dtypes_and_the_inputs_index(server):
    line = {"item": "tizas", "quantity": 3, "price": 1.5, "weight": 2, "day": "2024-01-25", "urgent": False}
    replies = {"3 tizas": [line, line | {"item": "gomas", "quantity": None, "day": None}], "hola": []}
    server.script(lambda request: {"records": next(rows for words, rows in replies.items() if words in request.last)})
    texts = pandas.Series(
        ["hola", "3 tizas y gomas, a 1.5 euros y 2 kg, el 2024-01-25"], pandas.Index(["x", "y"], name="n")
    )
    done = extract(texts, Line, many=True, **server.options)
    table = done.to_pandas()
    assert (list(table.index), table.index.name, list(done.to_pandas(rejects=True).index)) == (["y", "y"], "n", ["x"])
    assert [str(table[name].dtype) for name in Line.model_fields] == [
        *("string", "Int64", "Float64", "Float64", "datetime64[us]", "boolean")
    ]
    assert json.loads(table[["quantity", "_record"]].to_json(orient="values")) == [[3, 1], [None, 2]]
    assert (table["day"].iloc[0], table["price"].sum()) == (pandas.Timestamp(2024, 1, 25), 3)


def test_to_pandas_of_a_list_and_of_nothing(server):
    server.script(reader)
    fields = "item:tizas|gomas, quantity:int, urgent:bool"
    table = extract(["hola", "3 tizas"], fields, **server.options).to_pandas()
    assert (list(table.index), list(table["item"].cat.categories)) == ([1], ["tizas", "gomas"])
    assert extract([], fields, **server.options).to_pandas().dtypes.equals(table.dtypes)
