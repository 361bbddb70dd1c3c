"""Read a folder of real files and compare with its expected.json; then time big files and watch their memory.

python benchmarks/files.py DATA_FOLDER [--rows 200000]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from cotejar.inputs.api import read_tables
from cotejar.inputs.table import ReadOptions

MESSAGE = "Por favor, enviad {n} lápices al aula de plástica, no es urgente."
BIG_FILES = {
    "csv": ("id,mensaje\n", '{n},"' + MESSAGE + '"\n'),
    "jsonl": ("", '{{"id": {n}, "text": "' + MESSAGE + '"}}\n'),
    "mbox": (
        "",
        "From a@example.com Mon Jan  1 12:00:00 2024\nContent-Type: text/plain; charset=utf-8\n\n" + MESSAGE + "\n\n",
    ),
}
# In a process of its own, so that the peak is this file's.
MEASURE = """
import resource, sys, time
from cotejar.inputs.api import ReadOptions, read_texts
start = time.process_time()
count = sum(1 for _ in read_texts([sys.argv[1]], ReadOptions(), lambda _: None))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(f"{count:>9,} texts {count / (time.process_time() - start):>9,.0f} a CPU second, peak {peak:.0f} MB")
"""


def faults(path: Path, expected: dict) -> list[str]:
    rows = [row.cells for table in read_tables([path], ReadOptions(), lambda _: None) for row in table.rows]
    found = []
    count = expected.get("rows", expected.get("messages"))
    if len(rows) != count:
        found.append(f"{len(rows)} rows, not {count}")
    if not any(expected["snippet"] in str(part) for row in rows for pair in row.items() for part in pair):
        found.append("the snippet is missing")
    subjects = expected.get("subjects", [expected["subject"]] if "subject" in expected else None)
    if subjects and [row["subject"] for row in rows] != subjects:
        found.append("the subjects differ")
    return found


def measure(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for ending, (header, line) in BIG_FILES.items():
            for count in (rows, 3 * rows):
                count //= 10 if ending == "mbox" else 1
                path = Path(folder, f"big.{ending}")
                with path.open("w", encoding="utf-8") as file:
                    file.write(header)
                    file.writelines(line.format(n=n) for n in range(count))
                print(f"{ending:6}{path.stat().st_size / 1e6:>5.0f} MB", end=" ", flush=True)
                subprocess.run([sys.executable, "-c", MEASURE, path], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the files and expected.json")
    parser.add_argument("--rows", type=int, default=0, help="also time generated files of this many rows")
    arguments = parser.parse_args()
    expectations = json.loads((arguments.folder / "expected.json").read_text(encoding="utf-8"))
    right = 0
    for name, expected in expectations.items():
        found = faults(arguments.folder / name, expected)
        right += not found
        print(f"{name:32}{'; '.join(found) or 'right'}")
    print(f"{right} of {len(expectations)} right")
    if arguments.rows:
        measure(arguments.rows)
    return 0 if right == len(expectations) else 1


if __name__ == "__main__":
    sys.exit(main())
