"""Texts a second of the whole command with a learnt reader: its start, the checks and the output included.

    python benchmarks/reader_speed.py DATA [--before SRC] [--labels 400] [--texts 5000] [--turns 3] [--only TASK...]

SRC is the `src` folder of an earlier release, which teaches its own reader and runs by turns with this one. The reader
is taught from the first labels of a task's pile, and reads the pile's other texts over and over. A text that comes
again is read again, since the ledger keeps nothing of a reader's. Right and wrong records are counted on one round.
"""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory


def measured(folder, env, *arguments):
    """Its seconds, its CPU seconds and its peak in MB."""
    began, command = time.monotonic(), [sys.executable, "-m", "cotejar", *map(str, arguments), "--ledger", "ledger"]
    process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def write_lines(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")


def compare(task, scratch, releases, scorer, given):
    pile, schema = scorer["read_lines"](task / "pile.jsonl"), task / "schema.json"
    labels, rest = pile[: given.labels], [case | {"id": str(at)} for at, case in enumerate(pile[given.labels :])]
    write_lines(scratch / "labels.jsonl", labels)
    texts = enumerate(islice(cycle(rest), given.texts))
    write_lines(scratch / "texts.jsonl", ({"id": str(at), "text": case["text"]} for at, case in texts))
    options = ["--schema", schema, "--model", "none", "--id-column", "id"]
    options += ["--reference-date", day] if (day := rest[0].get("reference_date")) else []
    learning, turns = {}, defaultdict(list)
    for name, env in releases.items():
        learning[name], *_ = measured(scratch, env, "learn", "labels.jsonl", "--schema", schema, "-o", name)
    for name, env in [*releases.items()] * given.turns:
        turns[name].append(
            measured(scratch, env, "extract", "texts.jsonl", *options, "--reader", name, "-o", f"{name}.jsonl")
        )
    for name, taken in turns.items():
        seconds, cpu, peak = map(statistics.median, zip(*taken, strict=True))
        saved = [one for one in scorer["read_lines"](scratch / f"{name}.jsonl") if int(one["_id"]) < len(rest)]
        score = scorer["score"](rest[: given.texts], saved, json.loads(schema.read_text(encoding="utf-8")))
        speed = f"{given.texts / seconds:.0f} texts a second, {1000 * cpu / given.texts:.1f} CPU ms each, {peak:.0f} MB"
        print(task.name, name, speed, f"learnt in {learning[name]:.1f} s", json.dumps(score), sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--before", metavar="SRC")
    parser.add_argument("--labels", type=int, default=400)
    parser.add_argument("--texts", type=int, default=5000)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="TASK")
    given = parser.parse_args()
    releases = {"this": os.environ} | ({"before": os.environ | {"PYTHONPATH": given.before}} if given.before else {})
    scorer = runpy.run_path(str(given.data / "score.py"))
    for pile in sorted(given.data.resolve().glob("extraction/*/pile.jsonl")):
        if pile.parent.name in (given.only or [pile.parent.name]) and len(scorer["read_lines"](pile)) > given.labels:
            with TemporaryDirectory() as scratch:
                compare(pile.parent, Path(scratch), releases, scorer, given)


if __name__ == "__main__":
    main()
