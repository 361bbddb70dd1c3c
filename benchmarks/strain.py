"""Awkward input at one size and ten times that, each case in a process of its own under a cap on memory.

python -m benchmarks.strain [unions] [stopping] [repeats] [service] [isolation] [--megabytes 2000]
"""

import argparse
import asyncio
import json
import os
import resource
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from cotejar.inputs.objects import given_texts
from cotejar.ledger.crashes import CrashNotes, marked
from cotejar.util.loops import SideLoop, on_loop
from tests.support.cli import COMMAND
from tests.support.orders import FIELDS, pile, reader
from tests.support.scripted import Say, ScriptedServer
from tests.support.service import Served

NODE = {"$ref": "#/$defs/node"}
BRANCHES = [{"type": "object", "properties": {"of": NODE, "op": {"const": op}}} for op in "xyz"]
SCHEMA = {
    "type": "object",
    "properties": {"tree": NODE},
    "$defs": {"node": {"anyOf": [*BRANCHES, {"type": "integer", "maximum": 9}]}},
}
MODELS = """
from typing import Annotated, Literal, Union
from pydantic import BaseModel, Field
Node = Union["X", "Y", "Z", Annotated[int, Field(le=9)]]
class X(BaseModel):
    op: Literal["x"]
    of: Node
class Y(X):
    op: Literal["y"]
class Z(X):
    op: Literal["z"]
class Tree(BaseModel):
    tree: Node
"""


def extract(folder, server, megabytes, name, *args):
    for earlier in folder.glob("out.*"):
        earlier.unlink()
    began, cap = time.monotonic(), megabytes * 2**20
    with TemporaryDirectory() as ledger:
        process = subprocess.Popen(
            [
                *COMMAND,
                "extract",
                name,
                "-o",
                "out.jsonl",
                "--ledger",
                f"{ledger}/l",
                "--json",
                *server.args,
                *args,
            ],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        )
        with process.stdout:
            told = json.loads(process.stdout.read() or "{}")
        _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    counts = {name: told.get(name) for name in ("saved", "rejected", "pending")}
    taken = {"s": round(time.monotonic() - began, 1), "CPU s": round(used.ru_utime + used.ru_stime, 1)}
    return {"exit": process.returncode, **counts, **taken, "MB": used.ru_maxrss // 1024}


def unions(folder, server, megabytes):
    """A reply nests at most 64 deep, so the sizes are 6 and 60, beside the two that were fatal."""
    (folder / "tree.json").write_text(json.dumps(SCHEMA))
    (folder / "tree.py").write_text(MODELS)
    (folder / "in.txt").write_text("z of 50")
    for schema in ("tree.json", "tree.py:Tree"):
        for depth in (6, 9, 12, 60):
            value = 50
            for _ in range(depth):
                value = {"of": value, "op": "z"}
            server.script(lambda _, value=value: {"tree": value})
            yield f"{schema}, depth {depth}", extract(folder, server, megabytes, "in.txt", "--schema", schema)


def stopping(folder, server, megabytes):
    for limit, delay in ((("--deadline", "3"), 0.2), (("--max-calls", "20"), 0)):
        server.script(lambda request, delay=delay: Say(json.dumps(reader(request)), delay=delay))
        for count in (10_000, 100_000):
            (folder / "in.txt").write_text("\n".join(pile(count)), "utf-8")
            figures = extract(folder, server, megabytes, "in.txt", "--fields", FIELDS, *limit)
            yield f"{' '.join(limit)}, {count:,} texts", figures


def repeats(folder, server, megabytes):
    server.script(reader)
    for lines in (500, 5000):
        (folder / "list.eml").write_text("Subject: Pedido\n\n" + "- 4 gomas\n" * lines, "utf-8")
        figures = extract(folder, server, megabytes, "list.eml", "--fields", FIELDS, "--many")
        written = sum(path.stat().st_size for path in folder.glob("out.*"))
        yield f"{lines:,} repeated lines", figures | {"KB written": written // 1024}


def service(folder, server, megabytes):
    server.script(reader)
    with Served(*server.args, "--ledger", folder / "ledger") as served:
        resource.prlimit(served.process.pid, resource.RLIMIT_AS, (megabytes * 2**20,) * 2)
        served.ended(served.submit(texts=pile(1), fields=FIELDS))
        for count in (4, 40):
            with ExitStack() as stalled:
                for _ in range(count):
                    stall(stalled.enter_context(socket.create_connection(("127.0.0.1", urlsplit(served.url).port))))
                began = time.monotonic()
                status = served.ended(served.submit(texts=pile(1, count), fields=FIELDS))["status"]
                yield (
                    f"a job beside {count} stalled uploads",
                    {"status": status, "s": round(time.monotonic() - began, 2)},
                )
        for lines in (600, 6000):
            text = "\n".join(f"- {n % 20 + 1} gomas" for n in range(lines))
            began, waits, status = time.monotonic(), [], "queued"
            job = served.submit(texts=[text], fields=FIELDS, many=True)
            while status in ("queued", "running"):
                asked = time.monotonic()
                status = served.get(job).json()["status"]
                waits.append(1000 * (time.monotonic() - asked))
                time.sleep(0.02)
            figures = {"median ms": round(statistics.median(waits)), "slowest ms": round(max(waits))}
            yield (
                f"requests beside {lines} lines",
                {"status": status, "s": round(time.monotonic() - began, 1), **figures},
            )


def isolation(folder, server, megabytes):
    """What it costs a text to keep the note, and to be checked on another thread, with no check or model behind it."""

    work = marked(lambda: None)

    async def text(home):
        await on_loop(home, asyncio.sleep(0))
        work()

    async def seconds(apart, notes):
        home = asyncio.get_running_loop()
        with closing(SideLoop()) as side:
            began = time.process_time()
            for given in given_texts(pile(5000), None):
                with notes.watching("read", given.text) if notes else nullcontext():
                    await on_loop(side.loop if apart else home, text(home))
            return time.process_time() - began

    with closing(CrashNotes(folder / "ledger", "run")) as notes:
        for way, given in {
            "neither": (False, None),
            "note": (False, notes),
            "note and thread": (True, notes),
        }.items():
            yield way, {"CPU microseconds a text": round(asyncio.run(seconds(*given)) / 5000 * 1e6)}


def stall(connection):
    head = "POST /api/extract HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2000000\r\n\r\n"
    connection.sendall(head.encode() + b" " * 1_000_000)


def main():
    parts = {"unions": unions, "stopping": stopping, "repeats": repeats, "service": service, "isolation": isolation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--megabytes", type=int, default=2000, help="of address space")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder, ScriptedServer() as server:
        for part in arguments.parts:
            for case, figures in parts[part](Path(folder), server, arguments.megabytes):
                print(f"{case}: {json.dumps(figures)}", flush=True)


if __name__ == "__main__":
    main()
