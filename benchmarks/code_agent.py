"""Right and wrong answers of the code agent, verified or not, and the tasks that it failed.

    python benchmarks/code_agent.py DATA

DATA holds `code/SET/cases.jsonl`. The agent gets no check, so only agreement verifies. The sets take turns.
"""

import argparse
import json
import math
import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from cotejar import acode
from cotejar.run import run_resident


def is_right(printed, expected):
    """All that was printed must be the answer."""
    try:
        return same(json.loads(printed), expected)
    except ValueError:
        return False


def same(value, expected):
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(same, value, expected))
    if type(expected) in (int, float):
        return type(value) in (int, float) and math.isclose(value, expected, rel_tol=1e-6, abs_tol=1e-6)
    return type(value) is type(expected) and value == expected


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--attempts", type=int, default=5)
    parser.add_argument("--agree", type=int)
    parser.add_argument("--count", type=int, help="the first so many tasks of each set")
    parser.add_argument("--skip", type=int, default=0, help="without so many of those")
    parser.add_argument("--set", default="*", help="only the set of this name")
    parser.add_argument("--model", default="local")
    parser.add_argument("--ledger", help="lets a run that was stopped go on")
    arguments = parser.parse_args()
    totals = defaultdict(Counter)
    cases = [
        (number, path.parent, json.loads(line))
        for path in arguments.data.glob(f"code/{arguments.set}/cases.jsonl")
        for number, line in enumerate(path.read_text("utf-8").strip().split("\n")[arguments.skip : arguments.count])
    ]
    with TemporaryDirectory() as scratch:
        options = {"model": arguments.model, "ledger": arguments.ledger or f"{scratch}/ledger", "output_dir": scratch}
        options |= {"max_iterations": arguments.attempts, "agree": arguments.agree}
        for _, folder, case in sorted(cases, key=lambda entry: entry[:2]):
            started = time.process_time()
            files = [folder / name for name in case["files"]]
            result = run_resident(acode(case["instructions"], files=files, **options))
            if result.error:
                raise SystemExit(result.error)
            outcome = "right" if is_right(result.execution_output, case["expected"]) else "wrong"
            outcome = f"{outcome}, {'not ' * (not result.verified)}verified" if result.status == "success" else "failed"
            totals[folder.name][outcome] += 1
            seconds = time.process_time() - started
            print(case["id"], outcome, f"after {len(result.iteration_history)}, {seconds:.0f} CPU s", flush=True)
    for name, counts in totals.items():
        print(name, json.dumps(counts))


if __name__ == "__main__":
    main()
