import json

import pytest

import cotejar
from tests.support.continuing import cut_then_finished
from tests.support.orders import FIELDS, reader
from tests.support.scripted import Fault

WHOLE = '{"colours": ["red", "green"]}'


@pytest.fixture
def client(service):
    with cotejar.Client(service.url) as opened:
        yield opened


def test_cut_json(client, model):
    model.script(cut_then_finished(WHOLE, 23))
    assert [client.is_incomplete(text) for text in (WHOLE, WHOLE[:23], "[" + "1," * 50_000)] == [False, True, True]
    closed, continued = client.attempt_repair(WHOLE[:23]), client.continue_generation(WHOLE[:23], model_id="test")
    assert (closed.complete_json, closed.partial) == ({"colours": ["red"]}, True)
    assert (continued.complete_json, continued.partial) == (json.loads(WHOLE), False)
    assert client.conversation("Colours?")["json"] == json.loads(WHOLE)


def test_a_job(client, model, tmp_path):
    model.script(reader)
    (tmp_path / "in.txt").write_text("3 lápices\nHola\n", "utf-16")
    job = client.wait(client.extract(["4 gomas"], files=[tmp_path / "in.txt"], fields=FIELDS))
    assert [row["status"] for row in client.rows(job)] == ["saved", "rejected", "saved"]
    client.download(job, tmp_path / "out.json")
    assert [row["item"] for row in json.loads((tmp_path / "out.json").read_bytes())] == ["lápices", "gomas"]


def test_failures_and_refusals_raise(client, model):
    model.script(Fault(400))
    with pytest.raises(cotejar.ServiceError, match="HTTP 400"):
        client.continue_generation('["fail", "s')
    with pytest.raises(cotejar.ServiceError, match="no such job") as raised:
        client.job("nothing")
    assert raised.value.status == 404


def test_a_held_text_is_let_in(client, model, tmp_path, caplog):
    model.script(reader)
    (first := tmp_path / "a.txt").write_text("11 gomas\n12 reglas\n")
    (second := tmp_path / "b.txt").write_text("13 tizas\n11 gomas\n14 folios\n")
    job = client.wait(client.extract(files=[first, second], fields=FIELDS))
    [held] = client.rows(job, reason="duplicate")
    client.let_in(job, held["position"])
    assert len(list(client.rows(client.wait(job), "saved"))) == 5

    earlier, later = (client.wait(client.extract(files=file, fields=FIELDS)) for file in (first, second))
    for let_in, count in ((False, 4), (True, 5)):
        saved = tmp_path / f"{let_in}.json"
        for job in (earlier, later):
            client.download(job, saved, append=True, let_in=let_in)
        assert len(json.loads(saved.read_text())) == count
    assert "b.txt:2" in caplog.text
