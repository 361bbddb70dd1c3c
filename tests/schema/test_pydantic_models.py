from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from enum import Enum

import pytest
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator, model_validator

from cotejar import InputError, SchemaError
from cotejar.schema.loading import load_schema


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Line(BaseModel):
    item: str
    quantity: int = Field(ge=1, le=20, validation_alias=AliasChoices("cantidad", "qty"))

    @field_validator("item")
    @classmethod
    def allowed(cls, item):
        if item == "vino":
            raise ValueError("not a school supply")
        if item == "secreto":
            raise KeyError(item)
        return item.upper()


class Order(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    lines: list[Line]
    urgent: bool = Field(False, alias="urgente")
    size: Size | None = None
    price: Decimal | None = Field(None, ge=0, decimal_places=2)
    due: date | None = None
    at: datetime | None = None
    summary: str = Field("", json_schema_extra={"x-derived": True})

    @model_validator(mode="after")
    def urgent_has_no_date(self):
        if self.urgent and self.due:
            raise ValueError("urgent orders have no date")
        return self


SCHEMA = load_schema(Order)
GOOD = {"lines": [{"item": "tizas", "cantidad": 3}]}


def test_a_valid_value_becomes_an_instance_and_plain_json():
    value = GOOD | {"size": "small", "price": 19.99, "due": "2026-03-01", "at": "2026-03-01T10:30"}
    assert SCHEMA.problems(value) == []
    order = SCHEMA.build(value)
    assert (order.size, order.price, order.due) == (Size.SMALL, Decimal("19.99"), date(2026, 3, 1))
    assert SCHEMA.dump(value) == value | {
        "lines": [{"item": "TIZAS", "cantidad": 3}],
        "urgente": False,
        "at": "2026-03-01T10:30:00",
        "summary": "",
    }


def test_fields_go_by_alias():
    assert list(SCHEMA.fields) == list(SCHEMA.dump(GOOD))
    assert SCHEMA.fields["price"].kinds == {"number"}
    assert SCHEMA.fields["size"].choices == ("small", "large")
    assert SCHEMA.fields["summary"].derived
    assert [leaf.field.defaults for leaf in SCHEMA.leaves({"urgente": True})] == [(False,)]


@pytest.mark.parametrize(
    ("change", "path", "keyword", "mendable"),
    [
        ({"lines": [{"item": "tizas", "cantidad": "3"}]}, ("lines", 0, "cantidad"), "type", True),
        ({"urgente": "yes"}, ("urgente",), "type", True),
        ({"urgente": 1}, ("urgente",), "type", True),
        ({"urgent": "yes"}, ("urgent",), "additionalProperties", True),
        ({"price": "12.50"}, ("price",), "type", True),
        ({"due": 86400}, ("due",), "type", True),
        ({"at": "20260301"}, ("at",), "format", True),
        ({"lines": [{"item": "tizas", "cantidad": 50}]}, ("lines", 0, "cantidad"), "maximum", False),
        ({"price": -1}, ("price",), "minimum", False),
        ({"price": 1.234}, ("price",), "validator", False),
        ({"lines": [{"item": "vino", "cantidad": 3}]}, ("lines", 0, "item"), "validator", False),
        ({"lines": [{"item": "secreto", "cantidad": 3}]}, (), "validator", False),
        ({"urgente": True, "due": "2026-03-01"}, (), "validator", False),
    ],
)
def test_nothing_is_coerced_and_validators_are_final(change, path, keyword, mendable):
    assert [(p.path, p.keyword, p.mendable) for p in SCHEMA.problems(GOOD | change)] == [(path, keyword, mendable)]


def test_a_validators_words_reach_the_message_and_the_value_no_exception():
    value = {"lines": [{"item": "vino", "cantidad": 3}]}
    assert SCHEMA.problems(value)[0].message == 'lines[0].item: not a school supply (given "vino")'
    with pytest.raises(InputError) as raised:
        SCHEMA.build(value)
    assert "vino" not in str(raised.value)
    assert raised.value.__context__ is None


def test_a_strict_model_takes_dates_and_a_before_validator_may_tidy_a_pattern():
    class Strict(BaseModel, strict=True):
        day: date
        code: str = Field(pattern="^[A-Z]+$")

        @field_validator("code", mode="before")
        @classmethod
        def upper(cls, code):
            return code.upper()

    assert load_schema(Strict).problems({"day": "2026-03-01", "code": "ab"}) == []


def test_a_model_without_a_json_schema_is_refused():
    class Hook(BaseModel):
        call: Callable[[], int]

    with pytest.raises(SchemaError, match="Hook has no JSON Schema"):
        load_schema(Hook)
