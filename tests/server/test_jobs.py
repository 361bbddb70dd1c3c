import csv
import io
import json
import signal
import threading

import openpyxl
import pytest

import cotejar as library
from cotejar import extract
from tests.support.cli import cotejar
from tests.support.orders import FIELDS, order, pile, reader
from tests.support.planning import example, planner
from tests.support.scripted import Say
from tests.support.service import Served


def held_after(count, release):
    """Answers so many texts of a pile, and the others once released."""

    def answer(request):
        if int(request.last.split()[3].strip(",")) % 1000 - 100 >= count:
            release.wait(60)
        return reader(request)

    return answer


def test_a_file_becomes_records_and_rejects(service, model):
    model.script(reader)
    content = "Pedidos\n\nref;mensaje;aula\na;Faltan 3 lápices;=1+1\nb;Hola;2B\nc;50 gomas;2C\n".encode("cp1252")
    form = {"fields": FIELDS, "id_column": "ref", "keepColumns": "aula"}
    response = service.http.post("/api/extract", data=form, files={"files": ("../../pedidos.csv", content)})
    job = service.ended(path := response.headers["location"])
    assert (job["status"], job["name"], job["done"], job["calls"]) == ("done", "pedidos.csv", 3, 3)
    assert job["result"]["reasons"] == {"no_record": 1, "invalid": 1}
    assert "taken for a title" in job["warnings"][0]
    assert service.get(f"{path}/download").json() == [{"_id": "a", **order("lápices", 3), "aula": "=1+1"}]
    sheet = openpyxl.load_workbook(io.BytesIO(service.get(f"{path}/download?format=xlsx").content)).active
    assert (sheet["E2"].value, sheet["E2"].data_type) == ("=1+1", "s")
    rejects = service.get(f"{path}/download?format=csv&table=rejects").content.decode("utf-8-sig")
    assert [row["_id"] for row in csv.DictReader(io.StringIO(rejects))] == ["b", "c"]
    [row] = service.get(f"{path}/rows?status=saved").json()["rows"]
    assert row["records"][0]["evidence"]["spans"]["item"]["text"] == "lápices"


def test_a_job_is_followed_cancelled_and_resumed(service, model):
    model.script(held_after(5, release := threading.Event()))
    job = service.submit(texts=pile(30), fields=FIELDS)
    service.until(job, lambda now: now["done"] == 5)
    assert service.delete(job).status_code == 409
    assert service.post(f"{job}/cancel").json()["status"] == "cancelled"
    release.set()
    assert "records.partial.json" in service.get(f"{job}/download").headers["content-disposition"]
    service.post(f"{job}/resume")
    events = [json.loads(line[6:]) for line in service.get(f"{job}/events").text.splitlines() if line]
    assert (events[-1]["status"], events[-1]["done"]) == ("done", 30)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_jobs_survive_a_restart_with_every_row_once(server, how):
    server.script(held_after(40, release := threading.Event()))
    with Served(*server.args, "--jobs", 1) as served:
        job, waiting = served.submit(texts=pile(100), fields=FIELDS), served.submit(texts=pile(3, 1000), fields=FIELDS)
        served.until(job, lambda now: now["done"] == 40)
        served.process.send_signal(how)
        served.process.wait(30)
        assert "Traceback" not in served.kill()
    release.set()
    with Served(*server.args) as served:
        assert [served.ended(one)["calls"] for one in (job, waiting)] == [100, 3]
        assert [row["_id"] for row in served.get(f"{job}/download").json()] == [str(n) for n in range(1, 101)]
    asked = [request.last for request in server.requests]
    assert all(asked.count(text) == 1 for text in pile(40))
    assert cotejar("runs", "show", job.rpartition("/")[2], "--json").json["run"]["counts"] == {"saved": 100}


def test_a_restart_gives_no_new_budget(server):
    server.script(held_after(4, release := threading.Event()))
    with Served(*server.args, "--concurrency", 1) as served:
        job = served.submit(texts=pile(10), fields=FIELDS, maxCalls=6)
        served.until(job, lambda now: now["done"] == 4)
    release.set()
    with Served(*server.args) as served:
        assert (served.ended(job)["status"], served.ended(job)["calls"]) == ("failed", 6)


def test_corrections_are_checked_kept_and_exported(service, model, tmp_path):
    model.script(reader)
    texts, fields = ["Dos carpetas", "7 tizas", "Dos carpetas"], f"{FIELDS}, room:str?"
    service.ended(job := service.submit(texts=texts, fields=fields))

    def correct(position, *records, **body):
        return service.put(f"{job}/rows/{position}/correction", json={"records": records, **body})

    assert correct(0, order("carpetas", 21), confirm=True).json()["rule"] == "maximum"
    assert correct(0, order("carpetas", 3)).json()["reason"] == "not_in_source"
    assert correct(0, order("carpetas", 2), order("carpetas", 2)).status_code == 422
    assert correct(0, order("carpetas", 2)).json()["status"] == "saved"
    assert correct(1).json()["status"] == "rejected"
    assert [service.get(job).json()["result"][name] for name in ("saved", "rejected", "records")] == [2, 1, 2]

    (tmp_path / "examples.jsonl").write_bytes(service.get(f"{job}/examples").content)
    options = {"ledger": service.ledger, **model.options}
    rerun = library.extract(texts, fields, examples=tmp_path / "examples.jsonl", fresh=True, **options)
    assert (rerun.records, rerun.summary.usage.calls) == ([order("carpetas", 2) | {"room": None}] * 2, 0)
    # Scores are the model's, which corrections must not flatter.
    assert library.evaluate(tmp_path / "examples.jsonl", fields, **options).as_json()["right"] == 0

    service.ended(again := service.submit(texts=texts, fields=fields))
    assert [row["_corrected"] for row in service.get(f"{again}/download").json()] == [True, True]
    service.delete(f"{again}/rows/1/correction")
    assert service.ended(again)["result"]["saved"] == 3


def test_an_audit_gives_the_error_rate_and_withholds_wrong_records(service, model):
    model.script(reader)
    service.ended(job := service.submit(texts=[*pile(40, 200), "Nada"], fields=FIELDS))
    dealt = [one["position"] for one in service.post(f"{job}/audit", size=20).json()["sample"]]
    assert len(set(dealt)) == 20
    assert dealt != sorted(dealt)
    for number, position in enumerate(dealt):
        audit = service.put(f"{job}/audit/{position}/0", json={"right": number >= 2}).json()
    assert [audit[name] for name in ("errorRate", "low", "high")] == pytest.approx([0.1, 0.01235, 0.31698], abs=1e-5)
    assert len(service.get(f"{job}/download").json()) == 38
    undealt = min(set(range(40)) - set(dealt))
    assert service.put(f"{job}/audit/{undealt}/0", json={"right": True}).status_code == 404
    assert len(service.post(f"{job}/audit", size=99).json()["sample"]) == 40


def test_a_record_marked_wrong_is_not_saved_again(service, model):
    model.script(reader)
    service.ended(job := service.submit(texts=["4 gomas"], fields=FIELDS))
    service.post(f"{job}/audit", size=1)

    def again():
        return extract(["4 gomas", "5 gomas"], FIELDS, ledger=service.ledger, **model.options).outcomes

    service.put(f"{job}/audit/0/0", json={"right": False})
    assert [(one.status, "marked wrong" in (one.detail or "")) for one in again()] == [
        ("rejected", True),
        ("saved", False),
    ]
    assert service.get(f"{job}/examples").text == ""
    service.put(f"{job}/audit/0/0", json={"right": None})
    assert [one.status for one in again()] == ["saved", "saved"]


def test_a_record_marked_wrong_keeps_its_line_beside_the_others_of_its_text(service, model):
    model.script(reader)
    service.ended(job := service.submit(texts=["7 reglas y 8 folios"], fields=FIELDS, many=True))
    service.post(f"{job}/audit", size=2)
    service.put(f"{job}/audit/0/1", json={"right": False})
    row = service.get(f"{job}/rows/0").json()
    assert (len(row["records"]), len(row["rejections"])) == (1, 1)
    assert service.get(f"{job}/lines").json()["lines"] == [[0, 0], [0, 1]]


def test_erasing_a_job_leaves_none_of_its_text(service, model):
    model.script(lambda _: order("zanahorias", 4))
    service.ended(job := service.submit(texts=["4 zanahorias"], fields=FIELDS))
    service.put(f"{job}/rows/0/correction", json={"records": [order("zanahorias", 4)]})
    assert (service.delete(job).status_code, service.get(job).status_code) == (204, 404)
    assert b"zanahorias" not in b"".join(file.read_bytes() for file in service.ledger.parent.iterdir())


def test_a_plan(service, model):
    model.script(planner())
    mission, constraints = example("villains")
    job = service.ended(service.submit("plan", mission=mission, constraints=constraints))
    assert (job["status"], job["result"]["verdict"], job["calls"]) == ("done", "infeasible", 4)
    assert service.post("/api/plan", mission=mission, constraints={"taks": []}).status_code == 400


def test_code_runs_within_the_operators_limits_and_its_files_are_downloads(server, bubblewrap, tmp_path):
    (tmp_path / "secret.py").write_text("print('on the server')")
    program = "open('/output/a.html', 'w').write(open('in.txt').read()); print('ok')"
    server.script(f"```python\n{program}\n```", lambda _: Say("No."))
    with Served(*server.args, "--enable-code") as served:
        assert served.post("/api/code", instructions="x", sandboxTimeout=31).status_code == 403
        files = [{"name": "in.txt", "content": "<script>"}]
        job = served.submit("code", instructions="Copy it.", files=files, initialCode="secret.py")
        assert served.ended(job)["result"]["files"] == ["a.html"]
        assert served.get(job.replace("jobs", "runs")).json()["report"]["response"].endswith("Files: a.html")
        made = served.get(f"{job}/files/a.html")
        assert (made.text, made.headers["content-type"]) == ("<script>", "application/octet-stream")
        assert made.headers["content-disposition"].startswith("attachment")
        assert "on the server" not in server.requests[0].prompt
        assert served.ended(served.submit("code", instructions="Fail.", maxIterations=1))["status"] == "failed"


def test_a_stored_row_keeps_half_a_character_and_its_fault_in_spanish(service, model):
    model.script(reader)
    files = [
        {"name": "a.pdf", "content": "%PDF-1.4 cut"},
        {"name": "b.jsonl", "content": '{"text": "4 gomas \\ud83d"}'},
    ]
    service.ended(job := service.submit(files=files, fields=FIELDS))
    damaged, halved = service.get(f"{job}/rows", headers={"X-Cotejar-Language": "es"}).json()["rows"]
    assert "dañado" in damaged["rejections"][0]["detail"]
    assert (halved["text"][:7], halved["status"]) == ("4 gomas", "saved")
