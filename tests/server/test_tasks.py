"""The options of a task, through the client and the routes."""

import csv
import sqlite3
from contextlib import closing

import pytest

import cotejar
from tests.support.orders import FIELDS, order, reader
from tests.support.piles import labelled, sheet_of
from tests.support.scripted import Fault, Say

PILE = 200


@pytest.fixture
def client(service):
    with cotejar.Client(service.url) as opened:
        yield opened


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_a_task_learns_a_reader_that_works_alone_by_name_or_as_a_file(client, model, tmp_path):
    labels = [{"text": text, "expected": record} for text, record in labelled(40, seed=3).items()]
    learnt = client.learn(labels, task="pedidos", fields="item:str, quantity:int")
    assert (learnt["labels"], learnt["noRecord"], [one["name"] for one in client.tasks()]) == (40, 8, ["pedidos"])
    client.save_reader("pedidos", tmp_path / "a.reader")
    text, record = next(iter(labelled(1, seed=4).items()))
    for options in (
        {"task": "pedidos", "reader": True},
        {"fields": "item:str, quantity:int", "reader": tmp_path / "a.reader"},
    ):
        job = client.wait(client.extract([text], model="none", min_confidence=0, **options))
        assert [row["records"][0]["data"] for row in client.rows(job)] == [record]
        assert (job.result["read_by"], model.requests) == ({"reader": 1, "model": 0}, [])


def test_a_job_that_learns_as_it_goes_ends_with_a_reader(service, model):
    answers = labelled(PILE, seed=6)
    model.script(lambda request: answers[request.last])
    job = service.submit(texts=list(answers), fields="item:str, quantity:int", learn=True)
    while (ended := service.ended(job))["status"] == "running":
        pass
    assert ended["result"]["read_by"]["reader"] > 0
    assert cotejar.Reader.from_bytes(service.get(f"{job}/reader").content).report.labels > 0
    assert sum(service.get(job.replace("jobs", "runs")).json()["counts"].values()) == PILE


def test_the_client_fills_a_sheet_and_suggests_fields(client, model, tmp_path):
    rows = [*sheet_of(labelled(30, seed=1)), ["Necesitamos 7 gomas para el aula 12.", "", ""]]
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(row for row in rows if len(row) == 3)
    done = client.fill(tmp_path / "a.csv", keep_doubtful=True)
    assert (done["taught"], table(tmp_path / "a.filled.csv")[-1]["Item"]) == (24, "gomas")
    assert ":email" in client.suggest(["Escribe a ana@example.com"], model="none")
    assert not model.requests


def test_erasing_a_task_erases_its_labels_and_reader(service):
    labels = [{"text": "3 berenjenas", "expected": {"item": "berenjenas"}}]
    assert (
        service.post("/api/learn", task="huerta", fields="item:str", labels=labels).json()["meter"]["settled"] is None
    )
    assert service.delete("/api/task?name=huerta").status_code == 204
    assert [service.get(f"/api/task{part}?name=huerta").status_code for part in ("", "/labels", "/reader")] == [404] * 3
    assert b"berenjenas" not in b"".join(
        file.read_bytes() for file in service.ledger.parent.iterdir() if file.is_file()
    )


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"fields": "a:str", "reader": "/etc/hostname"}, 422, "reader"),
        ({"fields": "a:str", "catalogue": {"a": "/etc/hostname"}}, 422, "catalogue"),
        ({"fields": "a:str", "reader": {"name": "x", "content": "no reader"}}, 400, "reader"),
        ({"fields": "a:str", "reader": True}, 400, "no labels"),
        ({"fields": "a:str", "modelType": "none"}, 400, "nobody to read"),
        ({"fields": "a:str", "perFile": {"b.csv": {}}}, 400, "not among"),
        ({"task": "never named"}, 404, "no such task"),
    ],
)
def test_what_cannot_work_is_refused_at_once(service, body, status, cause):
    response = service.post("/api/extract", texts=["Hola"], **body)
    assert (response.status_code, cause in response.json()["error"]) == (status, True)


def test_a_preview_reads_a_file_by_its_own_options(service):
    files = [{"name": name, "content": "text,nota\nHola a todos,Mandad 3 gomas\n"} for name in ("a.csv", "b.csv")]
    own = {"a.csv": {"textColumn": "nota"}}
    [shown] = service.post("/api/preview", files=files[:1], perFile=own).json()["files"]
    assert shown["text_column"] == "nota"
    assert service.post("/api/preview", files=files, perFile=own).status_code == 400


def test_the_workbench_and_the_sheets_refuse_what_is_not_there(service, model):
    model.script(reader)
    service.ended(job := service.submit(texts=["21 tizas", "3 folios"], fields=FIELDS))
    sheet = [{"name": "a.csv", "content": "texto,a\nHola,1\n"}]
    answers = [
        *(service.get(f"{job}/{route}") for route in ("rows?at=9", "rows/0/parts/0", "lines?sorted=item")),
        *(service.get(f"/api/{route}") for route in ("labels?task=nadie", "labels/999/value?field=a&words=b")),
        service.post(f"{job}/review", positions=[1, 9], verdict="refuse"),
        *(service.post("/api/fill", files=files) for files in ([], sheet, [{"name": "a.xlsx", "content": "PK"}])),
        service.post("/api/suggest"),
        service.post("/api/learn", fields="b:int", files=sheet, columns={"c": "a"}),
    ]
    assert [one.status_code for one in answers] == [404, 404, 422, 404, 404, 404, 400, 400, 400, 400, 400]
    for search in ({"sort": "nada"}, {"sort": "quantity", "descending": True}, {"q": "31/02/2026", "field": "item"}):
        assert service.get(f"{job}/lines", params=search).json()["lines"] == ([] if "q" in search else [[0, 0], [1, 0]])
    assert service.get(job).json()["result"]["saved"] == 1


def test_a_doubtful_record_is_kept_for_review_and_found_by_its_field(client, model):
    model.script(lambda request: order("gomas", 9) if "9 gomas" in request.prompt else order("tizas", 2))
    job = client.extract(
        ["9 gomas", "2 tizas"],
        fields=FIELDS,
        rule=["quantity < 5"],
        compute={"twice": "2 * quantity"},
        keep_doubtful=True,
    )
    records = [row["records"][0] for row in client.rows(client.wait(job))]
    assert [(one["data"]["twice"], one["review"]) for one in records] == [(18, ["quantity"]), (4, [])]
    assert [row["text"] for row in client.rows(job, q="18", field="twice")] == ["9 gomas"]
    assert [row["text"] for row in client.rows(job, doubted=True)] == ["9 gomas"]


def test_a_download_is_appended_to_and_has_a_row_for_each_item(client, model, tmp_path):
    model.script(lambda request: {"words": request.last.split()})
    for texts in (["uno dos"], ["uno dos", "tres"]):
        job = client.wait(client.extract(texts, fields="words:list[str]"))
        client.download(job, tmp_path / "out.csv", append=True, rows_from="words")
    assert [row["words"] for row in table(tmp_path / "out.csv")] == ["uno", "dos", "tres"]


def test_rows_are_found_by_confidence_and_in_a_job_that_has_no_words_stored(service, model):
    def answer(request):
        item = request.last.split()[1]
        return Say(
            f'{{"item": "{item}"}}', logprobs=[('{"item": "', 0), (item, -1.0 if item == "ñus" else 0), ('"}', 0)]
        )

    model.script(answer)
    service.ended(job := service.submit(texts=["3 ñus", "4 yaks 🐂"], fields="item:str", minConfidence=0))
    with closing(sqlite3.connect(service.ledger)) as ledger, ledger:
        ledger.execute("UPDATE job_rows SET (words, facts, confidence) = (NULL, NULL, NULL)")

    def found(**search):
        return [row["position"] for row in service.get(f"{job}/rows", params=search).json()["rows"]]

    assert [found(confidenceUnder=0.9), found(q="NUS"), found(q="🐂"), found(q="%"), found(q="2")] == [
        [0],
        [0],
        [1],
        [],
        [1],
    ]


def test_only_the_page_gets_messages_in_its_language(service, model):
    model.script(lambda request: Fault(400) if "mal" in request.last else reader(request))
    assert "HTTP 400" in (english := service.ended(job := service.submit(texts=["Va mal"], fields=FIELDS))["error"])
    assert service.get(job, headers={"Accept-Language": "es"}).json()["error"] == english
    assert "ha respondido con HTTP 400" in service.get(job, headers={"X-Cotejar-Language": "es"}).json()["error"]
