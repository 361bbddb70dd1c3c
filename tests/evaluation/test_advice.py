import pytest

from cotejar import Reason
from cotejar.extraction.summary import advise
from cotejar.schema.loading import load_schema

SCHEMA = load_schema("item:str, quantity:int 1..20, due:date? (When), lines:list[{total:float}], size:s|m")


def test_a_low_rate_or_a_handful_of_rejects_gets_no_advice():
    assert advise({(Reason.INVALID, "quantity"): 19}, 100, SCHEMA) == []
    assert advise({(Reason.NO_RECORD, None): 1}, 3, SCHEMA, has_examples=False) == []
    assert advise({}, 0, SCHEMA) == []


@pytest.mark.parametrize(
    ("reason", "name", "words"),
    [
        (Reason.INVALID, "quantity", "loosen its range"),
        (Reason.INVALID, "quantity", "make it optional"),
        (Reason.INVALID, "size", "add that choice"),
        (Reason.INVALID, "not a field", "don't fit the schema"),
        (Reason.NOT_IN_SOURCE, "item", "summary or a translation"),
        (Reason.NOT_IN_SOURCE, "due", "--reference-date"),
        (Reason.NOT_IN_SOURCE, "lines.total", "a total"),
        (Reason.TRUNCATED, None, "--max-output-tokens"),
    ],
)
def test_the_hint_fits_the_reason_and_the_field(reason, name, words):
    [hint] = advise({(reason, name): 30}, 100, SCHEMA)
    assert words in hint


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_has_a_hint(reason):
    assert advise({(reason, None): 30}, 100, SCHEMA)[0].startswith(f"30 {reason}: ")


def test_the_commonest_comes_first_and_examples_are_suggested_once():
    groups = {(Reason.NO_RECORD, None): 10, (Reason.EMPTY, None): 1, (Reason.INVALID, "quantity"): 30}
    hints = advise(groups, 100, SCHEMA, has_examples=False)
    assert [hint[:12] for hint in hints] == ["30 invalid i", "10 no_record", "Add a few --"]


def test_rejects_spread_over_many_fields_are_counted_by_reason():
    [hint] = advise({(Reason.NOT_IN_SOURCE, f"f{n}"): 2 for n in range(10)}, 40, SCHEMA)
    assert hint.startswith("20 not_in_source: ")
