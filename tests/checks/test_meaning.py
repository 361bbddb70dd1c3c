"""What a text means. The sets of hard replies are the benchmark's."""

import json
import random
from datetime import date
from pathlib import Path

import pytest

from cotejar import Part, Text, extract

TODAY = date(2026, 3, 4)
ORDER = "item:str, quantity:int"
SETS = Path(__file__).parents[2] / "benchmarks" / "meaning_sets"
CASES = [json.loads(line) for path in sorted(SETS.glob("*.jsonl")) for line in path.read_text("utf-8").splitlines()]


def refusals(fields, text, reply, **options):
    given = text if isinstance(text, Text) else Text("", text, TODAY)
    answer, many = json.dumps({"records": reply if isinstance(reply, list) else [reply]}), isinstance(reply, list)
    done = extract([given], fields, model=lambda _: answer, many=many, mask=False, repairs=0, ledger=False, **options)
    return list(done.outcomes[0].rejections)


def codes(*arguments, **options):
    return [(one.path, one.code) for refusal in refusals(*arguments, **options) for one in refusal.objections]


def order(item, quantity):
    return {"item": item, "quantity": quantity}


@pytest.mark.parametrize("kind", sorted({case["kind"] for case in CASES}))
def test_right_replies_are_saved_and_wrong_ones_refused(kind):
    """A case marks the side that is known to be missed."""
    missed = [
        (case["text"], side)
        for case in CASES
        for side in ("right", "wrong")
        if case["kind"] == kind and case[side] is not None
        if bool(refusals(case["fields"], case["text"], case[side])) == (side == "right") and case.get("missed") != side
    ]
    assert missed == []


@pytest.mark.parametrize(
    ("fields", "text", "reply", "expected"),
    [
        (ORDER, "No mandéis las 4 gomas.", order("gomas", 4), [("item", "denied"), ("quantity", "denied")]),
        (ORDER, "10 lupas, perdón, 15.", order("lupas", 10), [("quantity", "replaced")]),
        (ORDER, "3 tizas para el aula 12", order("tizas", 12), [("quantity", "belongs_elsewhere")]),
        ("n:int", "Gracias.\n\n> Mandad 40", {"n": 40}, [("n", "only_quoted")]),
        (ORDER, "Lamps, please.\n\n--\nDesk\next. 214", order("Lamps", 214), [("quantity", "only_in_signature")]),
        ("urgent:bool", "No es urgente.", {"urgent": True}, [("urgent", "flag_contradicted")]),
        ("total:float", "Total: (50.00)", {"total": 50}, [("total", "sign_lost")]),
        ("total:float", "Discount - £12.50", {"total": 12.5}, [("total", "sign_lost")]),
        ("total:float", "Uber - taxi home - £12.50", {"total": 12.5}, []),
        ("due:date", "Hacedlo antes del 10 de enero.", {"due": "2026-01-10"}, [("due", "in_the_past")]),
        (ORDER, "Item Qty Price\nCable 4 125.00", order("Cable", 4125), [("quantity", "two_cells")]),
        (ORDER, "4 mapas y 2 globos", [order("mapas", 4)], [("", "left_out")]),
    ],
)
def test_each_fault_has_its_code(fields, text, reply, expected):
    assert codes(fields, text, reply) == expected


def test_an_objection_quotes_the_words_against_the_value_in_either_language():
    text = "Straße 5: quiero 10 cuadernos, perdón, 15."
    (refusal,) = refusals(ORDER, text, order("cuadernos", 10))
    assert refusal.reason == "contradicted"
    assert [text[start:end] for start, end in refusal.objections[0].spans] == ["10", "10 cuadernos, perdón, 15"]
    assert refusal.detail == 'quantity: the text replaces 10: "10 cuadernos, perdón, 15"'
    assert refusal.worded("es") == 'quantity: el mensaje sustituye 10: "10 cuadernos, perdón, 15"'


def test_an_objection_is_never_sent_back_for_repair(server):
    server.script(order("tizas", 12))
    (outcome,) = extract(["3 tizas para el aula 12"], ORDER, **server.options).outcomes
    assert (outcome.reason, outcome.rejections[0].draft) == ("contradicted", order("tizas", 12))
    assert len(server.requests) == 1


def test_one_place_that_supports_a_value_is_enough():
    assert not codes(ORDER, "Para el aula 12, 12 tizas.", order("tizas", 12))
    assert not codes(ORDER, "Cancel the 4 pens. No, sorry, do send the 4 pens.", order("pens", 4))


def test_a_list_within_a_record_is_checked_like_several_records():
    line = {"type": "object", "properties": {"item": {"type": "string"}, "quantity": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"room": {"type": "integer"}, "lines": {"type": "array", "items": line}}}
    text = "Aula 7: 25 cuadernos y 10 gomas."
    assert not codes(schema, text, {"room": 7, "lines": [order("cuadernos", 25), order("gomas", 10)]})
    assert codes(schema, text, {"room": 7, "lines": [order("cuadernos", 25)]}) == [("lines", "left_out")]
    assert codes(schema, text, {"room": 7, "lines": [order("cuadernos", 10), order("gomas", 25)]}) == [
        ("lines[0].quantity", "belongs_elsewhere"),
        ("lines[1].quantity", "belongs_elsewhere"),
    ]


ROOM = "room:int, lines:list[{item:str, quantity:int}]"
ROOMS = "Aula 7: 25 cuadernos y 10 gomas. Aula 8: 3 tizas, 2 mapas y 6 reglas."
SEVEN = {"room": 7, "lines": [order("cuadernos", 25), order("gomas", 10)]}
EIGHT = {"room": 8, "lines": [order("tizas", 3), order("mapas", 2), order("reglas", 6)]}


@pytest.mark.parametrize("missed", range(3))
def test_a_list_within_a_list_holds_all_that_is_listed(missed):
    short = EIGHT | {"lines": [line for at, line in enumerate(EIGHT["lines"]) if at != missed]}
    nested = f"rooms:list[{{{ROOM}}}]"
    assert not codes(nested, ROOMS, {"rooms": [SEVEN, EIGHT]})
    assert codes(nested, ROOMS, {"rooms": [SEVEN, short]}) == [("rooms[1].lines", "left_out")]
    assert not codes(ROOM, ROOMS, [SEVEN, EIGHT])
    assert [(one.draft, one.field) for one in refusals(ROOM, ROOMS, [SEVEN, short])] == [(short, "lines")]


def test_of_two_records_with_one_line_in_common_only_the_short_one_is_refused():
    fields, text = f"customer:str, lines:list[{{{ORDER}}}]", "Ana:\n3 pens\n2 maps\nLuis:\n4 cups\n3 pens"
    ana = {"customer": "Ana", "lines": [order("pens", 3), order("maps", 2)]}
    luis = {"customer": "Luis", "lines": [order("pens", 3)]}
    assert [one.draft for one in refusals(fields, text, [ana, luis])] == [luis]


def test_a_record_is_not_blamed_for_the_lines_of_one_that_was_not_read():
    refused = refusals(ROOM, f"{ROOMS} Aula 9: 5 sillas y 4 mesas.", [SEVEN, EIGHT])
    assert [(one.reason, one.draft) for one in refused] == [("incomplete", None)]


@pytest.mark.parametrize(
    "layout", ["Ana: {}. Luis: {}.", "Ana {}\nLuis {}", "Ana, {}. Luis, {}.", "For Ana: {}\n\nThe bar: {}"]
)
def test_a_list_may_give_each_line_a_name_or_a_heading(layout):
    text, both = layout.format("3 pens", "4 cups"), [order("pens", 3), order("cups", 4)]
    assert not codes(ORDER, text, both)
    assert codes(ORDER, text, both[:1]) == codes(ORDER, text, both[1:]) == [("", "left_out")]


@pytest.mark.parametrize(
    "remark", ["Total: 3 items.", "In stock: 4 cups.", "Delivery: 2 days.", "Thanks for the 4 cups."]
)
def test_a_heading_that_opens_a_remark_is_no_line_of_the_list(remark):
    assert not codes(ORDER, f"Ana: 3 pens. {remark}", [order("pens", 3)])


@pytest.mark.parametrize(
    ("fields", "text", "reply"),
    [
        ("day:date", "Quería cita para quitarme el sarro el 03/09/2026", {"day": "2026-09-03"}),
        ("receipt:bool", "I lost the receipt", {"receipt": False}),
        ("recibo:bool", "Perdí el recibo", {"recibo": False}),
        ({"type": "object", "properties": {"level": {"enum": ["1", "2", "3"]}}}, "We have a leak", {"level": "2"}),
    ],
)
def test_everyday_words_speak_against_nothing(fields, text, reply):
    assert not codes(fields, text, reply)


def test_a_list_of_words_holds_all_that_is_listed_and_nothing_that_is_lacking():
    schema = {"type": "object", "properties": {"toppings": {"type": "array", "items": {"type": "string"}}}}
    text = "Con jamón, setas y piña, sin cebolla."
    assert not codes(schema, text, {"toppings": ["jamón", "setas", "piña"]})
    assert codes(schema, text, {"toppings": ["jamón", "setas"]}) == [("toppings", "left_out")]
    assert codes(schema, text, {"toppings": ["jamón", "setas", "piña", "cebolla"]}) == [("toppings[3]", "denied")]


def test_instructions_that_pick_among_things_make_it_right_to_leave_some_out():
    assert not codes(ORDER, "4 mapas y 2 globos", [order("mapas", 4)], instructions="Only the maps.")


@pytest.mark.parametrize(
    ("action", "expected"), [("cancel", []), ("book", [("day", "denied"), ("action", "other_choice")])]
)
def test_a_cancellation_is_saved_where_the_record_says_that_it_is_one(action, expected):
    fields = {"action": {"enum": ["book", "cancel"]}, "day": {"type": "string", "format": "date"}}
    reply = {"action": action, "day": "2026-03-14"}
    assert codes({"type": "object", "properties": fields}, "Cancel our table on 14 March.", reply) == expected


def test_an_attachment_is_no_part_of_the_thread_above_it():
    body = "Gracias.\n\n-----Original Message-----\nSent: Monday\nSubject: Sillas\n\nHola\n\n"
    text = Text("mail", body + "40 sillas", parts=(Part(len(body), len(body) + 9, "pedido.pdf"),))
    assert not codes(ORDER, text, order("sillas", 40))
    assert codes(ORDER, text.text, order("sillas", 40))


@pytest.mark.parametrize("reply", ["Better make it 9.", "Correction: 9.", "Mejor que sean 9."])
def test_a_reply_corrects_the_mail_that_it_quotes(reply):
    text = f"{reply}\n\nOn 1 March 2026 Joe wrote:\n> We need 6 pumps"
    assert not codes(ORDER, text, order("pumps", 9))
    assert codes(ORDER, text, order("pumps", 6))[-1] == ("quantity", "replaced")


def test_no_jumble_of_these_texts_breaks_a_check():
    rng = random.Random(3)
    pieces = [word for case in CASES for word in case["text"].split(" ")] + ["\n", "ß", "ﬁ", "½", "\u200b", "é́"] * 40
    for case in rng.choices(CASES, k=300):
        words = case["text"].split(" ")
        for _ in range(4):
            at = rng.randrange(len(words) + 1)
            words[at : at + rng.randrange(2)] = [rng.choice(pieces)]
        text = " ".join(words)
        for refusal in refusals(case["fields"], text, case["wrong"] or case["right"]):
            assert all(0 <= start < end <= len(text) for one in refusal.objections for start, end in one.spans)


@pytest.mark.parametrize(("written", "count"), [("seven", 7), ("twenty-five", 25), ("300", 300)])
def test_a_count_after_the_verb_order_is_no_order_number(written, count):
    assert codes(ORDER, f"We've run out of erasers. Can you order {written}?", order("erasers", count)) == []


def test_a_day_that_may_be_swapped_with_a_misplaced_one_is_not_sure():
    text = "Tom is recovering from surgery until 15 August 2026, starting 10 August 2026."
    reply = {"name": "Tom", "from": "2026-08-15", "to": "2026-08-10"}
    [refusal] = refusals("name:str, from:date, to:date", text, reply)
    assert (refusal.sure, sorted(refusal.review)) == ({"name": "Tom"}, ["from", "to"])
