"""Texts a second of the whole command in one process, and on Ray with one worker and with two.

    python benchmarks/cluster.py DATA [--texts 12000] [--turns 3] [--only reader|hosted] [--workers 0 1 2]

`reader` is taught from 400 labels of the restaurant pile, and reads that pile's other texts with no language model.
`hosted` is a scripted model that answers at once, with 64 calls in flight. Each case starts its own cluster on this
machine. It runs on a few texts and then on all, and the difference between the two leaves the start out of its speed.
The figures are medians, of turns that alternate between the cases.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from quick_model import FIELDS, message, quick_model

LABELS, FEW = 400, 20


def cotejar(folder, *arguments):
    command = [sys.executable, "-m", "cotejar", *map(str, arguments), "--ledger", "ledger", "--json"]
    env = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ADDRESS": "local"}
    return json.loads(subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True).stdout)


def seconds_for(texts, count, *options):
    with TemporaryDirectory() as folder:
        lines = (json.dumps({"text": text}) for text in islice(cycle(texts), count))
        Path(folder, "texts.jsonl").write_text("\n".join(lines))
        began = time.perf_counter()
        told = cotejar(folder, "extract", "texts.jsonl", "-o", "out.jsonl", *options)
        assert (told["texts"], told["pending"]) == (count, 0), told
        return time.perf_counter() - began


def reader_case(data, folder):
    pile = (data / "pile.jsonl").read_text(encoding="utf-8").splitlines()
    Path(folder, "labels.jsonl").write_text("\n".join(pile[:LABELS]), encoding="utf-8")
    cotejar(folder, "learn", "labels.jsonl", "--schema", data / "schema.json", "-o", "reader")
    return [json.loads(line)["text"] for line in pile[LABELS:]], ["--reader", f"{folder}/reader", "--model", "none"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--texts", type=int, default=12_000)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--only", choices=["reader", "hosted"])
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, 2], help="0 is no Ray")
    given = parser.parse_args()
    cases, starts, speeds = {}, defaultdict(list), defaultdict(list)
    with quick_model() as (url, _), TemporaryDirectory() as folder:
        if given.only != "hosted":
            cases["reader"] = reader_case(given.data.resolve() / "extraction/restaurant8k", folder)
        if given.only != "reader":
            hosted = ["--fields", FIELDS, "--model", "openai:gpt-4o-mini", "--base-url", url, "--concurrency", 64]
            cases["hosted"] = [*map(message, range(given.texts))], hosted
        for _ in range(given.turns):
            for name, (texts, options) in cases.items():
                for workers in given.workers:
                    engine = ["--engine", "ray", "--workers", workers] if workers else []
                    few, every = (seconds_for(texts, count, *options, *engine) for count in (FEW, given.texts))
                    starts[name, workers].append(few)
                    speeds[name, workers].append(round((given.texts - FEW) / (every - few)))
    for (name, workers), turns in speeds.items():
        where, start = f"Ray with {workers}" if workers else "no Ray", statistics.median(starts[name, workers])
        print(f"{name}, {where}: {statistics.median(turns):.0f} texts a second after {start:.1f} s; turns {turns}")


if __name__ == "__main__":
    main()
