"""Replies deep within recursive unions. At depth 40, trying every branch would never end."""

from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from cotejar.schema.loading import load_schema

DEPTH = 40
NODE = {"$ref": "#/$defs/node"}
LEAF = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}, "required": ["n"]}
BOTTOM = ("tree", *["of"] * DEPTH)


def branch(op, of=NODE):
    return {"type": "object", "properties": {"of": of, "op": {"const": op}}, "required": ["op", "of"]}


def schema_of(node):
    return load_schema({"type": "object", "properties": {"tree": NODE}, "$defs": {"node": node}})


def tree(leaf, depth=DEPTH, wrap=lambda inner: inner):
    for level in range(depth):
        leaf = {"of": wrap(leaf), "op": "xyz"[level % 3]}
    return {"tree": leaf}


def found(schema, value):
    return [(problem.path, problem.keyword, problem.mendable) for problem in schema.problems(value)]


@pytest.mark.parametrize("union", ["anyOf", "oneOf"])
@pytest.mark.parametrize(
    ("leaf", "problems"),
    [
        ({"n": 3}, []),
        ({"n": "3"}, [((*BOTTOM, "n"), "type", True)]),
        ({"n": 50}, [((*BOTTOM, "n"), "maximum", False)]),
        ({"n": None}, [((*BOTTOM, "n"), "null", False)]),
        ("three", [(BOTTOM, "type", True)]),
    ],
)
def test_one_wrong_value_far_down_is_named(union, leaf, problems):
    assert found(schema_of({union: [*map(branch, "xyz"), LEAF]}), tree(leaf)) == problems


def test_a_deep_fault_is_worded_as_a_shallow_one():
    schema = schema_of({"anyOf": [*map(branch, "xyz"), LEAF]})
    [shallow], [deep] = (schema.problems(tree({"n": 50}, depth)) for depth in (2, DEPTH))
    assert deep.message.partition(": ")[2] == shallow.message.partition(": ")[2]


def test_recursion_through_lists():
    schema = schema_of({"anyOf": [*(branch(op, {"type": "array", "items": NODE}) for op in "xyz"), LEAF]})
    value = tree({"n": 50}, 30, wrap=lambda inner: [{"n": 1}, inner])
    assert found(schema, value) == [(("tree", *("of", 1) * 30, "n"), "maximum", False)]


def test_a_field_that_two_parents_declare():
    parent = {"properties": {"of": NODE, "n": {"type": "integer"}}}
    assert found(schema_of({"allOf": [parent, parent]}), tree({"n": "3"})) == [((*BOTTOM, "n"), "type", True)]


def test_a_fault_that_only_a_negation_shows_is_still_a_fault():
    schema = schema_of({"anyOf": [*map(branch, "xyz"), {**LEAF, "not": {"properties": {"n": {"const": 7}}}}]})
    assert found(schema, tree({"n": 6})) == []
    assert found(schema, tree({"n": 7})) == [((), "anyOf", False)]


class Leaf(BaseModel):
    model_config = ConfigDict(strict=True)
    n: int = Field(le=9)
    day: date | None = None

    @field_validator("n")
    @classmethod
    def doubled(cls, n):
        if n == 7:
            raise ValueError("not seven")
        return 2 * n


class X(BaseModel):
    op: Literal["x"]
    of: "X | Y | Z | Leaf"


class Y(X):
    op: Literal["y"]


class Z(X):
    op: Literal["z"]


class Tree(BaseModel):
    tree: X | Y | Z | Leaf


@pytest.mark.parametrize(("n", "keyword"), [("3", "type"), (50, "maximum"), (7, "validator")])
def test_a_pydantic_model_names_a_wrong_value_far_down(n, keyword):
    assert [one[:2] for one in found(load_schema(Tree), tree({"n": n}))] == [((*BOTTOM, "n"), keyword)]


def test_a_deep_value_becomes_an_instance_with_each_validator_run_once():
    schema, value = load_schema(Tree), tree({"n": 3, "day": "2026-03-01"})
    assert schema.problems(value) == []
    assert schema.dump(value) == tree({"n": 6, "day": "2026-03-01"})
    assert type(schema.build(value).tree.of) is Z


class Checked(BaseModel):
    @model_validator(mode="after")
    def check(self):
        return self


class A(Checked):
    op: Literal["x"]
    of: "A | B | Leaf"


class B(A):
    op: Literal["y", "z"]


class C(Checked):
    op: Literal["x"]
    of: "Annotated[C | D, Field(discriminator='op')] | Leaf"


class D(C):
    op: Literal["y", "z"]


def test_only_a_discriminator_takes_model_validators_that_deep():
    class Plain(BaseModel):
        tree: A | B

    class Tagged(BaseModel):
        tree: C | D = Field(discriminator="op")

    [problem] = load_schema(Plain).problems(tree({"n": 3}))
    assert (problem.keyword, problem.mendable) == ("depth", False)
    assert "discriminator" in problem.message
    assert load_schema(Plain).problems(tree({"n": 3}, 8)) == []
    assert load_schema(Tagged).problems(tree({"n": 3})) == []
