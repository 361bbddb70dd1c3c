"""Invented values and speed of `close_json` beside json-repair, partial-json-parser and jiter.

    python benchmarks/partial_json.py DATA

DATA holds `json/valid` and `json/documents`. The peers come from the `benchmarks` dependency group.
"""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path

import jiter
import json_repair
import partial_json_parser
from tqdm import tqdm

import cotejar

CLOSERS = {
    "cotejar": lambda text: cotejar.close_json(text).value,
    "json-repair": json_repair.loads,
    "partial-json-parser": partial_json_parser.loads,
    "jiter": lambda text: jiter.from_json(text.encode(), partial_mode=True),
}
CUTS_PER_DOCUMENT = 200
SHORT_DOCUMENT, CUTS_IN_LONG_DOCUMENT = 20_000, 2_000
SIZES = {"1 KB": 10**3, "1 MB": 10**6, "10 MB": 10**7}


def invents(part, whole):
    """Whether `part` has a scalar or a key that `whole` lacks in that place. Empty containers are let pass."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return any(key not in whole or invents(value, whole[key]) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) > len(whole) or any(map(invents, part, whole))
    return repr(part) != repr(whole)


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def check_verdicts(paths):
    counts = Counter()
    for path in tqdm(paths, "verdicts", disable=None):
        text = path.read_text(encoding="utf-8")
        # Under a repeated key, a value that was whole is later replaced.
        members = json.loads(text, object_pairs_hook=list)
        repeats_a_key = members != json.loads(text, object_pairs_hook=lambda pairs: list(dict(pairs).items()))
        whole = json.loads(text)
        ends = range(1, len(text) + 1)
        for end in ends if len(text) <= SHORT_DOCUMENT else random.Random(0).sample(ends, CUTS_IN_LONG_DOCUMENT):
            cut = text[:end]
            is_whole = is_json(cut)
            counts["cuts"] += 1
            counts["wrong verdicts"] += cotejar.check_json(cut).status != ("complete" if is_whole else "truncated")
            closed = cotejar.close_json(cut)
            counts["invented"] += bool(
                closed.text and not is_whole and not repeats_a_key and invents(closed.value, whole)
            )
    print(f"{len(paths)} files:", dict(counts))


def compare_inventions(paths):
    rng = random.Random(0)
    texts = [path.read_text(encoding="utf-8").strip() for path in paths]
    cuts = [(text, rng.randrange(2, len(text))) for text in texts for _ in range(CUTS_PER_DOCUMENT)]
    wholes = {text: json.loads(text) for text in texts}
    for name, close in CLOSERS.items():
        counts = Counter(cuts=len(cuts), invented=0, failed=0)
        for text, end in tqdm(cuts, name, disable=None):
            try:
                counts["invented"] += invents(close(text[:end]), wholes[text])
            except Exception:  # each peer has errors of its own
                counts["failed"] += 1
        print(name, dict(counts))


def best_seconds(work, text):
    times = []
    while len(times) < 1000 and sum(times) < 2:
        started = time.perf_counter()
        work(text)
        times.append(time.perf_counter() - started)
    return min(times)


def read_as_stream(text):
    reader = cotejar.JsonReader()
    for start in range(0, len(text), 16):
        reader.feed(text[start : start + 16])


def compare_speed():
    row = {"item": "lápices de colores", "quantity": 125, "price": 12.5, "urgent": False, "rooms": ["A1", "B2"]}
    document = json.dumps([{"id": number, **row} for number in range(100_000)], ensure_ascii=False)
    for label, size in SIZES.items():
        workers = CLOSERS | {"cotejar, as a stream": read_as_stream}
        print(label, {name: f"{best_seconds(work, document[:size]) * 1000:.3f} ms" for name, work in workers.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data / "json"
    documents = sorted(data.glob("documents/*.json"))
    compare_speed()
    compare_inventions(documents)
    check_verdicts([*sorted(data.glob("valid/*.json")), *documents])


if __name__ == "__main__":
    main()
