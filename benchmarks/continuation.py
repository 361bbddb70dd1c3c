"""Whether the embedded model, capped at a few tokens a call, writes its uncapped record, and what continuing saves.

    python benchmarks/continuation.py DATA

DATA holds `extraction/SET/{schema.json,cases.jsonl}`.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

import cotejar

CUT_AT = 0.8


def measure(prompt, schema, cap, options):
    whole = cotejar.chat_json(prompt, schema=schema, max_output_tokens=400, **options)
    capped = cotejar.chat_json(prompt, schema=schema, max_output_tokens=cap, **options)
    cut = whole.text[: int(len(whole.text) * CUT_AT)]
    continued = cotejar.continue_json(cut, strategy="continue", schema=schema, prompt=prompt, **options)
    return {
        "records": 1,
        "capped: finished": capped.error is None,
        "capped: same value": capped.error is None and capped.value == whole.value,
        "capped: calls": capped.usage.calls,
        "cut: same value": continued.error is None and continued.value == whole.value,
        "regenerating: input tokens": whole.usage.input_tokens,
        "regenerating: output tokens": whole.usage.output_tokens,
        "continuing: input tokens": continued.usage.input_tokens,
        "continuing: output tokens": continued.usage.output_tokens,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=10, help="texts from each set")
    parser.add_argument("--cap", type=int, default=5, help="tokens a call")
    parser.add_argument("--model", default="local")
    arguments = parser.parse_args()
    totals = Counter()
    with TemporaryDirectory() as scratch:
        options = {"model": arguments.model, "ledger": f"{scratch}/ledger.sqlite"}
        for path in sorted(arguments.data.glob("extraction/*/cases.jsonl")):
            schema = json.loads(path.with_name("schema.json").read_text(encoding="utf-8"))
            lines = path.read_text(encoding="utf-8").split("\n")[: arguments.count]
            for line in tqdm(lines, path.parent.name, disable=None):
                totals.update(
                    measure(f"Extract the record: {json.loads(line)['text']}", schema, arguments.cap, options)
                )
    print(json.dumps(totals, indent=1))


if __name__ == "__main__":
    main()
