"""The service against a scripted model: added latency, 64 clients, a large job under kill -9, and the page on one.

python -m benchmarks.service [latency] [load] [large] [page] [files] [--rows 100000] [--source PYTHONPATH]

`files` times a pile going in and its CSV coming out, here and with each `--source`, such as a release's.
"""

import argparse
import asyncio
import json
import sqlite3
import statistics
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

import aiohttp
import psutil

from benchmarks.quick_model import FIELDS, ORDER, message, quick_model, write_pile
from cotejar import Outcome, Reason, Record, Rejection
from cotejar.ledger.database import Database
from cotejar.server.rows import JobRows
from cotejar.verdicts import write_outcome
from tests.support.browser import open_page
from tests.support.service import Served

CLIENTS, SECONDS = 64, 60
SEARCHES = {
    "by words": {"q": "necesitamos lapices"},
    "by field": {"q": "7", "field": "quantity"},
    "by confidence": {"confidenceUnder": 0.5},
}


def chat(number):
    return {"model": "quick", "messages": [{"role": "user", "content": message(10 * number + number % 9)}]}


def is_its_own(number, record):
    return record["quantity"] == (10 * number + number % 9) % 20 + 1


def spread(seconds):
    return {
        "median ms": round(1000 * statistics.median(seconds), 1),
        "p99 ms": round(1000 * statistics.quantiles(seconds, n=100)[98], 1),
    }


async def latency(served, model_url):
    routes = {
        "direct": f"{model_url}/chat/completions",
        "/v1": f"{served.url}/v1/chat/completions",
        "/api/conversation": f"{served.url}/api/conversation",
    }
    taken = {name: [] for name in routes}
    async with aiohttp.ClientSession() as session:
        for number in range(1000):
            for name, url in routes.items():
                body, began = chat(number), time.perf_counter()
                async with session.post(
                    url, json={"messages": body["messages"]} if "api" in name else body
                ) as response:
                    assert response.ok and await response.read()
                taken[name].append(time.perf_counter() - began)
    return {name: spread(seconds) for name, seconds in taken.items()}


async def load(served, answered):
    """One client in eight submits jobs of five texts, and the others chat. Each checks that its answer is its own."""
    numbers, totals, taken, before, end = count(), Counter(), [], answered.value, time.monotonic() + SECONDS

    async def talk(session):
        number, began = next(numbers), time.perf_counter()
        async with session.post("/v1/chat/completions", json=chat(number)) as response:
            said = response.ok and (await response.json())["choices"][0]["message"]["content"]
        taken.append(time.perf_counter() - began)
        totals["chats right" if said and is_its_own(number, json.loads(said)) else "lost"] += 1

    async def submit(session):
        own = [next(numbers) for _ in range(5)]
        texts = [chat(number)["messages"][0]["content"] for number in own]
        async with session.post("/api/extract", json={"texts": texts, "fields": FIELDS}) as response:
            job = response.headers["Location"]
        await (await session.get(job, params={"wait": 60})).read()
        records = await (await session.get(f"{job}/download")).json(content_type=None)
        totals["jobs right" if len(records) == 5 and all(map(is_its_own, own, records)) else "lost"] += 1

    async def client(session, act):
        while time.monotonic() < end:
            await act(session)

    async with aiohttp.ClientSession(served.url) as session:
        await asyncio.gather(*(client(session, talk if at % 8 else submit) for at in range(CLIENTS)))
    return {"lost": 0, **totals, "model calls": answered.value - before, **spread(taken)}


def large(args, folder, rows, answered):
    write_pile(pile := folder / "pile.csv", rows)
    before = answered.value
    with Served(*args) as served:
        upload = {"data": {"fields": FIELDS, "idColumn": "id"}, "files": {"files": ("pile.csv", pile.read_bytes())}}
        job = served.http.post("/api/extract", **upload).headers["Location"]
        while (done := served.get(job, params={"wait": 1}).json()["done"]) < rows // 3:
            pass
    with Served(*args) as served:
        while served.ended(job)["status"] != "done":
            pass
        ids = [
            row["_id"] for table in ("records", "rejects") for row in served.get(f"{job}/download?table={table}").json()
        ]
    assert sorted(ids) == sorted(f"r{number}" for number in range(rows))
    return {"killed after": done, "rows, each once": len(ids), "model calls": answered.value - before}


def settle_with_no_calls(ledger, job):
    """Each order gets a record with evidence and a confidence, as a reader's has."""

    def outcome(row):
        text, found = row.outcome.text, ORDER.search(row.outcome.text.text)
        if not found:
            return Outcome(text, rejections=(Rejection(Reason.NO_RECORD, "no record"),))
        data = {"item": found[2], "quantity": int(found[1]), "urgent": False}
        spans = {
            name: {"start": found.start(at), "end": found.end(at), "text": found[at]}
            for at, name in ((1, "quantity"), (2, "item"))
        }
        return Outcome(text, (Record(data, data, {"spans": spans, "unchecked": ["urgent"]}, row.position % 100 / 100),))

    with closing(Database(ledger)) as database:
        rows = JobRows(database, job)
        rows.settle([(row.position, outcome(row)) for row in rows.each("pending")])
        with database.writing() as connection:
            connection.execute("UPDATE jobs SET status = 'done' WHERE id = ?", (job,))


def cpu_seconds(served):
    return sum(psutil.Process(served.process.pid).cpu_times()[:2])


def files(args, folder, rows, source):
    """The least of three times, in seconds of the service's CPU. Rows are settled by SQL, which suits any release."""
    write_pile(pile := folder / "pile.csv", rows)
    form, upload = {"fields": FIELDS, "idColumn": "id", "start": "false"}, {"files": ("pile.csv", pile.read_bytes())}
    data = {"item": "gomas", "quantity": 4, "urgent": False}
    evidence = {"spans": {"item": {"start": 2, "end": 7, "text": "gomas"}}, "unchecked": ["urgent"]}
    outcome = write_outcome(Outcome(None, (Record(data, data, evidence, 0.5),)))
    submits, downloads, ledger = [], [], folder / token_hex(4)
    with Served(*args, "--ledger", ledger, "--token", "t", env=source and {"PYTHONPATH": source}) as served:
        served.http.headers["Authorization"] = "Bearer t"
        for _ in range(3):
            before = cpu_seconds(served)
            job = served.http.post("/api/extract", data=form, files=upload).json()["id"]
            submits.append(cpu_seconds(served) - before)
            with closing(sqlite3.connect(ledger)) as connection, connection:
                settle = "UPDATE job_rows SET status = 'saved', records = 1, outcome = ? WHERE job = ?"
                connection.execute(settle, (outcome, job))
            before = cpu_seconds(served)
            assert served.get(f"/api/jobs/{job}/download?format=csv").text.count("gomas") == rows
            downloads.append(cpu_seconds(served) - before)
    return {"submit": round(min(submits), 2), "download": round(min(downloads), 2)}


def page_on(args, folder, rows):
    """Each step's milliseconds of the service's CPU, and in all."""
    write_pile(pile := folder / "pile.csv", rows)
    times = {}

    def timed(name, act, shows=None):
        began, spent = time.perf_counter(), cpu_seconds(served)
        result = act()
        if shows:
            page.get_by_text(shows, exact=True).first.wait_for(timeout=120_000)
        times[name] = [round(1000 * one) for one in (cpu_seconds(served) - spent, time.perf_counter() - began)]
        return result

    with Served(*args) as served, open_page(served.url) as page:
        served.http.timeout = None
        form = {"fields": FIELDS, "idColumn": "id", "start": "false"}
        sent = timed(
            "submit",
            lambda: served.http.post("/api/extract", data=form, files={"files": ("pile.csv", pile.read_bytes())}),
        )
        settle_with_no_calls(folder / "ledger", job := sent.json()["id"])
        timed("open", lambda: page.goto(f"{served.url}/#run/{job}"), "r0")
        page.get_by_role("grid").focus()
        page.keyboard.press("End")
        timed("last line", lambda: page.keyboard.press("Control+End"), f"r{rows - 1}")
        with page.expect_response("**/lines?sort=*") as answer:
            timed("sort", lambda: (page.get_by_role("button", name="quantity").click(), answer.value.finished()))
        timed("find one", lambda: page.get_by_label("Search").fill(f"r{rows // 2}"), "Found: 1")
        for name, search in SEARCHES.items():
            found = timed(name, lambda search=search: served.get(f"/api/jobs/{job}/rows", params=search))
            times[name].append(f"{found.json()['total']} rows")
        page.goto(f"{served.url}/#runs")
        page.goto(f"{served.url}/#run/{job}")
        timed("rejects", page.get_by_role("button", name="Rejects (").click, "r9")
        timed("correct", page.get_by_role("button", name="It holds no record").first.click, "r19")
        page.get_by_role("button", name="Audit").click()
        timed("deal an audit", page.get_by_role("button", name="Deal").click, "Record 1 of 30")
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["latency", "load", "large", "page", "files"])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--source", action="append", default=[])
    arguments = parser.parse_args()
    for part in arguments.parts:
        with quick_model() as (url, answered), TemporaryDirectory() as folder:
            args = ("--model", "openai:quick", "--base-url", url, "--ledger", f"{folder}/ledger")
            if part == "large":
                figures = large(args, Path(folder), arguments.rows, answered)
            elif part == "page":
                figures = page_on(args, Path(folder), arguments.rows)
            elif part == "files":
                sources = [None, *arguments.source]
                figures = {one or "this": files(args, Path(folder), arguments.rows, one) for one in sources}
            else:
                with Served(*args) as served:
                    figures = asyncio.run(latency(served, url) if part == "latency" else load(served, answered))
            print(part, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
