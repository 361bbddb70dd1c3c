"""How many right numbers, amounts, dates and times pass the checks, and how many parts of one do.

python benchmarks/values.py DATA_FOLDER [--half tuning|held-out] [--language given|found] [--show]

The cases are DATA_FOLDER/values/cases.jsonl, split by a hash of the text. A case passes if one of its right readings
does. No model is called.
"""

import argparse
import hashlib
import json
import time
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

from cotejar import Text
from cotejar.checks.draft import make_draft, stated
from cotejar.checks.meaning.support import misreadings
from cotejar.schema.loading import load_record_schema
from cotejar.task import Task
from cotejar.text.message import Notation
from cotejar.text.notation import with_notation
from cotejar.text.source import Source

FIELDS = {"date": {"type": "string", "format": "date"}, "time": {"type": "string", "format": "time"}}


def passes(task: Task, source: Source, value: Any) -> bool:
    draft = make_draft({"value": value}, task.schema, source)
    return not any(stated(task, draft)) and not any(misreadings(task, [draft]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--language", choices=["given", "found"], default="found", help="found: in a pile of its own")
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    every = [json.loads(line) for line in (options.data / "values/cases.jsonl").read_text("utf-8").splitlines()]
    half = [one for one in every if hashlib.sha256(one["text"].encode()).digest()[0] % 2 == (options.half != "tuning")]
    tasks = {
        kind: Task(
            load_record_schema({"type": "object", "properties": {"value": FIELDS.get(kind, {"type": "number"})}})
        )
        for kind in {case["kind"] for case in half}
    }
    counts, started = Counter[str](), time.process_time()
    for language in dict.fromkeys(case["language"] for case in half):
        cases = [case for case in half if case["language"] == language]
        texts = [
            Text("", one["text"], one["reference_date"] and date.fromisoformat(one["reference_date"])) for one in cases
        ]
        given = Notation(language=language) if options.language == "given" else Notation()
        right = 0
        for case, text in zip(cases, with_notation(texts, given), strict=True):
            task, source = tasks[case["kind"]], Source.of(text)
            is_right = any(passes(task, source, value) for value in case["right"])
            is_part_saved = case["wrong"] is not None and passes(task, source, case["wrong"])
            right += is_right
            counts.update(parts=case["wrong"] is not None, saved=is_part_saved)
            if options.show and (is_part_saved or not is_right):
                print(f"  {'part saved' if is_part_saved else 'refused'}: {case['text'][:120]!r} {case['right']}")
        print(f"{language}: {right} of {len(cases)} right values pass ({right / len(cases):.0%})")
    print(f"Parts saved: {counts['saved']} of {counts['parts']}. CPU: {time.process_time() - started:.2f} s")


if __name__ == "__main__":
    main()
