import pytest

from cotejar import SchemaError
from cotejar.schema.loading import parse_fields


def test_the_usual_list():
    assert parse_fields("item:str, quantity:int 1..20, urgent:bool, note:str?") == {
        "type": "object",
        "properties": {
            "item": {"type": "string"},
            "quantity": {"type": "integer", "minimum": 1, "maximum": 20},
            "urgent": {"type": "boolean"},
            "note": {"type": ["string", "null"]},
        },
        "required": ["item", "quantity", "urgent"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("spec", "form"),
    [
        ("float -0.5..", {"type": "number", "minimum": -0.5}),
        ("INT ..9", {"type": "integer", "maximum": 9}),
        ("int? 0 .. 9", {"type": ["integer", "null"], "minimum": 0, "maximum": 9}),
        ("int 0..9?", {"type": ["integer", "null"], "minimum": 0, "maximum": 9}),
        ("texto 2..40", {"type": "string", "minLength": 2, "maxLength": 40}),
        ("date", {"type": "string", "format": "date"}),
        ("baja | muy alta?", {"type": ["string", "null"], "enum": ["baja", "muy alta", None]}),
        ("9:00|10:30", {"type": "string", "enum": ["9:00", "10:30"]}),
        ("1|2", {"type": "integer", "enum": [1, 2]}),
        ("01|02", {"type": "string", "enum": ["01", "02"]}),
        (
            "list[int 1..5] 1..",
            {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 5}, "minItems": 1},
        ),
        ("str[]", {"type": "array", "items": {"type": "string"}}),
        ("list[a|b]", {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}}),
        (
            "str derived (¿qué pide?, en breve)",
            {"type": "string", "description": "¿qué pide?, en breve", "x-derived": True},
        ),
        ("{b:int (how many)} (inner)", parse_fields("b:int (how many)") | {"description": "inner"}),
    ],
)
def test_types(spec, form):
    assert parse_fields(f"a:{spec}")["properties"] == {"a": form}


def test_names_and_separators_as_people_type_them():
    schema = parse_fields(" arti\u0301culo : str ;\n fecha de entrega?: fecha,")
    assert list(schema["properties"]) == ["artículo", "fecha de entrega"]
    assert schema["required"] == ["artículo"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "No fields"),
        ("item", "NAME:TYPE"),
        ("price:float 0,5..9", "may come a range"),
        ("a:str, A:int", "name of its own"),
        ("a:strr", "Did you mean str"),
        ("a:str b:int", "comma"),
        ("a:x|y b:int", "comma"),
        ("a:str b:x|y", "comma"),
        ("a:int 1-20", "may come a range"),
        ("a:int 20..1", "empty"),
        ("a:int 1..1.500", "whole numbers"),
        ("a:float 1.000..", "Write 1000, or for decimals"),
        ("a:bool 1..2", "can't have a range"),
        ("a:x|y 1..2", "can't have a range"),
        ("a:str|None", "one type"),
        ("a:list[str", "closing"),
        ("a:str]", "closes nothing"),
        ("a:" + "list[" * 50, "deep"),
        ("a:str" + "[]" * 2000, "unknown type"),
        ("a" * 30_000, "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(spec, message):
    with pytest.raises(SchemaError, match=message):
        parse_fields(spec)
