"""What users stored with 7fa0024 still opens, whole, and is not paid for again."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import openpyxl
import pytest

import cotejar
from tests.released import jobs
from tests.released.jobs import FIELDS, HERE, JOBS, order, records
from tests.support.cli import cotejar as command
from tests.support.service import Served

RESULTS = json.loads((HERE / "results.json").read_text("utf-8"))
# The address is part of a reply's key. Nothing is sent to it, since there is no call to spend.
NO_CALL = {**RESULTS["model"], "max_calls": 0}


@pytest.fixture
def ledger(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as database:
        database.executescript((HERE / "ledger.sql").read_text("utf-8"))


def lines_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.mark.parametrize("name", JOBS)
def test_stored_replies_answer_with_no_call(name, ledger, request):
    if name == "code":
        request.getfixturevalue("bubblewrap")
    job, _ = JOBS[name]
    assert job(**NO_CALL) == RESULTS[name]


def test_a_reply_that_had_the_tasks_labels_as_examples_is_reused(ledger):
    assert jobs.FROM_LABELS(**NO_CALL) == RESULTS["from labels"]


@pytest.mark.parametrize(
    ("labels", "fields", "task"), [(jobs.LABELS, FIELDS, "pedidos"), ([jobs.UNNAMED_LABEL], jobs.UNNAMED_FIELDS, None)]
)
def test_labels_settle_their_texts(labels, fields, task, ledger):
    done = cotejar.extract([label["text"] for label in labels], fields, task=task, **NO_CALL)
    assert done.records == [label["expected"] for label in labels if label["expected"]]
    assert all(outcome.corrected for outcome in done.outcomes)


def test_labels_are_exported(ledger, tmp_path):
    assert command("labels", "export", tmp_path / "labels.jsonl", "--task", "pedidos").returncode == 0
    assert [
        {key: one[key] for key in ("text", "expected")} for one in lines_of(tmp_path / "labels.jsonl")
    ] == jobs.LABELS


def test_a_job_of_the_service_keeps_its_rows_its_task_and_what_people_marked(ledger, server):
    job = RESULTS["job"]
    with Served(*server.args) as service:
        assert service.get(job["route"]).json()["status"] == "done"
        assert [row["text"] for row in service.get(f"{job['route']}/rows").json()["rows"]] == job["texts"]
        download = service.get(f"{job['route']}/download?format=csv").text
        assert visible(csv_rows(download)) == visible(csv_rows(job["csv"]))
        assert not server.requests

        # With no fields given, they are the task's. One text was corrected, and another's record was marked wrong.
        server.script(lambda request: records(order("lápices", 12)))
        again = service.submit(texts=job["texts"], task="almacén")
        service.ended(again)
        saved = service.get(f"{again}/download?format=json").json()
        assert [(row["item"], row["quantity"]) for row in saved] == [("lápices", 12), ("pilas", 5)]


def csv_rows(text):
    return list(csv.DictReader(text.removeprefix("\ufeff").splitlines()))


def visible(rows):
    return [{name: cell for name, cell in row.items() if name != "_key"} for row in rows]


def test_a_workbook_knows_its_texts_and_takes_new_ones(server, tmp_path):
    workbook = shutil.copy(HERE / "orders.xlsx", tmp_path)
    new = tmp_path / "new.csv"
    new.write_text("mensaje\nFaltan 7 reglas\n", "utf-8")
    server.script(records(order("reglas", 7)))

    for arguments in [*(arguments for arguments, _ in jobs.APPENDS), [new]]:
        done = command("extract", *arguments, "--fields", FIELDS, "-o", workbook, "--append", "--json", *server.args)
        assert (done.returncode, done.json["rejected"]) == (0, 0), done.stderr

    assert len(server.requests) == 1
    rows = openpyxl.load_workbook(workbook)["records"].iter_rows(min_row=2, min_col=2, max_col=4, values_only=True)
    stored = [reply for _, replies in jobs.APPENDS for reply in replies]
    assert [order(*row) for row in rows] == [*stored, order("reglas", 7)]


def test_a_reader_reads_as_it_did():
    expected = lines_of(HERE / "bookings.jsonl")
    for now, then in zip(jobs.drafts([one["text"] for one in expected]), expected, strict=True):
        # The encoder's 8-bit products are rounded differently on other processors.
        assert now == {key: then[key] for key in now} | {"confidences": pytest.approx(then["confidences"], abs=0.05)}, (
            then["text"]
        )
