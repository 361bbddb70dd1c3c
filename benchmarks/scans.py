"""Read the receipts' scans by OCR: do the labelled date and total ground in the text, and are misreadings doubted?

python benchmarks/scans.py RECEIPTS_FOLDER
"""

import argparse
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path

from cotejar import Text
from cotejar.inputs.api import read_texts
from cotejar.inputs.table import ReadOptions
from cotejar.text.source import Source

TARGET = 0.85
AMOUNT = re.compile(r"\d(?:[\d.,:/-]*\d)?")


def score(text: Text, case: dict) -> Counter:
    source, expected = Source(text.text), case["expected"]
    places = {"date": source.every_text(expected["date"]), "total": source.every_number(expected["total"])}
    found = {name: next(iter(matches), None) for name, matches in places.items()}
    counts = Counter(scans=1, both=all(found.values()))
    for name, match in found.items():
        counts[name] += bool(match)
        counts["labelled values doubted"] += bool(match and text.doubts_within(match.start, match.end))
    # People typed each receipt out; a figure that is nowhere in their text counts as misread.
    typed = set(AMOUNT.findall(case["text"]))
    for figure in AMOUNT.finditer(text.text):
        kind = "right figures" if figure[0] in typed else "misread figures"
        counts[kind] += 1
        counts[f"{kind} doubted"] += bool(text.doubts_within(*figure.span()))
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds cases.jsonl and scans/ID.jpg")
    folder = parser.parse_args().folder
    cases = {case["id"]: case for case in map(json.loads, (folder / "cases.jsonl").read_text("utf-8").splitlines())}
    total, unseen, start = Counter(), Counter(), time.process_time()
    for number, path in enumerate(sorted((folder / "scans").iterdir())):
        [text] = read_texts([path], ReadOptions(), print)
        counts = score(text, cases[path.stem])
        total.update(counts)
        unseen.update(counts if number % 2 else {})  # the thresholds were chosen on the first, third, fifth...
        print(f"{path.name}: date {bool(counts['date'])}, total {bool(counts['total'])}")
    print(f"{'':26}{'all':>5}{'unseen':>8}")
    for name, count in sorted(total.items()):
        print(f"{name:26}{count:5}{unseen[name]:8}")
    print(f"{(time.process_time() - start) / total['scans']:.1f} CPU seconds a page, loading the models included")
    return 0 if total["both"] >= TARGET * total["scans"] else 1


if __name__ == "__main__":
    sys.exit(main())
