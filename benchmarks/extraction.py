"""Right and wrong records, and CPU time, of Cotejar, instructor and plain prompt-and-repair on an embedded model.

    python benchmarks/extraction.py DATA --peer-python PYTHON

DATA holds `score.py` and `extraction/SET/{schema.json,examples.jsonl,cases.jsonl}`. PYTHON has instructor, whose
pins clash with Cotejar's. The sets take turns, so that a run that is stopped has a fair sample. With --ledger it goes
on where it was, and one that is finished is scored again with no call.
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
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from cotejar import aextract
from cotejar.models.embedded.weights import ensure_gguf
from cotejar.run import run_resident

METHODS = ("cotejar", "instructor", "plain")
THRESHOLDS = (0, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9, 0.95)
TEXTS_A_TURN = 10


def with_cotejar(folder, texts, model, ledger):
    """The records at default settings and the CPU seconds for those; other thresholds then come from the ledger."""

    def extract(**options):
        examples = folder / "examples.jsonl"
        # The model stays loaded from one turn to the next.
        done = run_resident(
            aextract(texts, folder / "schema.json", examples=examples, model=model, ledger=ledger, **options)
        )
        if done.pending:
            sys.exit(done.summary.pending_cause)
        return [outcome.records[0].data if outcome.records else None for outcome in done.outcomes]

    started = time.process_time()
    runs = {"cotejar": extract()}
    seconds = time.process_time() - started
    return runs | {f"cotejar at {level}": extract(min_confidence=level) for level in THRESHOLDS}, seconds


def with_peer(python, job, model):
    """The records, and the model's CPU seconds."""
    started = time.process_time()
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    import xllamacpp

    key = secrets.token_urlsafe(32)
    settings = xllamacpp.CommonParams()
    settings.model.path = str(ensure_gguf(model.partition(":")[2]))
    settings.hostnames, settings.port, settings.api_keys = ["127.0.0.1"], 0, [key]
    settings.ui, settings.warmup, settings.verbosity = False, False, -1
    settings.n_ctx, settings.n_parallel = 8192, 1
    # As Cotejar sets them, so that the peers have the same gain.
    settings.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    threads = int(os.environ.get("COTEJAR_THREADS") or len(os.sched_getaffinity(0)))
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(settings)
    command = [python, str(Path(__file__).with_name("peers.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        json.dump(job | {"url": f"{server.listening_address}/v1", "key": key}, peer.stdin)
        peer.stdin.close()
        peer.stdout.readline()
        records = [json.loads(line) for line in tqdm(peer.stdout, job["method"], len(job["texts"]), disable=None)]
    if peer.returncode:
        sys.exit(f"{job['method']} failed.")
    return {job["method"]: records}, time.process_time() - started


def turns(arguments, folders):
    """A peer gets a whole set at once, since it keeps nothing from one turn to the next."""
    end = arguments.start + arguments.count
    for method in arguments.methods:
        size = TEXTS_A_TURN if method == "cotejar" else arguments.count
        for first in range(arguments.start, end, size):
            yield from ((method, folder, slice(first, min(first + size, end))) for folder in folders)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--ledger")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--start", type=int, default=100, help="the first case; those before 100 are for tuning")
    parser.add_argument("--count", type=int, default=50, help="cases from each set")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    arguments = parser.parse_args()
    scorer = runpy.run_path(str(arguments.data / "score.py"))
    folders = sorted(path.parent for path in arguments.data.glob("extraction/*/cases.jsonl"))
    totals = defaultdict(Counter)
    with TemporaryDirectory() as scratch:
        for method, folder, part in turns(arguments, folders):
            schema = json.loads((folder / "schema.json").read_text(encoding="utf-8"))
            cases = scorer["read_lines"](folder / "cases.jsonl")[part]
            texts = [case["text"] for case in cases]
            if method == "cotejar":
                ledger = arguments.ledger or f"{scratch}/ledger.sqlite"
                variants, seconds = with_cotejar(folder, texts, arguments.model, ledger)
            else:
                job = {"schema": schema, "examples": scorer["read_lines"](folder / "examples.jsonl"), "texts": texts}
                variants, seconds = with_peer(arguments.peer_python, job | {"method": method}, arguments.model)
            for name, records in variants.items():
                saved = [record | {"_id": case["id"]} for case, record in zip(cases, records, strict=True) if record]
                result = scorer["score"](cases, saved, schema) | {"seconds": round(seconds)}
                totals["all", name].update(result)
                if name == method:
                    totals[folder.name, name].update(result)
                    print(folder.name, f"from {part.start + 1}", name, json.dumps(result), flush=True)
    for (where, name), total in sorted(totals.items()):
        print(where, name, json.dumps(total), f"{total['seconds'] / total['texts']:.1f} CPU s a text")


if __name__ == "__main__":
    main()
