"""Memory and time of `cotejar extract` on a large pile against a scripted model, and of replaying it from the ledger.

python benchmarks/scale.py [--rows 1000000]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from quick_model import FIELDS, quick_model, write_pile


def extract(folder, url, rows):
    command = [
        sys.executable,
        "-m",
        "cotejar",
        "extract",
        "pile.csv",
        "--fields",
        FIELDS,
        "--id-column",
        "id",
        "--json",
    ]
    command += ["--model", "openai:gpt-4o-mini", "--base-url", url, "--ledger", "ledger", "-o", "out.jsonl"]
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE)
    told = json.loads(process.stdout.read())
    _, status, used = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    with (folder / "out.jsonl").open("rb") as written:
        assert (status, told["texts"], sum(1 for _ in written)) == (0, rows, rows - rows // 10), told
    return {
        "calls": told["calls"],
        "seconds": round(seconds, 1),
        "rows a second": round(rows / seconds),
        "CPU ms a row": round(1000 * (used.ru_utime + used.ru_stime) / rows, 3),
        "peak MB": used.ru_maxrss // 1024,
        "ledger MB": (folder / "ledger").stat().st_size >> 20,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    most = parser.parse_args().rows
    with quick_model() as (url, _):
        for rows in (most // 10, most):
            with TemporaryDirectory() as folder:
                write_pile(Path(folder, "pile.csv"), rows)
                for run in ("first", "replayed"):
                    print(rows, run, json.dumps(extract(Path(folder), url, rows)), flush=True)


if __name__ == "__main__":
    main()
