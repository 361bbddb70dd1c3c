"""What one text costs in CPU: warm in Python beside instructor, under a task of many labels, and by the command.

    python benchmarks/one_text.py [--peers PYTHON] [--before SRC] [--reader FILE --schema FILE --text TEXT]

PYTHON is of an environment with instructor, and SRC is the `src` folder of an earlier release. Each case runs in a
new process, by turns with the others, against a scripted model. The figure is the median of three turns.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from cpu import MODEL, QUIET, Order
from quick_model import FIELDS, message, quick_model

TURNS, LABELS, WORDS_A_LABEL = 3, 2000, 300
ORDERS = [message(number) for number in range(400) if number % 10 != 9]


def caller(case, url, folder, reader, schema):
    """A function of one text."""
    if case == "instructor":
        import instructor
        import openai

        client = instructor.from_openai(openai.OpenAI(base_url=url), mode=instructor.Mode.JSON_SCHEMA)
        return lambda text: client.create(
            model=MODEL, messages=[{"role": "user", "content": text}], response_model=Order
        )
    import cotejar

    options = {"model": f"openai:{MODEL}", "base_url": url, "ledger": f"{folder}/ledger", "fresh": True}
    schema = schema if "reader" in case else Order
    options |= {"model": "none", "base_url": None, "reader": cotejar.Reader.load(reader)} if "reader" in case else {}
    options |= {"ledger": False} if "no ledger" in case else {}
    options |= {"task": "orders" if "labels" in case else "other"} if "task" in case else {}
    if case.startswith("extract"):
        return lambda text: cotejar.extract(text, schema, **options)
    read = cotejar.Extractor(schema, **options)
    return (lambda text: [*read.stream([text])]) if "reader" in case else read


def warm(case, url, folder, reader, schema, text):
    call = caller(case, url, folder, reader, schema)
    texts = [f"{text} {number}" for number in range(len(ORDERS))] if "reader" in case else ORDERS
    for one in texts[-2:]:
        call(one)
    began, count = time.process_time(), 0
    while count < 200 and time.process_time() - began < 0.5:
        call(texts[count])
        count += 1
    print(1000 * (time.process_time() - began) / count)


def add_labels(folder, env):
    chance = random.Random(1)
    words = ["".join(chance.choices("aeioulmnprst", k=6)) for _ in range(5000)]
    with (folder / "labels.jsonl").open("w") as file:
        for number in range(LABELS):
            text = f"{number % 20 + 1} gomas. " + " ".join(chance.choices(words, k=WORDS_A_LABEL))
            record = {"item": "gomas", "quantity": number % 20 + 1, "urgent": False}
            print(json.dumps({"text": text, "expected": record}), file=file)
    command = ["labels", "add", "labels.jsonl", "--task", "orders", "--fields", FIELDS, "--ledger", "ledger"]
    by_command(command, folder, env)


def by_command(arguments, folder, env):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "cotejar", *arguments], cwd=folder, env=env, **quiet)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return 1000 * (used.ru_utime + used.ru_stime)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--peers", "--before", "--reader", "--schema", "--text", "--only"):
        parser.add_argument(flag, default="")
    given, taken = parser.parse_args(), defaultdict(list)
    releases = {"": os.environ | QUIET}
    releases |= {", before": releases[""] | {"PYTHONPATH": given.before}} if given.before else {}
    cases = ["Extractor", "Extractor, no ledger", "extract", "command"]
    cases += [f"{how}, task with {what}" for how in ("extract", "command") for what in ("none", "labels")]
    cases += ["Extractor, reader", "extract, reader", "command, reader"] * bool(given.reader)
    cases += ["instructor"] * bool(given.peers)
    with quick_model() as (url, _), TemporaryDirectory() as top:

        def measure(case, release):
            env, folder = releases[release], Path(top, release + "labels" * ("task" in case) + "-")
            if not folder.exists():
                folder.mkdir()
                if "task" in case:
                    add_labels(folder, env)
            if not case.startswith("command"):
                python = given.peers if case == "instructor" else sys.executable
                command = [python, __file__, "warm", case, url, folder, given.reader, given.schema, given.text]
                return float(subprocess.check_output(command, env=env, stderr=subprocess.DEVNULL).split()[-1])
            (folder / "text.txt").write_text(given.text if "reader" in case else ORDERS[0])
            model = ["--fields", FIELDS, "--model", f"openai:{MODEL}", "--base-url", url, "--fresh"]
            model += ["--task", "orders" if "labels" in case else "other"] * ("task" in case)
            read = ["--schema", given.schema, "--model", "none", "--reader", given.reader, "-o", "read.json"]
            return by_command(
                ["extract", "text.txt", "--ledger", "ledger", *(read if "reader" in case else model)], folder, env
            )

        for case in [case for case in cases if any(word in case for word in given.only.split("|"))] * TURNS:
            for release in releases if case.startswith(("extract", "command")) else [""]:
                taken[case + release].append(round(measure(case, release), 2))
    for case, turns in taken.items():
        print(f"{case}: {statistics.median(turns)} ms; turns {turns}")


if __name__ == "__main__":
    warm(*sys.argv[2:]) if sys.argv[1:2] == ["warm"] else main()
