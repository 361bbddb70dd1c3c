"""How often grounding refuses a true label or passes another text's, and how long it takes.

python benchmarks/grounding.py DATA_FOLDER [--show]

DATA_FOLDER holds a folder for each set, with its schema.json and cases.jsonl. No model is called.
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from datetime import date
from pathlib import Path

from cotejar.checks.draft import ground
from cotejar.schema.loading import load_schema
from cotejar.text.masking import Masker
from cotejar.text.source import Source

SWAPS = 20
TODAY = date(2026, 1, 1)


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(folder: Path, show: bool) -> tuple[Counter[str], list[float]]:
    schema = load_schema(folder / "schema.json")
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text("utf-8").splitlines()]
    labelled = [case for case in cases if case["expected"]]
    rng, counts, times = random.Random(0), Counter[str](), []
    for case in labelled:
        text, expected = case["text"], case["expected"]
        start = time.process_time()
        source = Source(text, TODAY)
        true = ground(expected, schema, source)
        times.append(time.process_time() - start)
        counts["true"] += len(true.found) + len(true.missing)
        counts["refused"] += len(true.missing)
        if show:
            for leaf in true.missing:
                print(f"refused {leaf.value!r} in {text!r}")
        for other in rng.sample(labelled, min(SWAPS, len(labelled))):
            for leaf in schema.leaves(other["expected"]):
                own = expected[leaf.path[0]]
                if isinstance(leaf.value, bool) or leaf.field.choices or str(own).lower() == str(leaf.value).lower():
                    continue
                counts["swapped"] += 1
                if match := ground({leaf.path[0]: leaf.value}, schema, source).found.get(leaf.path):
                    written = text[match.start : match.end]
                    kind = "verbatim" if written.lower() == str(leaf.value).lower() else "otherwise"
                    kind = "article" if kind == "otherwise" and written.lower() in ("a", "an") else kind
                    counts[kind] += 1
                    if show and kind == "otherwise":
                        print(f"passed {leaf.value!r} as {written!r} in {text!r}")
    return counts, times


def measure_long_text(messages: list[str], size: int) -> None:
    rng = random.Random(0)
    text = " ".join(rng.choices(messages, k=size // 20))[:size]
    words = text.split()
    starts = [rng.randrange(len(words) - 3) for _ in range(size // 200)]
    # Every other value is absent, which costs the most.
    values = [" ".join(words[at : at + 3]) + f" zq{index}" * (index % 2) for index, at in enumerate(starts)]
    source = Source(text, TODAY)
    grounding = seconds(lambda: [source.find_date(TODAY), source.find_number(7), *map(source.find_text, values)])
    masking = seconds(lambda: Masker().mask(text))
    print(f"{size:,} characters, {len(values):,} values: grounding {grounding:.2f} s, masking {masking:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true", help="print each refusal, and each pass counted as 'otherwise'")
    arguments = parser.parse_args()
    folders = sorted(path.parent for path in arguments.data.glob("*/cases.jsonl"))
    if not folders:
        parser.error("no folder in it has a cases.jsonl")
    results = {folder.name: measure(folder, arguments.show) for folder in folders}
    columns = ("true", "refused", "swapped", "verbatim", "article", "otherwise")
    print(f"{'set':24}", *(f"{column:>9}" for column in columns), "median ms")
    for name, (counts, times) in results.items():
        print(f"{name:24}", *(f"{counts[column]:9}" for column in columns), f"{statistics.median(times) * 1000:9.2f}")
    lines = [line for folder in folders for line in (folder / "cases.jsonl").read_text("utf-8").splitlines()]
    messages = [json.loads(line)["text"] for line in lines]
    print(f"masking changed {sum(Masker().mask(text) != text for text in messages)} of {len(messages)} texts")
    for size in (100_000, 1_000_000):
        measure_long_text(messages, size)


if __name__ == "__main__":
    main()
