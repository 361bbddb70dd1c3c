"""How many wrong replies the checks save and how many right ones they refuse, and the CPU that they take.

python benchmarks/meaning.py [DATA_FOLDER] [--only sets|labels|scale] [--half tuning|held-out] [--show]

The sets are those of meaning_sets/, and DATA_FOLDER/meaning/cases.jsonl. The true labels are those of every folder
under DATA_FOLDER that has a schema.json: its even lines are the tuning half. No model is called.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

from cotejar.checks.draft import make_draft
from cotejar.checks.meaning.support import misreadings, omissions
from cotejar.checks.stated import stated
from cotejar.outcome import Objection, describe
from cotejar.schema.loading import load_record_schema
from cotejar.task import Task
from cotejar.text.source import Source

TODAY = date(2026, 3, 4)


def objections(task: Task, text: str, reply: Any, *, meaning: bool = True) -> list[Objection]:
    source = Source(text, TODAY)
    drafts = [make_draft(record, task.schema, source) for record in (reply if task.many else [reply])]
    found = [one for draft in drafts for one in stated(task, draft)]
    if meaning:
        found += (one for own in misreadings(task, drafts) for one in own)
        found += omissions(task, drafts) if task.many else ()
    return found


def lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def score_set(path: Path, show: bool) -> None:
    counts = Counter[str]()
    for case in lines(path):
        task = Task(load_record_schema(case["fields"]), many=case["many"])
        for side in ("right", "wrong"):
            if case[side] is not None:
                found = objections(task, case["text"], case[side])
                is_missed = bool(found) == (side == "right")
                counts.update([side, *[f"{side} missed"] * is_missed])
                if show and is_missed:
                    print(f"  {case['kind']}: {case['text']!r}: {describe(found) if found else case[side]}")
    saved, refused = (f"{counts[f'{side} missed']} of {counts[side]}" for side in ("wrong", "right"))
    print(f"{path.parent.name}/{path.stem}: wrong replies saved {saved}, right ones refused {refused}")


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def score_labels(folder: Path, half: str, show: bool) -> None:
    task = Task(load_record_schema(folder / "schema.json"))
    path = next(path for path in (folder / "pile.jsonl", folder / "cases.jsonl") if path.exists())
    cases = [case for case in lines(path)[half == "held-out" :: 2] if case["expected"]]

    def refused(meaning: bool) -> Iterator[tuple[str, list[Objection]]]:
        every = ((case["text"], objections(task, case["text"], case["expected"], meaning=meaning)) for case in cases)
        return ((text, found) for text, found in every if found)

    absent, every = list(refused(False)), list(refused(True))
    values = sum(1 for case in cases for _ in task.schema.leaves(case["expected"]))
    for text, found in every if show else ():
        print(f"  {text[:200]!r}: {describe(found)}")
    without, with_meaning = (min(seconds(lambda on=on: list(refused(on))) for _ in range(2)) for on in (False, True))
    print(
        f"{folder.name}: of {len(cases)} true records, {len(absent)} not in the text and {len(every) - len(absent)} "
        f"contradicted; {sum(len(found) for _, found in every)} of their {values} values; "
        f"{1000 * with_meaning / len(cases):.2f} ms each, {with_meaning / without:.2f} times grounding's"
    )


def score_scale() -> None:
    task = Task(load_record_schema("item:str, quantity:int"), many=True)
    names = [a + b + c for a in ("ca", "me", "lo", "tu", "ri") for b in "bdfglmnprs" for c in ("as", "os")]
    shapes: dict[str, Callable[[int], tuple[str, int]]] = {
        "repeated": lambda at: ("gomas", 4),
        "varied": lambda at: (names[at % len(names)], at // len(names) + 1),
    }
    for shape, line in shapes.items():
        for size in (500, 5000):
            rows = [line(at) for at in range(size)]
            text = "".join(f"- {quantity} {item}\n" for item, quantity in rows)
            reply = [{"item": item, "quantity": quantity} for item, quantity in rows]
            print(f"{size:,} {shape} lines: {seconds(lambda t=text, r=reply: objections(task, t, r)):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", choices=("sets", "labels", "scale"))
    parser.add_argument("--half", choices=("tuning", "held-out"), default="held-out")
    parser.add_argument("--show", action="store_true", help="print each miss")
    arguments = parser.parse_args()
    data = arguments.data
    if arguments.only in (None, "sets"):
        given = data.glob("meaning/cases.jsonl") if data else ()
        for path in (*given, *sorted(Path(__file__).with_name("meaning_sets").glob("*.jsonl"))):
            score_set(path, arguments.show)
    if arguments.only in (None, "labels") and data:
        for schema in sorted(data.glob("*/*/schema.json")):
            score_labels(schema.parent, arguments.half, arguments.show)
    if arguments.only in (None, "scale"):
        score_scale()


if __name__ == "__main__":
    main()
