import copy

import jsonschema_rs
import pytest

from cotejar import SchemaError
from cotejar.schema.coercion import tidy
from cotejar.schema.loading import load_schema
from cotejar.schema.schema import Field, Schema


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def found(schema, value):
    return [(problem.path, problem.keyword, problem.mendable) for problem in schema.problems(value)]


ORDER = load_schema("item:str, quantity:int 1..20, urgent:bool, size:small|large?, due:date?")
GOOD = {"item": "tizas", "quantity": 3, "urgent": False}
TREE = record(["name"], name={"type": "string"}, parts={"type": "array", "items": {"$ref": "#"}})
PAYMENT = {
    "oneOf": [
        record(["kind", "code"], kind={"const": "card"}, code={"type": "integer", "maximum": 9999}),
        record(["kind", "code"], kind={"const": "cash"}, code={"type": "string", "x-derived": True}),
    ]
}


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"quantity": 50}, (("quantity",), "maximum", False)),
        ({"quantity": "3"}, (("quantity",), "type", True)),
        ({"quantity": True}, (("quantity",), "type", True)),
        ({"quantity": None}, (("quantity",), "null", False)),
        ({"urgent": None}, (("urgent",), "null", True)),
        ({"size": "smal"}, (("size",), "enum", True)),
        ({"size": 3}, (("size",), "type", True)),
        ({"due": "2026-02-30"}, (("due",), "format", True)),
        ({"due": float("nan")}, (("due",), "type", True)),
        ({"item": "\ud800"}, ((), "type", True)),
        ({"colour": "red"}, (("colour",), "additionalProperties", True)),
    ],
)
def test_each_fault_is_one_problem_that_is_mendable_only_if_it_is_of_form(change, problem):
    assert found(ORDER, GOOD) == []
    assert found(ORDER, GOOD | change) == [problem]


def test_a_missing_key_is_a_problem_of_that_key():
    assert found(ORDER, {"item": "tizas", "urgent": True}) == [(("quantity",), "required", True)]


def test_a_range_inside_a_union_is_still_not_mendable():
    schema = Schema(record(n={"anyOf": [{"type": "integer", "maximum": 20}, {"type": "null"}]}))
    assert found(schema, {"n": 50}) == [(("n",), "maximum", False)]
    assert found(schema, {"n": "5"}) == [(("n",), "type", True)]
    assert found(Schema(PAYMENT), {"kind": "card", "code": 10_000}) == [(("code",), "maximum", False)]


def test_an_unlisted_number_is_not_a_misspelling():
    assert found(load_schema("stars:1|2|3"), {"stars": 5}) == [(("stars",), "enum", False)]


def test_a_message_names_the_place_and_value_but_a_repr_holds_no_text():
    [problem] = load_schema("lines:list[{n:int}]").problems({"lines": [{"n": 1}, {"n": "secreto" * 500}]})
    assert problem.message.startswith('lines[1].n: "secreto')
    assert problem.message.endswith('"integer"')
    assert len(problem.message) < 600
    assert "secreto" not in repr(problem) + repr(list(ORDER.leaves({"item": "secreto"})))


def test_a_value_nested_without_end_is_a_problem():
    value = {"name": "x"}
    for _ in range(3000):
        value = {"name": "x", "parts": [value]}
    schema = Schema(TREE)
    assert found(schema, tidy(value, schema)[0]) == [(("parts",), "depth", False)]


def test_tidying_undoes_what_the_decoding_form_allows():
    address = record(["city"], city={"type": "string"})
    schema = Schema(
        record(
            ["n", "size"],
            n={"type": "integer"},
            size={"enum": ["Pequeño", "Grande"]},
            note={"type": "string"},
            home=address,
            work={"anyOf": [address, {"type": "null"}]},
        )
    )
    reply = {"n": 3.0, "size": "PEQUEÑO ", "note": None, "home": {"city": None}, "work": {"city": None}}
    before = copy.deepcopy(reply)
    value = tidy(reply, schema)[0]
    assert value == {"n": 3, "size": "Pequeño", "work": None}
    assert type(value["n"]) is int
    assert schema.problems(value) == []
    assert reply == before


@pytest.mark.parametrize(
    "change", [{"quantity": "3"}, {"quantity": 3.5}, {"quantity": None}, {"urgent": "yes"}, {"size": "smal"}]
)
def test_tidying_changes_no_fact(change):
    assert tidy(GOOD | change, ORDER)[0] == GOOD | change


def test_tidying_does_not_pick_between_choices_that_differ_only_in_case():
    assert tidy({"unit": "mw"}, load_schema("unit:mW|MW"))[0] == {"unit": "mw"}


def test_fields_are_described_through_references_and_inheritance():
    schema = Schema(
        {
            "allOf": [{"$ref": "#/$defs/Base"}],
            "properties": {"level": {"anyOf": [{"$ref": "#level"}, {"type": "null"}], "description": "How bad"}},
            "if": {"required": ["level"]},
            "then": {"properties": {"why": {"type": "string"}}},
            "$defs": {
                "Base": record(["day"], day={"type": "string", "format": "date"}),
                "Level": {"$anchor": "level", "oneOf": [{"const": "low"}, {"const": "high"}]},
            },
        }
    )
    assert list(schema.fields.items()) == [
        ("day", Field(frozenset({"string"}), format="date", required=True)),
        ("level", Field(frozenset({"string"}), ("low", "high"), nullable=True, description="How bad")),
        ("why", Field(frozenset({"string"}))),
    ]


def test_leaves_follow_recursion_and_the_branch_that_a_value_takes():
    tree = {"name": "a", "parts": [{"name": "b", "parts": [{"name": None}, {"name": "c"}]}]}
    assert [leaf.path for leaf in Schema(TREE).leaves(tree)] == [
        ("name",),
        ("parts", 0, "name"),
        ("parts", 0, "parts", 1, "name"),
    ]
    payment = Schema(PAYMENT)
    assert [leaf.field.derived for leaf in payment.leaves({"kind": "cash", "code": "x"})] == [False, True]
    assert [leaf.field.derived for leaf in payment.leaves({"kind": "card", "code": 1})] == [False, False]


def test_derived_covers_what_lies_within_and_an_undeclared_key_is_still_a_leaf():
    leaves = load_schema("tags:list[str] derived").leaves({"tags": ["a"], "other": "b"})
    assert [(leaf.value, leaf.field.derived) for leaf in leaves] == [("a", True), ("b", False)]


def test_the_decoding_form_keeps_structure_and_no_rule():
    assert load_schema("n:int 1..20 (How many), size:s|m, days:list[date] 1..3").decoding == {
        "type": "object",
        "properties": {
            "n": {"type": ["integer", "null"], "description": "How many"},
            "size": {"type": ["string", "null"], "enum": ["s", "m", None]},
            "days": {"type": ["array", "null"], "items": {"type": "string"}},
        },
        "required": ["n", "size", "days"],
        "additionalProperties": False,
    }


def test_fields_named_like_keywords_survive_decoding():
    schema = Schema(record(**{name: {"type": "string"} for name in ("format", "pattern", "$ref", "type")}))
    assert list(schema.decoding["properties"]) == ["format", "pattern", "$ref", "type"]


def test_a_recursive_schema_decodes_to_any_depth():
    accepts = jsonschema_rs.validator_for(Schema(TREE).decoding).is_valid
    good, bad = {"name": None, "parts": None}, {"name": 1, "parts": None}
    for _ in range(5):
        good, bad = {"name": "x", "parts": [good]}, {"name": "x", "parts": [bad]}
    assert accepts(good)
    assert not accepts(bad)


def test_an_older_draft_is_read_as_it_says():
    pair = {"type": "array", "items": [{"type": "string"}, {"type": "integer"}]}
    schema = Schema({"$schema": "http://json-schema.org/draft-07/schema#", **record(pair=pair)})
    assert found(schema, {"pair": ["a", "b"]}) == [(("pair", 1), "type", True)]
    assert schema.field_at(("pair", 1)).kinds == {"integer"}


def test_other_documents_are_never_fetched(server, tmp_path):
    other = tmp_path / "other.json"
    other.write_text('{"type": "string"}')
    for address in (f"{server.url}/other.json", other.as_uri(), "other.json"):
        with pytest.raises(SchemaError, match=r"properties\.a\.\$ref .* never fetched"):
            Schema(record(a={"$ref": address}))
    with pytest.raises(SchemaError):
        Schema({"$schema": f"{server.url}/meta.json"})
    assert not server.requests


def nested(depth):
    schema = {"type": "string"}
    for _ in range(depth):
        schema = record(a=schema)
    return schema


def doubling(combine):
    definitions = {f"d{n}": combine({"$ref": f"#/$defs/d{n + 1}"}) for n in range(30)}
    return {"$ref": "#/$defs/d0", "$defs": {**definitions, "d30": {"type": "string"}}}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (record(a={"type": "str"}), r"at properties\.a\.type: a type is one of"),
        (record(a={"pattern": "("}), r"at properties\.a\.pattern"),
        (record(a={"type": "string", "required": True}), r"at properties\.a\.required"),
        (record(a={"$ref": "#/$defs/Gone"}), r"properties\.a\.\$ref points at '#/\$defs/Gone'"),
        (record(a={"x-derived": "true"}), r"properties\.a\.x-derived"),
        ({"$ref": "#"}, "leads back to itself"),
        ({"maximum": float("inf")}, "not plain JSON"),
        ({"description": "x" * 1_000_001}, "longer than"),
        (nested(40), "more than 32 deep"),
        (nested(5000), "more than 100 deep"),
        (doubling(lambda inner: record(a=inner, b=inner)), "more than 20,000 fields"),
        (doubling(lambda inner: {"anyOf": [inner, inner]}), "more than 10,000 forms"),
    ],
)
def test_a_bad_schema_is_refused_with_its_place(document, message):
    with pytest.raises(SchemaError, match=message):
        Schema(document)
