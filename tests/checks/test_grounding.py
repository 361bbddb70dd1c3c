import cProfile
from datetime import date

import pytest

from cotejar.checks import decide
from cotejar.checks.draft import ground, make_draft, repeats, stated
from cotejar.outcome import describe
from cotejar.schema.loading import load_schema
from cotejar.task import Task
from cotejar.text.masking import Masker
from cotejar.text.source import Source

ORDER = load_schema("item:str, quantity:int 1..20, urgent:bool")


def check(field, value, text, reference=None):
    schema = load_schema({"type": "object", "properties": {"urgente": field}})
    return ground({"urgente": value}, schema, Source(text, reference))


def test_evidence_gives_each_span_and_the_unchecked_fields():
    grounding = ground({"item": "lápiz", "quantity": 3, "urgent": False}, ORDER, Source("Tres lapizes, aula 12"))
    assert not grounding.missing
    assert grounding.evidence() == {
        "spans": {
            "item": {"start": 5, "end": 12, "text": "lapizes", "match": "near"},
            "quantity": {"start": 0, "end": 4, "text": "Tres", "match": "exact"},
        },
        "unchecked": ["urgent"],
    }


def test_nested_values_are_checked_and_nulls_are_not():
    line = {"type": "object", "properties": {"item": {"type": "string"}, "n": {"type": ["integer", "null"]}}}
    schema = load_schema({"type": "object", "properties": {"lines": {"type": "array", "items": line}}})
    record = {"lines": [{"item": "tizas", "n": None}, {"item": "gomas", "n": 2}]}
    grounding = ground(record, schema, Source("tizas y 12 gomas"))
    assert [leaf.path for leaf in grounding.missing] == [("lines", 1, "n")]
    assert list(grounding.evidence()["spans"]) == ["lines[0].item", "lines[1].item"]


@pytest.mark.parametrize(
    ("field", "value", "text", "verdict"),
    [
        ({"enum": ["alta", "baja"]}, "alta", "prioridad ALTA", "found"),
        ({"enum": ["alta", "baja"]}, "alta", "corre prisa", "unchecked"),
        ({"enum": ["A", "B"]}, "A", "voy a clase", "unchecked"),
        ({"enum": [1, 2, 3]}, 2, "dos", "found"),
        ({"enum": [1, 2, 3]}, 2, "12", "missing"),
        ({"const": 2}, 2, "hola", "unchecked"),
        ({"type": "integer", "default": 1}, 1, "tizas", "unchecked"),
        ({"type": "integer", "default": 1}, 2, "tizas", "missing"),
        ({"type": "string", "x-derived": True}, "a summary", "tizas", "unchecked"),
        ({"type": "string", "x-derived": True}, "call [PHONE_X4]", "tizas", "missing"),
        ({"type": "boolean"}, True, "es urgente", "found"),
        ({"type": "boolean"}, False, "no es urgente", "found"),
        ({"type": "boolean"}, True, "no es urgente", "unchecked"),
        ({"type": "boolean"}, True, "Urgente: no", "unchecked"),
        ({"type": "boolean"}, False, "tizas", "unchecked"),
        ({"type": "string"}, "", "tizas", "missing"),
        ({"type": "string", "format": "date"}, "2026-03-05", "mañana", "found"),
        ({"type": "string", "format": "date"}, "2026-03-06", "mañana", "missing"),
        ({"type": "string", "format": "time"}, "17:00:00", "at 5 pm", "found"),
        ({"type": "string", "format": "time"}, "17:00:00Z", "at 5 pm", "missing"),
        ({"type": "string"}, "2026-03-05", "el 5 de marzo", "found"),
        ({"type": "string"}, "17:00", "at 5 pm", "found"),
        ({"type": "string"}, "2026-13-45", "el 5 de marzo", "missing"),
    ],
)
def test_each_kind_of_field_has_its_rule(field, value, text, verdict):
    grounding = check(field, value, text, date(2026, 3, 4))
    assert [name for name in ("found", "missing", "unchecked") if getattr(grounding, name)] == [verdict]


def test_the_cause_names_a_missing_reference_date():
    for reference in (None, date(2020, 1, 1)):
        task = Task(load_schema("due:date"))
        draft = make_draft({"due": "2026-03-05"}, task.schema, Source("para mañana", reference))
        assert ("--reference-date" in describe([*stated(task, draft)])) == (reference is None)


def test_only_the_texts_own_stand_in_grounds():
    masker, text = Masker(), "email 1: ana@example.com"
    from_an_example, own = masker.mask("eva@example.com"), masker.mask(text).split()[-1]
    for reply in (own, from_an_example, "[EMAIL_X9]"):
        assert bool(check({"type": "string"}, masker.restore(reply), text).missing) == (reply != own)


def test_a_readers_place_is_the_evidence_only_where_the_value_stands():
    text, record = "4 aulas piden 4 gomas ya", {"item": "gomas", "quantity": 4, "urgent": True}
    places = {("item",): (2, 7), ("quantity",): (14, 15), ("urgent",): (22, 24)}
    found = ground(record, ORDER, Source(text), places).found
    assert {path[0]: match.span for path, match in found.items()} == {
        "item": (16, 21),
        "quantity": (14, 15),
        "urgent": (22, 24),
    }
    assert ground(record | {"quantity": 5}, ORDER, Source(text), places).missing


def test_a_record_repeats_as_often_as_the_text_says_it():
    record = {"item": "gomas", "quantity": 4}
    first = ground(record, ORDER, Source("- 4 gomas\n" * 3))
    assert [again.found["item",].start for again in repeats(record, ORDER, first)] == [14, 24]


@pytest.mark.parametrize("is_nested", [False, True])
def test_the_work_grows_no_faster_than_the_lines(is_nested):
    line = "item:str, quantity:int"
    task = Task(load_schema(f"lines:list[{{{line}}}]" if is_nested else line), many=True)

    def calls(lines):
        rows = [{"item": f"gom{chr(97 + at % 20)}s", "quantity": at // 20 + 1} for at in range(lines)]
        source = Source("".join("- {quantity} {item}\n".format(**row) for row in rows))
        with cProfile.Profile() as profile:
            drafts = [make_draft({"lines": [row]} if is_nested else row, task.schema, source) for row in rows]
            assert not decide.decide(decide.check(decide.Reading(task, source, drafts))).rejections
        return sum(function.callcount for function in profile.getstats())

    calls(20)
    assert calls(400) < 6 * calls(100)
