"""CPU seconds a text of the embedded model, by turns with another checkout, and whether their records are the same.

    COTEJAR_THREADS=1 python benchmarks/embedded_speed.py DATA OTHER_CHECKOUT [--count 16] [--labels 200]

The time leaves out loading the model and reading the prompt's opening, which a run does once. With --labels
the model stands behind a learnt reader, which each checkout teaches from the first labels of a set's pile, or else
from its other cases. The time then includes loading.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import cotejar

# As in extraction.py.
FIRST_CASE = 100


def read(folder, texts, labels, model):
    """Runs in the checkout that is measured. It gives the records at the default threshold, and their CPU seconds."""
    options, seconds = {"examples": f"{folder}/examples.jsonl", "model": model}, []
    reader = cotejar.learn(labels, f"{folder}/schema.json") if labels else None
    for some in (["Hi"], texts) if reader else (["Hi"], ["Hi"], ["Hi", *texts]):
        options["reader"] = reader if seconds else None
        with TemporaryDirectory() as scratch:
            began = time.process_time()
            done = cotejar.extract(some, f"{folder}/schema.json", ledger=f"{scratch}/ledger", **options)
            seconds.append(time.process_time() - began)
    assert not done.pending, done.summary.pending_cause
    records = [one.records[0].data if one.records else None for one in done.outcomes[-len(texts) :]]
    return records, seconds[-1] - (0 if reader else seconds[1])


def read_in(checkout, *job):
    code = f"import json, runpy, sys; print(json.dumps(runpy.run_path({__file__!r})['read'](*json.load(sys.stdin))))"
    settings = {"input": json.dumps(job), "text": True, "env": os.environ | {"PYTHONPATH": str(checkout / "src")}}
    return json.loads(subprocess.check_output([sys.executable, "-c", code], **settings))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--count", type=int, default=16, help="cases from each set")
    parser.add_argument("--labels", type=int, default=0, help="to teach a reader from")
    parser.add_argument("--model", default="local")
    arguments = parser.parse_args()
    scorer, totals = runpy.run_path(str(arguments.data / "score.py")), defaultdict(Counter)
    for folder in sorted(path.parent for path in arguments.data.glob("extraction/*/examples.jsonl")):
        cases = scorer["read_lines"](folder / "cases.jsonl")[FIRST_CASE : FIRST_CASE + arguments.count]
        pile = scorer["read_lines"](next(folder.glob("pile.jsonl"), folder / "cases.jsonl"))
        labels = [label for label in pile if label not in cases][: arguments.labels]
        schema, ours = json.loads((folder / "schema.json").read_text(encoding="utf-8")), None
        for name, checkout in {"this": Path(__file__).parents[1], "other": arguments.other}.items():
            records, seconds = read_in(checkout, str(folder), [case["text"] for case in cases], labels, arguments.model)
            saved = [record | {"_id": case["id"]} for case, record in zip(cases, records, strict=True) if record]
            ours = ours or records
            same = sum(one == other for one, other in zip(ours, records, strict=True))
            result = scorer["score"](cases, saved, schema) | {"same": same, "seconds": round(seconds, 1)}
            totals[name].update(result)
            print(folder.name, name, json.dumps(result), flush=True)
    for name, total in totals.items():
        print("all", name, json.dumps(total), f"{total['seconds'] / total['texts']:.1f} CPU s a text")


if __name__ == "__main__":
    main()
