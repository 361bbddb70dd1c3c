"""Right, wrongly reported and failed tasks of the code agent, at its first attempt and at its last.

    python benchmarks/code_agent.py DATA

DATA holds `code/SET/cases.jsonl`. The agent gets no check, so a success is any program that ran and printed.
"""

import argparse
import json
import math
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import cotejar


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
    parser.add_argument("--model", default="local")
    parser.add_argument("--ledger", help="lets a run that was stopped go on")
    arguments = parser.parse_args()
    totals = defaultdict(Counter)
    with TemporaryDirectory() as scratch:
        options = {"model": arguments.model, "ledger": arguments.ledger or f"{scratch}/ledger", "output_dir": scratch}
        for path in sorted(arguments.data.glob("code/*/cases.jsonl"), reverse=True):
            for case in map(json.loads, path.read_text("utf-8").strip().split("\n")):
                files = [path.parent / name for name in case["files"]]
                result = cotejar.code(case["instructions"], files=files, max_iterations=arguments.attempts, **options)
                if result.error:
                    raise SystemExit(result.error)
                outcome = "right" if is_right(result.execution_output, case["expected"]) else "wrong"
                outcome, attempts = outcome if result.status == "success" else "failed", len(result.iteration_history)
                totals[path.parent.name, 1][outcome if attempts == 1 else "failed"] += 1
                if arguments.attempts > 1:
                    totals[path.parent.name, arguments.attempts][outcome] += 1
                print(case["id"], outcome, f"after {attempts}, {result.seconds:.0f} s", flush=True)
    for (name, attempts), counts in totals.items():
        print(name, f"at {attempts}:", json.dumps(counts))


if __name__ == "__main__":
    main()
