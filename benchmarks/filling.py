"""`fill` on sheets made from public data, and `learn` on a messy sheet beside a clean one.

    python benchmarks/filling.py DATA messy [SET...]
    python benchmarks/filling.py DATA cells [SET...]
    python benchmarks/filling.py DATA blanks [SET...]

`messy` teaches from 200 rows, clean, then three times with 10 wrong labels, other spellings and 200 unfinished rows.
`cells` fills a sheet of 200 filled rows and the cases, with no fields given. `blanks` counts how blank rows are judged.
"""

import argparse
import csv
import json
import logging
import random
import runpy
from pathlib import Path
from tempfile import TemporaryDirectory

import cotejar
from cotejar.sheet.answers import without_record

LABELS = 200
WRONG, RESPELT = 0.05, 0.15
# Each set's labels, and its cases.
SETS = {
    **{
        name: (f"extraction/{name}/pile.jsonl", f"extraction/{name}/cases.jsonl")
        for name in ("bank_tickets", "banking77", "xsid_de")
    },
    **{
        name: (f"extraction/{name}/pile.jsonl", f"second/extraction/{name}/cases.jsonl")
        for name in ("mtod_es_reminders", "restaurant8k", "snips_book_restaurant")
    },
    "nlupp_hotels": ("second/unseen/nlupp_hotels/train.jsonl", "second/unseen/nlupp_hotels/cases.jsonl"),
    "receipts": ("documents/sroie_receipts/cases.jsonl", "second/documents/sroie_receipts/cases.jsonl"),
}


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def write_sheet(path, fields, rows):
    """Each row is a case and its cells."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["received", "text", *fields])
        for case, cells in rows:
            writer.writerow([case.get("reference_date"), case["text"], *map((cells or {}).get, fields)])
    return path


def spoilt(pile, schema, chance):
    labels, fields = pile[:LABELS], schema["properties"]
    records = [dict(one["expected"] or {}) for one in labels]
    filled = [record for record in records if record]
    for record in chance.sample(filled, round(WRONG * LABELS)):
        name = chance.choice([name for name, value in record.items() if value is not None])
        record[name] = chance.choice([one[name] for one in filled if one[name] not in (None, record[name])])
    for record in filled:
        for name, value in record.items():
            if "enum" in fields[name] and isinstance(value, str) and chance.random() < RESPELT:
                short = value[0] + "".join(letter for letter in value[1:] if letter not in "aeiou")
                plural = value[:-1] if value.endswith("s") else f"{value}s"
                record[name] = chance.choice([value.upper() + " ", value.title(), plural, plural, short, "n/a"])
    rows = [*zip(labels, records, strict=True), *((one, None) for one in pile[LABELS : 2 * LABELS])]
    return chance.sample(rows, len(rows))


def messy(pile, cases, schema, scoring, folder):
    sheets = {
        "clean": [(one, one["expected"]) for one in pile[:LABELS]],
        **{f"messy {seed}": spoilt(pile, schema, random.Random(seed)) for seed in range(3)},
    }
    for name, rows in sheets.items():
        reader = cotejar.learn(write_sheet(folder / "labels.csv", schema["properties"], rows), schema)
        texts = [{key: case[key] for key in ("id", "text", "reference_date") if key in case} for case in cases]
        done = cotejar.extract(texts, schema, reader=reader, model="none", ledger=folder / "ledger")
        saved = [record.data | {"_id": one.id} for one in done.outcomes for record in one.records]
        yield name, scoring["score"](cases, saved, schema) | {"suspects": len(reader.suspects)}


def cells(pile, cases, schema, scoring, folder):
    fields, rows = schema["properties"], [(one, one["expected"]) for one in pile[:LABELS]]
    sheet = write_sheet(folder / "sheet.csv", fields, rows + [(case, None) for case in cases])
    done = cotejar.fill(sheet, ledger=folder / "ledger")
    with done.output.open(encoding="utf-8", newline="") as file:
        written = [*csv.DictReader(file)][len(rows) :]
    counts = dict.fromkeys(("with_value", "right", "wrong"), 0)
    for case, row in zip(cases, written, strict=True):
        for name, field in fields.items():
            label, cell = (case["expected"] or {}).get(name), row[name]
            counts["with_value"] += label is not None
            if cell:
                got = float(cell) if type(label) in (int, float) else cell
                counts["right" if scoring["matches"](got, label, field) else "wrong"] += 1
    yield done.fields[:300], counts | {name: getattr(done, name) for name in ("filled", "review", "no_record")}


def blanks(pile, cases, schema, scoring, folder):
    labelled = [(one, bool(one["expected"])) for one in pile[:LABELS]]
    rows = labelled + [(one, False) for one in pile[LABELS : 2 * LABELS]]
    for name, sheet in (("clean", labelled), ("at the end", rows), ("among", random.Random(0).sample(rows, len(rows)))):
        found = without_record([one["text"] for one, _ in sheet], [is_filled for _, is_filled in sheet])
        wrong = sum(bool(sheet[at][0]["expected"]) for at in found)
        none = sum(not one["expected"] for one, _ in sheet)
        yield name, {"hold_none": none, "found": len(found) - wrong, "wrongly_taken": wrong}


def main():
    measures = {one.__name__: one for one in (messy, cells, blanks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("sets", nargs="*", default=[*SETS])
    given = parser.parse_args()
    logging.getLogger("cotejar").setLevel(logging.ERROR)
    scoring = runpy.run_path(str(given.data / "score.py"))
    for name in given.sets:
        pile, cases = (given.data / path for path in SETS[name])
        schema = json.loads(cases.with_name("schema.json").read_text("utf-8"))
        with TemporaryDirectory() as folder:
            for what, counts in measures[given.measure](lines(pile), lines(cases), schema, scoring, Path(folder)):
                print(name, what, json.dumps(counts), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
