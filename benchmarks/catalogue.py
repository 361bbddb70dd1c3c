"""Catalogues: the time that 100,000 rows add to a record, and how well names match by their meaning alone.

    python benchmarks/catalogue.py

The names and values of catalogue.jsonl are model-written and model-labelled. A value means the name beside it, or is a
thing that the list lacks. The thresholds were chosen on the lists marked "tune".
"""

import json
import random
import time
from collections import Counter
from pathlib import Path

from cotejar import Record
from cotejar.checks.catalogue import load_catalogue
from cotejar.checks.decide import Reading, check, decide
from cotejar.checks.draft import make_draft
from cotejar.extraction.setup import prepare_task
from cotejar.text.source import Source

ROWS, RECORDS, FIELDS = 100_000, 2000, "item:str, quantity:int"
COLOURS = ("azul", "rojo", "verde", "negro", "blanco", "gris", "amarillo", "naranja")


def products(chance):
    def word():
        return "".join(chance.choice("bcdfglmnprstv") + chance.choice("aeiou") for _ in range(chance.randint(3, 5)))

    things, brands = [word() for _ in range(5000)], [word() for _ in range(2000)]
    names = (f"{chance.choice(things)} {chance.choice(COLOURS)} {chance.choice(brands)}" for _ in range(ROWS))
    return [{"code": f"P-{at:06}", "name": name, "price": at % 900 / 10} for at, name in enumerate(names)]


def as_typed(row, chance):
    thing, colour, brand = row["name"].split()
    slip = thing[:3] + thing[4] + thing[3] + thing[5:]
    return chance.choice([row["code"], f"{thing}s {brand} {colour}", f"{slip} {colour} {brand}", thing, f"x{slip}z"])


def decided(task, value, text):
    source = Source(text)
    outcome = decide(check(Reading(task, source, [make_draft({"item": value, "quantity": 3}, task.schema, source)])))
    return [*outcome.records, *outcome.rejections][0]


def speed():
    chance = random.Random(1)
    rows = products(chance)
    values = [as_typed(row, chance) for row in chance.sample(rows, RECORDS)]
    began = time.process_time()
    with_catalogue = prepare_task(FIELDS, catalogue={"item": rows})
    decided(with_catalogue, rows[0]["code"], "3")
    print(f"Indexing {ROWS:,} rows: {time.process_time() - began:.1f} s of CPU")
    for name, task in (("without", prepare_task(FIELDS)), ("with", with_catalogue)):
        began = time.process_time()
        saved = sum(isinstance(decided(task, value, f"Mandad 3 {value}."), Record) for value in values)
        print(f"Checks {name} it: {(time.process_time() - began) / RECORDS * 1000:.2f} ms a record, {saved:,} saved")


def meaning():
    counts = Counter()
    for line in Path(__file__).with_suffix(".jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        names, part = list(case["names"]), case["part"]
        catalogue, choices = load_catalogue(names, print), prepare_task(f"item:{'|'.join(names)}, quantity:int")
        meant = [(value, name) for name, values in case["names"].items() for value in values]
        for value, name in [*meant, *((value, None) for value in case["lacking"])]:
            found = (catalogue.row_for(value) or {}).get("name")
            offered = [names[row] for row in catalogue.find(value).candidates]
            verdict = (
                "wrong"
                if found not in (None, name)
                else "right"
                if found
                else "offered"
                if name in offered
                else "refused"
            )
            counts[part, "catalogue", "listed" if name else "lacking", verdict] += 1
            # A model that must choose takes the nearest name.
            chosen = name or (found or [*offered, names[0]][0])
            is_saved = isinstance(decided(choices, chosen, f"3 {value}"), Record)
            counts[part, "choices", "listed" if name else "lacking", "saved" if is_saved else "refused"] += 1
    for key, count in sorted(counts.items()):
        print(*key, count, sep="\t")


if __name__ == "__main__":
    speed()
    meaning()
