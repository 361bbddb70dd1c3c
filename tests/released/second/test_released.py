import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import cotejar
from tests.released.second.jobs import JOBS

HERE = Path(__file__).parent
RESULTS = json.loads((HERE / "results.json").read_text("utf-8"))


@pytest.mark.parametrize("kept_in", ["ledger", "recording"])
@pytest.mark.parametrize("job", JOBS)
def test_what_the_release_stored_answers_with_no_call(job, kept_in, tmp_path):
    texts, fields, options = JOBS[job]
    model = {"model": f"replay:{HERE / 'recording.jsonl'}"}
    if kept_in == "ledger":
        model = RESULTS["model"]
        with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger:
            ledger.executescript((HERE / "ledger.sql").read_text("utf-8"))
    done = cotejar.extract(texts, fields, max_calls=0, **options, **model)
    assert [[[record.data for record in one.records], one.detail] for one in done.outcomes] == RESULTS[job]
