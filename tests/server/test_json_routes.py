import json

import pytest

from tests.support.continuing import cut_then_finished
from tests.support.scripted import Fault, Say

WHOLE = '{"colours": ["red", "green", "blue"], "count": 3}'
ASK = [{"role": "user", "content": "Colours, please."}]
SITE = "<html><script>track()</script><body><h1>Pedal</h1><p>Bicicletas para familias con niños.</p></body></html>"


@pytest.mark.parametrize(
    ("text", "status"), [('{"a": 1}', "complete"), ('{"a": [1', "truncated"), ("{a]", "malformed")]
)
def test_checking(service, text, status):
    answer = service.get("/api/continuation", params={"json": text}).json()
    assert (answer["status"], answer["isIncomplete"]) == (status, status == "truncated")


def test_closing_says_what_it_dropped(service, model):
    answer = service.post("/api/continuation", incompleteJson='{"a": [1, "b', strategy="close").json()
    assert (answer["success"], answer["completeJson"], answer["completeText"]) == (True, {"a": [1]}, '{"a": [1]}')
    assert (answer["method"], answer["partial"], answer["dropped"]["path"]) == ("closed", True, ["a", 1])
    assert not model.requests


def test_continuing_is_paid_once_and_the_site_is_only_context(service, model):
    model.script(cut_then_finished(WHOLE, 20))
    body = {"incompleteJson": WHOLE[:20], "siteUrl": f"{model.url}/site", "modelType": "openai", "modelId": "other"}
    first, second = (service.post("/api/continuation", **body).json() for _ in range(2))
    assert (first["completeJson"], first["method"], first["partial"]) == (json.loads(WHOLE), "continued", False)
    assert (first["calls"], second["calls"], second["completeText"]) == (1, 0, WHOLE)
    [request] = model.requests
    assert request.body["model"] == "other"
    assert "/site" in request.prompt


def test_a_failed_continuation_gives_no_value(service, model):
    model.script(Fault(400))
    answer = service.post("/api/continuation", incompleteJson='["only", "th').json()
    assert (answer["success"], answer["completeJson"]) == (False, None)
    assert "HTTP 400" in answer["error"]


def test_a_number_too_large_for_a_float_is_still_json(service):
    response = service.post("/api/continuation", incompleteJson='["Infinity", -1e999, ', strategy="close")
    assert '"completeJson": ["Infinity", -1e999]' in response.text


def test_malformed_json_is_refused(service):
    response = service.post("/api/continuation", incompleteJson='{"a": 1,, ')
    assert (response.status_code, response.json()["success"]) == (400, False)


@pytest.mark.parametrize("form", [{}, {"responseFormat": "json"}, {"responseFormat": "text"}])
def test_a_conversation_completes_json_and_asks_afresh(service, model, form):
    model.script(cut_then_finished(WHOLE, 20))
    for _ in range(2):
        answer = service.post("/api/conversation", messages=ASK, **form).json()
        assert (answer["success"], answer["content"], answer["json"]) == (True, WHOLE, json.loads(WHOLE))
    assert len(model.requests) == 4
    assert b"Colours, please" not in b"".join(file.read_bytes() for file in service.ledger.parent.iterdir())
    assert not [run for run in service.get("/api/runs").json()["runs"] if "chat" in run["job"]]


@pytest.mark.parametrize(
    ("said", "success"), [(Say("See [1]."), True), (Say("See [1", "length"), False), (Say("", "refusal"), False)]
)
def test_prose_is_left_as_it_is_and_succeeds_only_whole(service, model, said, success):
    model.script(said)
    answer = service.post("/api/conversation", messages=ASK).json()
    assert (answer["success"], answer["content"], answer["json"]) == (success, said.text, None)
    assert len(model.requests) == 1


def segment(name, quote):
    return {"name": name, "description": "Buy bicycles.", "needs": ["safety"], "quote": quote}


def test_segments_have_quotes_of_the_site_and_a_cut_reply_is_continued(service, model):
    whole = json.dumps({"segments": [segment("Families", "FAMILIAS con ninos"), segment("Racers", "para corredores")]})
    model.script(cut_then_finished(whole, 60))
    answer = service.post("/api/segments", content=SITE).json()
    assert (answer["success"], answer["segments"]) == (True, [segment("Families", "familias con niños")])
    assert [one["reason"] for one in answer["rejected"]] == ["not_in_source"]
    assert model.requests[0].last == "Pedal\nBicicletas para familias con niños."


@pytest.mark.parametrize(("said", "success"), [([segment("Racers", "corredores")], False), ([], True)])
def test_no_segment_is_a_success_only_if_the_model_found_none(service, model, said, success):
    model.script(said)
    answer = service.post("/api/segments", content=f"Tienda cerrada {success}.").json()
    assert (answer["success"], answer["segments"]) == (success, [])
