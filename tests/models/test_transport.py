import ssl
import subprocess

import pytest

from tests.engine.asking import ask_all, echo, said
from tests.support.programs import require_program
from tests.support.scripted import ScriptedServer


def test_the_proxy_of_the_environment_is_used_unless_it_is_excepted(server, monkeypatch):
    server.script(echo)
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    for excepted, path in (("", f"{server.url}/chat/completions"), ("127.0.0.1", "/v1/chat/completions")):
        monkeypatch.setenv("no_proxy", excepted)
        assert said(ask_all([path], **server.options)[0]) == [f"re {path}"]
        assert server.requests[-1].path == path


@pytest.mark.parametrize(
    ("model", "variable", "value", "header"),
    [
        ("openai:x", "OPENAI_PROJECT_ID", "ours", "openai-project"),
        ("openai:x", "OPENAI_CUSTOM_HEADERS", "A: b\nX-Team: ours", "x-team"),
        ("anthropic:x", "ANTHROPIC_CUSTOM_HEADERS", "x-team: ours", "x-team"),
    ],
)
def test_the_headers_that_a_providers_sdk_would_send(server, monkeypatch, model, variable, value, header):
    server.script(echo)
    monkeypatch.setenv(variable, value)
    ask_all(["q"], model=model, base_url=server.url)
    assert server.requests[0].headers[header] == "ours"
    assert ("anthropic-version" in server.requests[0].headers) == model.startswith("anthropic")


def test_https_takes_only_a_certificate_that_is_trusted(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = [require_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ScriptedServer(tls=context) as server:
        server.script(echo)
        assert (said(ask_all("a", max_calls=1, **server.options)[0]), server.requests) == (["BudgetExceeded"], [])
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert said(ask_all("a", max_calls=1, **server.options)[0]) == ["re a"]
