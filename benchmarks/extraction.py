"""Right and wrong records, and speed, of Cotejar, instructor and plain prompt-and-repair on the embedded model.

    python benchmarks/extraction.py DATA --peer-python PYTHON

DATA holds `score.py` and `extraction/SET/{schema.json,examples.jsonl,cases.jsonl}`. PYTHON has instructor, whose
pins clash with Cotejar's. Each method starts cold on each set, and its time includes loading the model.
"""

import argparse
import json
import os
import runpy
import secrets
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from cotejar import extract
from cotejar.models.local.weights import ensure_gguf

METHODS = ("cotejar", "instructor", "plain")
THRESHOLDS = (0, 0.5, 0.55, 0.65, 0.7, 0.8)


def with_cotejar(folder, texts):
    """The records at default settings and the seconds for those; other thresholds then come from the ledger."""
    with TemporaryDirectory() as scratch:
        options = {"examples": folder / "examples.jsonl", "ledger": f"{scratch}/ledger.sqlite"}
        started = time.perf_counter()
        runs = {"cotejar": extract(texts, folder / "schema.json", **options)}
        seconds = time.perf_counter() - started
        for level in THRESHOLDS:
            runs[f"cotejar at {level}"] = extract(texts, folder / "schema.json", min_confidence=level, **options)
    if runs["cotejar"].pending:
        sys.exit(runs["cotejar"].summary.pending_cause)
    return {
        name: [outcome.records[0].data if outcome.records else None for outcome in done.outcomes]
        for name, done in runs.items()
    }, seconds


def with_peer(python, job):
    """The records and the seconds, less those that the peer spent on its imports."""
    began = time.perf_counter()
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    import xllamacpp

    key = secrets.token_urlsafe(32)
    settings = xllamacpp.CommonParams()
    settings.model.path = str(ensure_gguf(""))
    settings.hostnames, settings.port, settings.api_keys = ["127.0.0.1"], 0, [key]
    settings.ui, settings.warmup, settings.verbosity = False, False, -1
    settings.n_ctx, settings.n_parallel = 8192, 1
    # As Cotejar sets it, so that the peers have the same gain.
    settings.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = len(os.sched_getaffinity(0))
    server = xllamacpp.Server(settings)
    command = [python, str(Path(__file__).with_name("peers.py"))]
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        json.dump(job | {"url": f"{server.listening_address}/v1", "key": key}, peer.stdin)
        peer.stdin.close()
        peer.stdout.readline()
        imports = time.perf_counter() - started
        records = [json.loads(line) for line in tqdm(peer.stdout, job["method"], len(job["texts"]), disable=None)]
    if peer.returncode:
        sys.exit(f"{job['method']} failed.")
    return {job["method"]: records}, time.perf_counter() - began - imports


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--start", type=int, default=100, help="the first case; those before 100 are for tuning")
    parser.add_argument("--count", type=int, default=50, help="cases from each set")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    arguments = parser.parse_args()
    scorer = runpy.run_path(str(arguments.data / "score.py"))
    folders = sorted(path.parent for path in arguments.data.glob("extraction/*/cases.jsonl"))
    totals = defaultdict(Counter)
    # Cotejar and instructor take turns, so that a change in the machine's load meets both.
    for folder, method in sorted(product(folders, arguments.methods), key=lambda job: job[1] == "plain"):
        schema = json.loads((folder / "schema.json").read_text(encoding="utf-8"))
        cases = scorer["read_lines"](folder / "cases.jsonl")[arguments.start :][: arguments.count]
        texts = [case["text"] for case in cases]
        if method == "cotejar":
            variants, seconds = with_cotejar(folder, texts)
        else:
            job = {"schema": schema, "examples": scorer["read_lines"](folder / "examples.jsonl"), "texts": texts}
            variants, seconds = with_peer(arguments.peer_python, job | {"method": method})
        for name, records in variants.items():
            saved = [record | {"_id": case["id"]} for case, record in zip(cases, records, strict=True) if record]
            result = scorer["score"](cases, saved, schema) | {"seconds": round(seconds)}
            totals[name].update(result)
            print(folder.name, name, json.dumps(result), flush=True)
    for name, total in totals.items():
        print("all", name, json.dumps(total), f"{total['seconds'] / total['texts']:.1f} s a text")


if __name__ == "__main__":
    main()
