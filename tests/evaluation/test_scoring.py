import pytest

from cotejar.evaluation.scores import FieldError, score_text
from cotejar.schema.loading import load_schema

SCHEMA = load_schema("item:str?, n:int?, rating:high|very high?, lines:list[{item:str, n:int}]?")


@pytest.mark.parametrize(
    ("got", "label", "right"),
    [
        ("LAPICES!", "lápices", True),
        ("cajas de tizas", "tizas", True),
        ("tizas", "las tizas rojas", True),
        ("tres cajas de tizas", "tizas", False),
        ("cajas tizas", "cajas de tizas", False),
        ("tiza", "tizas", False),
        ("", "tizas", False),
    ],
)
def test_free_text_may_differ_by_two_words_at_its_ends(got, label, right):
    assert score_text([{"item": got}], {"item": label}, SCHEMA).right == (right,)


def test_choices_and_numbers_are_exact_and_each_error_has_its_kind():
    score = score_text([{"rating": "very high", "n": 3}], {"rating": "high", "n": None, "item": "x"}, SCHEMA)
    assert score.errors == (
        FieldError("rating", "different"),
        FieldError("n", "not_labelled"),
        FieldError("item", "left_null"),
    )


def test_a_record_from_a_text_with_none_is_wrong_and_nothing_saved_is_missed():
    spurious, missed = score_text([{"n": 1}], None, SCHEMA), score_text([], {"n": 1}, SCHEMA)
    assert (spurious.right, spurious.spurious, spurious.missed) == ((False,), 1, 0)
    assert (missed.right, missed.spurious, missed.missed) == ((), 0, 1)


def test_several_records_match_one_to_one():
    labels = [{"item": "tizas"}, {"item": "cajas"}, {"item": "gomas"}]
    score = score_text([{"item": "cajas de tizas"}, {"item": "tizas"}], labels, SCHEMA)
    assert (score.right, score.missed) == ((True, True), 1)
    assert score_text([{"item": "tizas"}] * 2, labels[:1], SCHEMA).right == (True, False)


def test_nested_lists_match_in_any_order_but_must_be_whole():
    chalk, rubbers = {"item": "tizas", "n": 3}, {"item": "gomas", "n": 2}

    def errors(*lines):
        return score_text([{"lines": list(lines)}], {"lines": [chalk, rubbers]}, SCHEMA).errors

    assert errors(rubbers, chalk) == ()
    assert errors(rubbers | {"n": 5}, chalk) == (FieldError("lines.n", "different"),)
    assert errors(chalk) == (FieldError("lines", "left_null"),)


def test_a_tuple_keeps_its_order():
    schema = load_schema({"properties": {"at": {"prefixItems": [{"type": "number"}] * 2}}})
    assert score_text([{"at": [2, 1]}, {"at": [1, 2]}], [{"at": [1, 2]}] * 2, schema).right == (False, True)
