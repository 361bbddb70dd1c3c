import json
import secrets

import pytest

from tests.support.cli import cotejar
from tests.support.orders import FIELDS, reader
from tests.support.scripted import Say
from tests.support.service import Served

ASK = [{"role": "user", "content": "Hi"}]
TOKEN = "a-token-for-this-test"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example"},
        {"Origin": "https://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_are_refused(service, headers):
    assert service.get("/api/runs", headers={"Origin": service.url}).status_code == 200
    assert service.get("/api/runs", headers=headers).status_code == 403


@pytest.mark.parametrize(
    "args",
    [
        ("--host", "0.0.0.0", "--no-token"),
        ("--host", "0.0.0.0", "--token", "short"),
        ("--allow-host", "office", "--no-token"),
    ],
)
def test_no_other_address_is_served_without_a_token(args):
    done = cotejar("serve", *args, timeout=60)
    assert (done.returncode, "needs a token" in done.stderr) == (2, True)


def test_on_every_address_the_token_is_asked_and_only_names_are_foreign(server):
    token = secrets.token_hex(16)
    with Served(*server.args, "--host", "0.0.0.0", env={"COTEJAR_TOKEN": token}) as served:

        def status(host, token):
            headers = {"Host": host, "Authorization": f"Bearer {token}"}
            return served.get(f"http://127.0.0.1:{served.url.rpartition(':')[2]}/api/runs", headers=headers).status_code

        assert [status("192.0.2.7", token), status("192.0.2.7", "x"), status("other.example", token)] == [200, 401, 403]


def test_a_port_in_use_is_told(service):
    done = cotejar("serve", "--port", service.url.rpartition(":")[2], timeout=60)
    assert (done.returncode, "Can't listen" in done.stderr) == (2, True)


def test_a_token_guards_every_route_with_data(server):
    with Served(*server.args, "--allow-host", "office", env={"COTEJAR_TOKEN": TOKEN}) as served:
        routes = [
            (method, path) for path, item in served.get("/openapi.json").json()["paths"].items() for method in item
        ]
        wrong = {"Authorization": f"Bearer {TOKEN}x"}
        assert {served.http.request(method, path, headers=wrong).status_code for method, path in routes} == {401}
        assert (
            served.get("/api/runs", headers={"Authorization": f"Bearer {TOKEN}", "Host": "office"}).status_code == 200
        )


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"modelType": "anthropic", "modelId": "x"}, 403),
        ({"modelType": "local"}, 403),
        ({"modelType": "local", "modelId": "someone/model"}, 403),
        ({"modelType": "replay", "modelId": "recording.jsonl"}, 403),
        ({"modelId": "a\nb"}, 403),
        ({"escalate": "local:someone/model"}, 403),
        ({"maxCalls": 10**6}, 403),
        ({"baseUrl": "http://127.0.0.1:1"}, 422),
        ({"ledger": "other.sqlite"}, 422),
        ({"files": ["examples/requests.csv"]}, 422),
        ({"fields": None, "schema": "examples/schema.json"}, 422),
        ({"examples": "examples/examples.jsonl"}, 422),
        ({"fields": "examples/schema.json"}, 400),
        ({"fields": None, "schema": {"$ref": "file:examples/schema.json"}}, 400),
        ({"files": [{"name": "..", "content": "x"}]}, 400),
        ({"texts": []}, 400),
        ({"files": [{"name": "a.csv", "content": "x"}], "encoding": "undefined"}, 400),
        ({"examples": [{"text": "x", "expected": json.loads('{"a":' * 300 + "1" + "}" * 300)}]}, 400),
    ],
)
def test_callers_name_no_endpoint_path_or_download(service, model, fields, status):
    response = service.post("/api/extract", **{"texts": ["4 gomas"], "fields": FIELDS} | fields)
    assert (response.status_code, response.json()["success"]) == (status, False)
    assert (model.requests, service.get("/api/jobs").json()["jobs"]) == ([], [])


def test_a_misspelt_parameter_is_refused(service, model):
    model.script(reader)
    service.ended(job := service.submit(texts=["4 gomas"], fields=FIELDS))
    asked = ["rows?status=saved", "rows?state=saved", "download?withText=1", "download?tabel=rejects"]
    assert [service.get(f"{job}/{route}").status_code for route in asked] == [200, 422, 200, 422]
    assert service.post("/api/extract", texts=["4 gomas"], fields=FIELDS, rulez=["quantity < 2"]).status_code == 422
    service.delete(job)


def test_code_is_off_until_enabled(service):
    response = service.post("/api/code", instructions="Print 1.")
    assert (response.status_code, "--enable-code" in response.text) == (403, True)


@pytest.mark.parametrize("body", [b"{", b"[" * 100_000, b'{"messages": NaN}', b"\xff", b"[]"], ids=range(5))
def test_a_bad_body_is_a_4xx(service, body):
    for route in ("/api/conversation", "/api/extract", "/v1/chat/completions"):
        assert service.http.post(route, content=body).status_code in (400, 422)


def test_only_the_routes_that_take_files_take_a_large_body(service):
    for path, item in service.get("/openapi.json").json()["paths"].items():
        if kinds := item.get("post", {}).get("requestBody", {}).get("content"):
            status = service.http.post(path, content=b"x" * (2**23 + 1)).status_code
            assert (status != 413) == ("multipart/form-data" in kinds), path


def test_sheets_name_no_path_or_model(service, model, tmp_path):
    (private := tmp_path / "private.txt").write_text("Mandad 4 gomas")
    files = [{"name": "a.csv", "content": "archivo,item\n" + f"{private},gomas\n" * 12 + f"{private},\n"}]
    for given in ({"output": "b.csv"}, {"documents": str(tmp_path)}, {"schema": "a.py:A"}, {"modelType": "local"}):
        assert service.post("/api/fill", files=files, **given).status_code == 422
    assert "none can be read" in service.post("/api/fill", files=files, fileColumn="archivo").json()["error"]
    assert (service.post("/api/suggest", texts=["Hi"], modelType="local").status_code, model.requests) == (403, [])


def test_the_operators_limits_hold(server):
    server.script(lambda request: Say("null", delay=60) if "slow" in request.last else reader(request))
    limits = ("--max-upload-mb", 1, "--max-queue", 1, "--jobs", 1, "--max-calls", 2, "--allow-model", "openai:other")
    with Served(*server.args, *limits) as served:
        for content in (b" " * (2**20 + 1), iter([b" " * 2**19] * 3)):
            assert served.http.post("/api/extract", content=content).status_code == 413
        statuses = [
            served.post("/api/conversation", messages=ASK, modelId=name).status_code for name in ("other", "dear")
        ]
        assert statuses == [200, 403]

        job = served.submit(texts=["1 gomas", "2 gomas", "3 gomas"], fields=FIELDS)
        ended = served.ended(job)
        assert (ended["status"], ended["result"]["pending"], "--max-calls 2" in ended["error"]) == ("failed", 1, True)
        served.post(f"{job}/resume")
        assert (served.ended(job)["status"], served.ended(job)["calls"]) == ("done", 3)

        responses = [served.post("/api/extract", texts=["slow"], fields=FIELDS) for _ in range(3)]
        assert [response.status_code for response in responses] == [202, 202, 429]
        served.get("/api/continuation", params={"json": '"gomas'})
        assert "gomas" not in served.kill()


def test_a_hosted_fallback_is_not_offered_as_staying_on_the_machine():
    with Served("--model", "local", "--fallback", "openai:test") as served:
        assert served.get("/api/service").json()["embedded"] is False
