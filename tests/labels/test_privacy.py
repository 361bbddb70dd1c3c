"""Who gets to use or see a stored label."""

import json
import sqlite3
from contextlib import closing

import pytest

import cotejar
from tests.support.browser import open_page, screenshot
from tests.support.cli import cotejar as command
from tests.support.orders import FIELDS, order, reader
from tests.support.page import paste, started
from tests.support.scripted import Fault, Say
from tests.support.service import Served

TRIP = "De Madrid a Sevilla"
FROM, TO = "city:str (Where the trip starts), note:str?", "city:str (Where the trip ends), note:str?"
SECRET = "Dos carpetas para Remedios"


@pytest.fixture
def add(tmp_path):
    def add(text, expected, *options):
        (file := tmp_path / "added.jsonl").write_text(json.dumps({"text": text, "expected": expected}))
        return command("labels", "add", file, *options, "--json").json["task"]

    return add


def city_read(server, fields, **options):
    server.script(lambda _: {"city": "Sevilla", "note": None})
    [outcome] = cotejar.extract(TRIP, fields, **options, **server.options).outcomes
    return outcome.records[0].data["city"], outcome.corrected


def test_labels_do_not_cross_to_fields_with_other_descriptions(add, server, caplog):
    name = add(TRIP, {"city": "Madrid", "note": None}, "--fields", FROM)
    assert city_read(server, "note:str?, city:str (where the trip starts.)") == ("Madrid", True)
    assert city_read(server, f"{FROM}, day:str? (Its day)") == ("Madrid", True)
    assert name not in caplog.text
    for other in (TO, f"{TO}, day:str?", "city:str, note:str?"):
        assert city_read(server, other) == ("Sevilla", False)
    assert name in caplog.text
    assert city_read(server, TO, task=name) == ("Madrid", True)


def test_labels_of_undescribed_fields_serve_each_job_until_it_has_its_own(add, server):
    add(TRIP, {"city": "Sevilla", "note": None})
    add(TRIP, {"city": "Madrid", "note": None}, "--fields", FROM)
    assert [city_read(server, FROM), city_read(server, TO)] == [("Madrid", True), ("Sevilla", True)]


def test_a_description_counts_inside_a_list_too(add, server, tmp_path):
    def stops(meaning):
        stop = {"type": "object", "properties": {"city": {"type": "string", "description": meaning}}}
        return {"type": "object", "properties": {"stops": {"type": "array", "items": stop}}}

    (schema := tmp_path / "schema.json").write_text(json.dumps(stops("Start")))
    add(TRIP, {"stops": [{"city": "Madrid"}]}, "--schema", schema)
    server.script({"stops": [{"city": "Sevilla"}]})
    found = [cotejar.extract(TRIP, stops(meaning), **server.options).records for meaning in ("Start", "End")]
    assert found == [[{"stops": [{"city": city}]}] for city in ("Madrid", "Sevilla")]


def test_a_correction_under_a_name_without_descriptions_keeps_those_of_its_job(server, tmp_path):
    with Served(*server.args) as served:
        job = served.submit(texts=[TRIP], fields=FROM, start=False)
        assert served.put(f"{job}/rows/0/correction", json={"records": [{"city": "Madrid"}]}).status_code == 200
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE labels SET task = 'fields:city,note'")
    assert [city_read(server, FROM), city_read(server, TO)] == [("Madrid", True), ("Sevilla", False)]


BARE, START, END = "city:str, note:str?", "Give the city where the trip starts.", "Give the city where it ends."


def corrected_on_the_page(server, **options):
    with Served(*server.args) as served:
        job = served.submit(texts=[TRIP], fields=BARE, start=False, **options)
        assert served.put(f"{job}/rows/0/correction", json={"records": [{"city": "Madrid"}]}).status_code == 200


@pytest.mark.parametrize("own", [START, None])
def test_a_correction_serves_only_the_instructions_of_its_job(server, caplog, own):
    corrected_on_the_page(server, instructions=own)
    [name] = [one["task"] for one in command("labels", "list", "--json").json["tasks"]]
    for told in (START, END, None):
        assert city_read(server, BARE, instructions=told) == (("Madrid", True) if told == own else ("Sevilla", False))
    assert f"--task '{name}'" in caplog.text
    assert city_read(server, BARE, instructions=END, task=name) == ("Madrid", True)


def test_a_correction_under_a_name_without_instructions_keeps_those_of_its_job(server, tmp_path):
    corrected_on_the_page(server, instructions=START)
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE labels SET task = 'fields:city,note'")
    found = [city_read(server, BARE, instructions=told) for told in (START.upper(), END, None)]
    assert found == [("Madrid", True), ("Sevilla", False), ("Sevilla", False)]


def test_a_file_of_labels_reaches_a_job_with_instructions(add, server):
    add(TRIP, {"city": "Madrid", "note": None}, "--fields", BARE)
    assert city_read(server, BARE, instructions=START) == ("Madrid", True)
    add(TRIP, {"city": "Sevilla", "note": None}, "--fields", BARE, "--instructions", END)
    found = [city_read(server, BARE, instructions=told) for told in (START, END, None)]
    assert found == [("Madrid", True), ("Sevilla", True), ("Madrid", True)]


@pytest.mark.parametrize("name", ["pedidos.jsonl", "pedidos.json"])
def test_an_export_replaces_only_what_it_writes_again(add, tmp_path, name):
    add(SECRET, order("carpetas", 2))
    (file := tmp_path / name).write_text(output := json.dumps({"_id": "1", **order("gomas", 4)}))
    assert (command("labels", "export", file).returncode, file.read_text()) == (2, output)
    command("labels", "export", file, "--overwrite")
    add("Tres tizas", order("tizas", 3))
    assert (command("labels", "export", file).returncode, file.read_text("utf-8").count("expected")) == (0, 2)


@pytest.fixture
def taught(add, server):
    """Gives whether any request has held the task's label."""
    add(SECRET, order("carpetas", 2), "--task", "pedidos")
    server.script(reader)
    return lambda: any(SECRET in request.prompt for request in server.requests)


@pytest.mark.parametrize("options", [{}, {"pack": 2}, {"escalate": "openai:second"}, {"fallback": "openai:second"}])
@pytest.mark.parametrize("send", [False, True])
def test_no_hosted_model_sees_a_label_unless_allowed(taught, server, options, send):
    def answer(request):
        if request.body["model"] == "second" or not options.keys() & {"escalate", "fallback"}:
            return reader(request)
        return Say("I can't say.") if "escalate" in options else Fault(429, retry_after=999)

    server.script(answer)
    done = cotejar.extract(
        ["4 gomas", "2 tizas"], FIELDS, task="pedidos", send_labels=send, **options, **server.options
    )
    assert (done.summary.saved, taught(), SECRET in server.requests[-1].prompt) == (2, send, send)


def test_a_reply_to_a_prompt_with_labels_still_serves_and_its_repair_sends_none(taught, server):
    def run(**options):
        return cotejar.extract(["4 gomas", "2 tizas"], FIELDS, task="pedidos", **options, **server.options)

    server.script(lambda request: reader(request) if "gomas" in request.last else Say("I can't say."))
    run(send_labels=True, repairs=0)
    server.requests.clear()
    server.script(lambda _: {"records": [order("tizas", 2)]})
    assert (run().summary.saved, len(server.requests), taught()) == (2, 1, False)


def test_the_command_says_that_it_kept_the_labels(taught, server):
    arguments = ("extract", "-", "--fields", FIELDS, "--task", "pedidos", *server.args)
    assert ("--send-labels" in command(*arguments, stdin="4 gomas").stderr, taught()) == (True, False)
    command(*arguments, "--send-labels", stdin="2 tizas")
    assert taught()


def test_the_page_sends_labels_only_once_it_is_ticked(taught, server):
    with Served(*server.args) as served:
        served.ended(served.submit(texts=["4 gomas"], fields=FIELDS, task="pedidos"))
        assert (len(server.requests), taught()) == (1, False)
        with open_page(served.url, at="/#?task=pedidos") as page:
            page.get_by_label("Also send it some of the messages").check()
            paste(page, "2 tizas")
            screenshot(page, "send-labels")
            served.ended(started(page))
    assert taught()
