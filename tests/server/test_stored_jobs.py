import sqlite3
from contextlib import closing
from pathlib import Path

import cotejar
from tests.support.orders import FIELDS, order, reader
from tests.support.service import Served

FORMAT_2 = Path(__file__).parents[1] / "ledger" / "format2.sql"


def test_a_format_2_ledger_opens_whole_and_its_unfinished_job_goes_on(server, tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger:
        ledger.executescript(FORMAT_2.read_text("utf-8"))
    server.script(reader)
    with Served(*server.args) as served:
        killed, plan, done = (f"/api/jobs/{job['id']}" for job in served.get("/api/jobs").json()["jobs"])
        assert (served.ended(killed)["result"]["saved"], [one.last for one in server.requests]) == (2, ["5 tizas"])
        assert [row["item"] for row in served.get(f"{done}/download").json()] == ["gomas", "carpetas"]
        assert served.get(f"{done}/audit").json()["errorRate"] == 0
        assert served.get(plan.replace("jobs", "runs")).json()["report"]["verdict"] == "feasible"
        assert served.get("/api/runs").json()["total"] == 4
    assert cotejar.extract("Dos carpetas", FIELDS, max_calls=0, **server.options).records == [order("carpetas", 2)]
