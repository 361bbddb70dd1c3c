"""What every model promises its callers."""

import json
import secrets
import socket
import subprocess
import time
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest

from cotejar import AuthenticationFailed, PromptTooLong
from cotejar.errors import PrefillRefused
from cotejar.model import Stop
from cotejar.models.recording import Recorder
from cotejar.models.registry import open_model
from tests.support.asking import ask, ask_all, request
from tests.support.programs import require_program
from tests.support.scripted import Fault, Say

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHOICE = {
    "type": "object",
    "properties": {"item": {"enum": ["lápiz", "tiza"]}, "urgent": {"type": "boolean"}},
    "required": ["item", "urgent"],
    "additionalProperties": False,
}
RECORD = request("Necesito un lápiz. Answer in JSON.", schema=CHOICE, logprobs=True)
CUT = request("Count from one to fifty.", cap=3)
PREFILLED = request("Necesito un lápiz. Answer in JSON.", schema=CHOICE, prefill='{"item": "l')
TOO_LONG = request("uno dos tres " * 10_000)


def behave(received):
    if len(received.prompt) > 100_000:
        return Fault(400, code="context_length_exceeded")
    if received.cap == CUT.max_output_tokens:
        return Say("One, two", stop="length", output_tokens=received.cap)
    text = '{"item": "lápiz", "urgent": false}'.removeprefix(received.prefill)
    return Say(text, logprobs=[(character, -0.1) for character in text])


@pytest.fixture(scope="module")
def llama_server(tmp_path_factory):
    """A real llama.cpp server: its URL and its key."""
    from cotejar.models.embedded.weights import ensure_gguf

    program, key = require_program("llama-server"), secrets.token_hex()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = f"--host 127.0.0.1 --port {port} --api-key {key} --ctx-size 1024 --parallel 1 --threads 1 --offline"
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("wb") as output:
        command = [program, "--model", ensure_gguf(SMALL_MODEL), *settings.split()]
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not _healthy(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1", key
    finally:
        process.kill()
        process.wait()


def _healthy(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@pytest.fixture(
    params=[
        "openai:gpt-4o-mini",
        "anthropic:claude-haiku-4-5",
        "ollama:test",
        "replay",
        pytest.param("local", marks=pytest.mark.embedded),
        pytest.param("llama-server", marks=pytest.mark.embedded),
    ]
)
def model(request, server, tmp_path, monkeypatch):
    server.script(behave)
    if request.param == "local":
        return open_model(f"local:{SMALL_MODEL}")
    if request.param == "llama-server":
        url, key = request.getfixturevalue("llama_server")
        monkeypatch.setenv("OPENAI_API_KEY", key)
        return open_model("openai:small", base_url=url)
    if request.param == "replay":
        source, path = open_model("anthropic:claude-haiku-4-5", base_url=server.url), tmp_path / "replies.jsonl"
        recorder, requests = Recorder(path), (RECORD, CUT, PREFILLED, TOO_LONG)
        for one, reply in zip(requests, ask_all(source, *requests), strict=True):
            recorder.add(source, one, "too_long" if isinstance(reply, PromptTooLong) else reply)
        return open_model(f"replay:{path}")
    return open_model(request.param, base_url=server.url)


def assert_is_record(text):
    value = json.loads(text)
    assert list(value) == ["item", "urgent"]
    assert value["item"] in ("lápiz", "tiza")


def test_the_contract(model):
    identity = (model.name, model.endpoint, model.traits)
    record, cut, prefilled, too_long = ask_all(model, RECORD, CUT, PREFILLED, TOO_LONG, together=True)

    assert record.stop is Stop.END
    assert_is_record(record.text)
    assert "".join(piece for piece, _ in record.logprobs) in ("", record.text)
    assert all(logprob <= 0 for _, logprob in record.logprobs)

    assert (cut.stop, cut.logprobs) == (Stop.LENGTH, ())
    assert cut.text.strip()
    assert cut.usage.output_tokens <= CUT.max_output_tokens

    if model.traits.prefill:
        assert_is_record(PREFILLED.prefill + prefilled.text)
    else:
        assert isinstance(prefilled, PrefillRefused)

    assert isinstance(too_long, PromptTooLong)

    for usage in (record.usage, cut.usage):
        assert usage.calls == 1
        assert min(usage.input_tokens, usage.output_tokens) > 0
        price = model.price(usage.input_tokens, usage.output_tokens)
        assert usage.cost is None if price is None else usage.cost <= price

    assert (model.name, model.endpoint, model.traits) == identity


@pytest.mark.embedded
def test_a_real_server_gives_logprobs_and_refuses_a_wrong_key(llama_server, monkeypatch):
    url, key = llama_server
    monkeypatch.setenv("OPENAI_API_KEY", key)
    reply = ask(open_model("openai:small", base_url=url), RECORD)
    assert "".join(piece for piece, _ in reply.logprobs) == reply.text
    monkeypatch.setenv("OPENAI_API_KEY", "wrong")
    with pytest.raises(AuthenticationFailed):
        ask(open_model("openai:small", base_url=url))
