"""How many wrong replies the checks save and how many right ones they refuse, and the CPU that they take.

python benchmarks/meaning.py [DATA] [--only sets|labels|drafts|scale] [--half tuning|held-out] [--model MODEL] [--show]

sets    The model-written cases of meaning_sets/ and DATA/meaning/cases.jsonl.
labels  The true labels of every set of texts or documents under DATA. The even lines are the tuning half.
drafts  Real mistakes: the drafts of a reader that is taught from a set's first labels, or those of MODEL.
scale   Long lists.

It ends with each cue that refused a right record, beside the wrong ones that it caught.
"""

import argparse
import json
import runpy
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

import cotejar
from cotejar import Objection, Reason, Rejection, Text
from cotejar.checks.draft import make_draft, stated
from cotejar.checks.meaning.entries import Scene
from cotejar.checks.meaning.support import misreadings, omissions
from cotejar.outcome import describe
from cotejar.schema.loading import load_record_schema
from cotejar.task import Task
from cotejar.text.source import Source

TODAY = "2026-03-04"
LABELS = 100
OF_MEANING = {Reason.CONTRADICTED, Reason.INCOMPLETE}
# The documents' labels come with no schema.
INVOICE = {
    "supplier": {"type": "string"},
    "tax_id": {"type": "string"},
    "number": {"type": "string"},
    "date": {"type": "string", "format": "date"},
    **{name: {"type": "number"} for name in ("net", "tax", "total", "payable")},
    "lines": {
        "type": "array",
        "items": {"type": "object", "properties": {"item": {"type": "string"}, "amount": {"type": "number"}}},
    },
}

# For each cue, the right records that it refused and the wrong ones that it caught.
by_cue: defaultdict[str, Counter[str]] = defaultdict(Counter)


def text_of(case: dict[str, Any]) -> Text:
    return Text("", case["text"], date.fromisoformat(case.get("reference_date", TODAY)))


def objections(task: Task, case: dict[str, Any], reply: Any, side: str = "") -> list[Objection]:
    source = Source.of(text_of(case))
    drafts = [make_draft(record, task.schema, source) for record in (reply if task.many else [reply])]
    found = [one for draft in drafts for one in stated(task, draft)]
    found += (one for own in misreadings(task, drafts) for one in own)
    found += omissions(task, drafts) if task.many else ()
    for cue in {cue_of(one, source) for one in found if Rejection.of([one]).reason in OF_MEANING}:
        by_cue[cue][side] += 1
    return found


def cue_of(objection: Objection, source: Source) -> str:
    """Its code, with the words that took the value back if any did."""
    spans = objection.spans if objection.code in ("denied", "replaced") else ()
    places = (map(source.folded.position, span) for span in spans)
    cues = (one.cue for place in places for one in source.side(Scene).withdrawals.over(*place))
    return f"{objection.code} {source.folded.plain[slice(*next(cues, (0, 0)))]}".strip()


def lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def score_set(path: Path, show: bool) -> None:
    by_language = defaultdict[str, Counter[str]](Counter)
    for case in lines(path):
        task = Task(load_record_schema(case["fields"]), many=case["many"])
        for side in ("right", "wrong"):
            if case[side] is not None:
                found = objections(task, case, case[side], side)
                is_missed = bool(found) == (side == "right")
                by_language[case.get("language", "")].update([side, *[f"{side} missed"] * is_missed])
                if show and is_missed:
                    print(f"  {case['kind']}: {case['text']!r}: {describe(found) if found else case[side]}")
    for language, counts in by_language.items():
        saved, refused = (f"{counts[f'{side} missed']} of {counts[side]}" for side in ("wrong", "right"))
        print(f"{path.parent.name}/{path.stem} {language}: wrong replies saved {saved}, right ones refused {refused}")


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def labelled(folder: Path, half: str) -> Iterator[tuple[Task, dict[str, Any]]]:
    has_schema = (folder / "schema.json").exists()
    task = Task(load_record_schema(folder / "schema.json" if has_schema else {"type": "object", "properties": INVOICE}))
    for case in [case for path in sorted(folder.glob("*.jsonl")) for case in lines(path)][half == "held-out" :: 2]:
        if "file" in case:
            case["text"] = next(iter(cotejar.read_texts(folder / case["file"]))).text
        if case["expected"]:
            yield task, case


def score_labels(folder: Path, name: Path, half: str, show: bool) -> None:
    counts, spent = Counter[str](), 0.0
    for task, case in labelled(folder, half):
        start = time.process_time()
        found = objections(task, case, case["expected"], "right")
        spent += time.process_time() - start
        counts[verdict_of(found)] += 1
        if show and found:
            print(f"  {verdict_of(found)}: {case['text'][:200]!r}: {describe(found)}")
    print(
        f"{name}: of {counts.total()} true records, {counts['absent']} have a value that is not in the text and "
        f"{counts['meaning']} more are refused for their meaning; {1000 * spent / counts.total():.2f} ms each"
    )


def verdict_of(found: list[Objection]) -> str:
    return (
        "passed"
        if not found
        else "meaning"
        if all(Rejection.of([one]).reason in OF_MEANING for one in found)
        else "absent"
    )


def score_drafts(folder: Path, model: str | None, count: int, score: Callable[..., dict[str, int]]) -> None:
    """With no threshold and no repair, so that every first draft meets the checks."""
    schema = json.loads((folder / "schema.json").read_text("utf-8"))
    cases = lines(folder / "cases.jsonl")
    labels = next(map(lines, [*folder.glob("pile.jsonl"), *folder.glob("train.jsonl")]), None)
    labels, cases = (labels[:LABELS], cases[:count]) if labels else (cases[:LABELS], cases[LABELS:][:count])
    reader = None if model else cotejar.learn(labels, schema, reference_date=labels[0].get("reference_date", TODAY))
    options = {"reader": reader, "model": model or "none", "min_confidence": 0, "repairs": 0}
    done = cotejar.extract(list(map(text_of, cases)), schema, **options)
    task, counts = Task(load_record_schema(schema)), Counter[tuple[str, str]]()
    for case, outcome in zip(cases, done.outcomes, strict=True):
        if draft := outcome.records[0].data if outcome.records else outcome.rejections[0].draft:
            side = "right" if score([case], [draft | {"_id": case["id"]}], schema)["right"] else "wrong"
            counts[side, verdict_of(objections(task, case, draft, side))] += 1
    for side in ("wrong", "right"):
        absent, meaning, passed = (counts[side, verdict] for verdict in ("absent", "meaning", "passed"))
        refused = f"{absent} as not in the text and {meaning} for their meaning"
        print(f"{folder.name}: of {absent + meaning + passed} {side} drafts, the checks refuse {refused}", flush=True)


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
            text = {"text": "".join(f"- {quantity} {item}\n" for item, quantity in rows)}
            reply = [{"item": item, "quantity": quantity} for item, quantity in rows]
            print(f"{size:,} {shape} lines: {seconds(lambda t=text, r=reply: objections(task, t, r)):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=("sets", "labels", "drafts", "scale"), default=["sets", "labels"])
    parser.add_argument("--half", choices=("tuning", "held-out"), default="held-out")
    parser.add_argument("--model", help="whose drafts to check, such as local; by default a learnt reader's")
    parser.add_argument("--count", type=int, default=200, help="the most texts of a set to draft")
    parser.add_argument("--show", action="store_true", help="print each miss")
    arguments = parser.parse_args()
    data, only = arguments.data, arguments.only
    folders = sorted(path.parent for path in data.rglob("cases.jsonl")) if data else []
    folders = [folder for folder in folders if folder.parent.name in ("extraction", "documents", "unseen")]
    if "sets" in only:
        given = data.glob("meaning/cases.jsonl") if data else ()
        for path in (*given, *sorted(Path(__file__).with_name("meaning_sets").glob("*.jsonl"))):
            score_set(path, arguments.show)
    for folder in folders if "labels" in only else ():
        score_labels(folder, folder.relative_to(data), arguments.half, arguments.show)
    # A set's second sample would only repeat the first.
    for folder in {folder.name: folder for folder in reversed(folders)}.values() if "drafts" in only else ():
        if (folder / "schema.json").exists():
            score_drafts(folder, arguments.model, arguments.count, runpy.run_path(str(data / "score.py"))["score"])
    if "scale" in only:
        score_scale()
    for cue, counts in sorted(by_cue.items(), key=lambda pair: pair[1]["wrong"] - pair[1]["right"]):
        if counts["right"]:
            print(f"{cue}: refused {counts['right']} right, caught {counts['wrong']} wrong")


if __name__ == "__main__":
    main()
