"""Who gets to use or see a stored label."""

import json
import sqlite3
from contextlib import closing

import pytest

import cotejar
from tests.support.cli import cotejar as command
from tests.support.orders import order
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


@pytest.mark.parametrize("name", ["pedidos.jsonl", "pedidos.json"])
def test_an_export_replaces_only_what_it_writes_again(add, tmp_path, name):
    add(SECRET, order("carpetas", 2))
    (file := tmp_path / name).write_text(output := json.dumps({"_id": "1", **order("gomas", 4)}))
    assert (command("labels", "export", file).returncode, file.read_text()) == (2, output)
    command("labels", "export", file, "--overwrite")
    add("Tres tizas", order("tizas", 3))
    assert (command("labels", "export", file).returncode, file.read_text("utf-8").count("expected")) == (0, 2)
