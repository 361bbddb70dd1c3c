import pytest

from cotejar.models.hosted.protocols import Shape


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def test_bounds_go_and_fields_named_like_keywords_stay():
    given = record(
        maximum={"type": "integer", "maximum": 20, "x-derived": True},
        allOf={"type": "array", "maxItems": 2, "items": {"type": "string", "pattern": "(?=a)", "format": "date"}},
        kind={"oneOf": [{"const": "a"}, {"type": "null"}], "description": "Which"},
    )
    reduced = Shape(given)
    assert reduced.schema == record(
        maximum={"type": "integer"},
        allOf={"type": "array", "items": {"type": "string"}},
        kind={"anyOf": [{"const": "a"}, {"type": "null"}], "description": "Which"},
    )
    assert list(reduced.schema["properties"]) == ["maximum", "allOf", "kind"]
    assert not reduced.optional


def test_an_optional_field_stays_optional():
    reduced = Shape(record(inner={"properties": {"a": {"type": "string"}}}))
    assert reduced.schema["properties"]["inner"]["required"] == []
    assert reduced.optional


@pytest.mark.parametrize(
    "field",
    [
        True,
        {},
        {"type": "object"},
        {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": {"type": "integer"}},
        {"type": "array"},
        {"type": "array", "prefixItems": [{"type": "string"}], "items": {"type": "integer"}},
        {"allOf": [{"type": "string"}]},
        {"enum": [[1], [2]]},
        {"$ref": "other.json"},
    ],
)
def test_no_subset_where_it_would_forbid_a_right_answer(field):
    assert Shape(record(field=field)).schema is None


def test_recursion_is_kept_except_for_anthropic():
    tree = record(root={"$ref": "#/$defs/node"}) | {
        "$defs": {"node": record(children={"type": "array", "items": {"$ref": "#/$defs/node"}})}
    }
    assert Shape(tree).schema == tree
    assert Shape(tree, for_claude=True).schema is None


def test_anthropic_gets_choices_without_a_type():
    reduced = Shape(record(size={"type": ["string", "null"], "enum": ["S", None]}), for_claude=True)
    assert reduced.schema == record(size={"enum": ["S", None]})
