"""CPU time and peak memory of the whole command with a learnt reader: checks, ledger and output included.

    python benchmarks/reader_speed.py DATA [--texts 5000 100000] [--beside 20]

The reader is taught from 200 labels of the restaurant pile. The texts are that pile's, over and over.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory


def measured(name, count, *arguments):
    began = time.monotonic()
    command = subprocess.Popen([sys.executable, "-m", "cotejar", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(command.pid, 0)
    assert status == 0
    cpu, wall = used.ru_utime + used.ru_stime, time.monotonic() - began
    each = f"{1000 * cpu / count:.1f} ms each"
    print(f"{name} {count}: {cpu:.1f} CPU s, {each}; {wall:.0f} s; peak {used.ru_maxrss / 1024:.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--texts", type=int, nargs="+", default=[5000, 100_000])
    parser.add_argument("--beside", type=int, metavar="N", help="also time the small embedded model, on N texts")
    arguments = parser.parse_args()
    folder = arguments.data / "extraction/restaurant8k"
    pile = (folder / "pile.jsonl").read_text(encoding="utf-8").splitlines()
    with TemporaryDirectory() as scratch:
        labels, reader, texts = (Path(scratch, name) for name in ("labels.jsonl", "reader", "texts.jsonl"))
        common = "--schema", folder / "schema.json", "--ledger", f"{scratch}/ledger"
        labels.write_text("\n".join(pile[:200]), encoding="utf-8")
        measured("learn", 200, "learn", labels, *common, "-o", reader)
        for count in arguments.texts:
            with texts.open("w", encoding="utf-8") as file:
                # A text that comes again is read again: the ledger keeps nothing of a reader's.
                for line in islice(cycle(pile[200:]), count):
                    print(json.dumps({"text": json.loads(line)["text"]}), file=file)
            alone = "--reader", reader, "--model", "none"
            measured("extract", count, "extract", texts, *common, *alone, "-o", f"{scratch}/{count}.csv")
        if not arguments.beside:
            return
        small = "--model", "local:small", "--examples", folder / "examples.jsonl"
        # The first run reads the prompt's opening, which is kept.
        for name, start, count in (("opening", 199, 1), ("local:small", 200, arguments.beside)):
            lines = (json.dumps({"text": json.loads(line)["text"]}) for line in pile[start : start + count])
            texts.write_text("\n".join(lines), encoding="utf-8")
            measured(name, count, "extract", texts, *common, *small, "-o", f"{scratch}/{start}-small.csv")


if __name__ == "__main__":
    main()
