import json
import sys

import pytest

import cotejar

TIZAS = {"artículo": "tizas"}
DOCUMENT = json.dumps({"properties": {"artículo": {"type": "string"}}}, ensure_ascii=False)
MODULE = """
from __future__ import annotations
from pydantic import BaseModel

class Order(BaseModel):
    line: Line

class Line(BaseModel):
    item: str
"""


def record_under(schema, reply=TIZAS):
    [record] = cotejar.extract("Faltan tizas", schema, model=lambda messages: json.dumps(reply), ledger=False).records
    return record


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop_orders.py").write_text(MODULE)
    (tmp_path / "broken.py").write_text("1 / 0")
    (tmp_path / "comma.json").write_text('{\n"type": "object",\n}')
    (tmp_path / "deep.json").write_text("[" * 100_000)
    (tmp_path / "list.json").write_text("[]")
    yield tmp_path
    sys.modules.pop("shop_orders", None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_editors_save_it(folder, encoding):
    (folder / "schema.json").write_text(DOCUMENT, encoding=encoding)
    assert record_under("schema.json") == record_under(folder / "schema.json") == TIZAS


@pytest.mark.parametrize("source", [DOCUMENT, json.loads(DOCUMENT), "artículo:str"])
def test_a_schema_given_directly(source):
    assert record_under(source) == TIZAS


@pytest.mark.parametrize("source", ["shop_orders.py:Order", "shop_orders:Order"])
def test_a_model_by_name(source):
    search_path = list(sys.path)
    assert record_under(source, {"line": {"item": "tizas"}}).line.item == "tizas"
    assert sys.path == search_path


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("gone.json", "Can't read the schema gone.json"),
        ("~gone.json", "Can't read the schema ~gone.json"),
        ("~gone.py:Order", "Can't import ~gone.py"),
        ({"$id": "http://[", "properties": {"a": {}}}, "not valid: Invalid IPv6"),
        ({"properties": {"a": {"$ref": "http://["}}}, "not valid: Invalid IPv6"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "dependentSchemas": 5}, "names no fields"),
        ("comma.json", "not JSON.* line [23]"),
        ("deep.json", "deep"),
        ("list.json", "must be a JSON object"),
        ("shop_orders.py", "which Pydantic model"),
        ("shop_orders.py:Gone", "defines no Gone"),
        ("shop_orders.py:annotations", "not an instance of"),
        ("gone.py:Order", "Can't import gone.py"),
        ("broken.py:Order", "ZeroDivisionError"),
        (dict, "not the class dict"),
        ({"item": "string"}, "names no fields"),
        ("_id:str", "adds to saved rows"),
    ],
)
def test_mistakes_are_named(source, message):
    with pytest.raises(cotejar.InputError, match=message):
        record_under(source)
