"""Each kind of field is learnt from values alone, and read in texts that the reader has not seen."""

import random
from datetime import date, timedelta

from cotejar import extract
from cotejar.label import Label
from cotejar.learning.teach import teach
from cotejar.task import make_task
from tests.support.lessons import ITEMS, labelled
from tests.support.orders import FIELDS

TODAY = date(2026, 3, 4)
NAMES = ["Ana", "Luis", "Marta", "Pedro", "Irene", "Hugo"]


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def learnt(schema, pairs, many=False):
    task = make_task(schema, many=many)
    records = (expected if isinstance(expected, list) else filter(None, [expected]) for _, expected in pairs)
    fields = tuple(task.schema.fields)
    labels = [Label(text, tuple(own), fields, TODAY) for (text, _), own in zip(pairs, records, strict=True)]
    return teach(task, labels, with_half=False)


def read(schema, make, count=30, many=False):
    """The reader, and what it saves from new texts beside what it should."""
    chance = random.Random(0)
    pairs = [make(chance) for _ in range(count + 6)]
    reader = learnt(schema, pairs[:count], many)
    options = {"reader": reader, "model": "none", "min_confidence": 0, "reference_date": TODAY, "many": many}
    outcomes = extract([text for text, _ in pairs[count:]], schema, **options).outcomes
    saved = [[one.data for one in outcome.records] for outcome in outcomes]
    return reader, saved, [expected if many else [expected] for _, expected in pairs[count:]]


def test_dates_times_amounts_and_a_nested_record():
    day, text = {"type": "string", "format": "date"}, {"type": "string"}
    schema = record(day=day, price={"type": "number"}, guest=record(name=text), start=text)

    def make(chance):
        day, name = date(2026, chance.randint(4, 11), chance.randint(1, 12)), chance.choice(NAMES)
        euros, hour = chance.randint(5, 90), chance.randint(1, 8)
        # Only the labels say that the month comes first, and that the hours are the afternoon's.
        written, day = (f"{day:%m/%d/%Y}", day) if chance.random() < 0.7 else ("tomorrow", TODAY + timedelta(1))
        expected = {"day": str(day), "price": euros + 0.5, "guest": {"name": name}, "start": f"{hour + 12}:30"}
        return f"{name} comes {written} at {hour}:30 and pays {euros}.50", expected

    _, saved, expected = read(schema, make)
    assert saved == expected


def test_a_list_of_records_whose_numbers_repeat_with_a_flag_each_and_a_list_of_choices():
    line = record(item={"type": "string"}, quantity={"type": "integer"}, urgent={"type": "boolean"})
    ways = {"type": "array", "items": {"enum": ["phone", "mail"]}}
    schema = record(lines={"type": "array", "items": line}, reply_by=ways)

    def make(chance):
        items, ways = chance.sample(ITEMS, chance.randint(1, 3)), chance.choice([[], ["phone"], ["mail"]])
        lines = [{"item": one, "quantity": chance.randint(2, 4), "urgent": chance.random() < 0.4} for one in items]
        parts = (f"{one['quantity']} {one['item']}" + " con prisa" * one["urgent"] for one in lines)
        closing = "".join({"phone": " Llamadme.", "mail": " Escribidme."}[way] for way in ways)
        return f"Mandad {', '.join(parts)}.{closing}", {"lines": lines, "reply_by": ways}

    _, saved, expected = read(schema, make)
    assert saved == expected


def test_several_records_that_share_a_value_and_may_lack_their_first():
    def make(chance):
        name, items = chance.choice(NAMES), chance.sample(ITEMS, chance.randint(1, 3))
        records = [{"who": name, "quantity": chance.choice([None, 5, 8, 11]), "item": item} for item in items]
        parts = (f"{one['quantity'] or ''} {one['item']}".strip() for one in records)
        return f"Soy {name}. Quiero {' y '.join(parts)}.", records

    _, saved, expected = read("who:str, quantity:int?, item:str", make, many=True)
    assert saved == expected


def test_a_document_is_read_by_its_lines_and_a_value_that_stands_twice_is_placed():
    def make(chance):
        name, net, paid = chance.choice(NAMES).upper(), chance.randint(10, 60), chance.choice([70, 100])
        street, total = f"CALLE {chance.choice(['SOL', 'MAR', 'REAL'])} {chance.randint(1, 9)}", net + 2
        text = f"BAR {name}\n{street}\nLUGO\nBASE {net}.00\nTOTAL {total}.00\nPAGO {chance.choice([paid, total])}.00"
        return text, {"shop": f"BAR {name}", "address": f"{street} LUGO", "total": total}

    _, saved, expected = read("shop:str, address:str, total:float", make, count=15)
    assert saved == expected


def test_the_labels_own_spelling_and_categories_are_learnt():
    kinds = {"gomas": ("goma", "escritura"), "mapas": ("mapa", "geografía"), "tizas": ("tiza", "escritura")}

    def make(chance):
        written = chance.choice(list(kinds))
        return f"Faltan {chance.randint(2, 90)} {written}", dict(zip(("item", "area"), kinds[written], strict=True))

    _, saved, expected = read(record(item={"type": "string"}, area={"type": "string", "x-derived": True}), make, 20)
    assert saved == expected


def test_a_summary_is_named_and_left_to_the_language_model(server):
    text = {"type": "string"}
    schema = record(item=text, summary=text | {"x-derived": True})
    orders = [(text, one) for text, one in labelled(40) if one]
    reader = learnt(
        schema, [(text, {"item": one["item"], "summary": f"Pedido {n}"}) for n, (text, one) in enumerate(orders)]
    )
    assert reader.report.unlearnt == {"summary": "derived"}
    assert "summary can't be learnt" in reader.report.warnings[0]
    assert reader.report.settled == 0
    [alone] = extract(["Mandad 7 gomas."], schema, reader=reader, model="none", min_confidence=0).outcomes
    assert (alone.reason, alone.field, alone.rejections[0].draft["item"]) == ("uncertain", "summary", "gomas")
    server.script({"item": "gomas", "summary": "Gomas"})
    assert extract(["Mandad 7 gomas."], schema, reader=reader, **server.options).records[0]["summary"] == "Gomas"


def test_values_that_are_not_in_their_texts_are_reported_by_label():
    pairs = [*labelled(10), ("Mandad 7 gomas.", {"item": "sillas", "quantity": 7, "urgent": False})]
    report = learnt(FIELDS, pairs).report
    assert [(one.label, one.field, one.cause) for one in report.unplaced] == [(11, "item", "not_in_text")]
    assert "(label 11)" in report.warnings[-1]


def test_a_choice_that_no_label_took_is_doubted_where_the_text_names_it():
    schema = record(colour={"enum": ["rojo", "azul", "verde"]})
    pairs = [(f"Quiero {n} en {colour}", {"colour": colour}) for n in range(2, 14) for colour in ("rojo", "azul")]
    done = extract(["Quiero 20 en azul", "Quiero 20 en verde"], schema, reader=learnt(schema, pairs), model="none")
    assert [outcome.reason for outcome in done.outcomes] == [None, "uncertain"]
