"""Seeded storms of faults on `cotejar extract`. It needs root, to mount the disks that it fills.

python -m benchmarks.faults [--storms 200] [--first SEED]
"""

import argparse
import json
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.faults.storm import Storm, small_disk


def storm(seed):
    with TemporaryDirectory() as folder, small_disk(Path(folder)) as disk:
        try:
            return Storm(seed, disk).blow() + Counter(passed=1)
        except Exception:
            print(f"Seed {seed} failed:\n{traceback.format_exc(limit=-2)}", flush=True)
            return Counter(failed=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--storms", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    arguments, totals = parser.parse_args(), Counter()
    with ProcessPoolExecutor(4) as pool:
        for done, seen in enumerate(pool.map(storm, range(arguments.first, arguments.first + arguments.storms)), 1):
            totals += seen
            if done % 20 == 0 or done == arguments.storms:
                print(done, json.dumps(totals), flush=True)
    raise SystemExit(bool(totals["failed"]))


if __name__ == "__main__":
    main()
