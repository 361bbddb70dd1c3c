import base64
import os
import ssl
import subprocess

import pytest

from cotejar import InputError, ModelError, ModelUnavailable, chat_json
from cotejar.models.hosted.transport import proxy_for
from cotejar.models.registry import open_model
from tests.support.asking import ask
from tests.support.programs import require_program
from tests.support.proxy import Proxy
from tests.support.scripted import ScriptedServer

# Only the test's proxy is asked for this name, and it takes every name to the scripted server.
FAR = "models.invalid"


def echo(request):
    return [request.last]


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = [require_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", f"subjectAltName=IP:127.0.0.1,DNS:{FAR}", "-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return folder / "certificate.pem"


@pytest.fixture
def tls_server(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with ScriptedServer(tls=context) as server:
        server.script(echo)
        yield server


@pytest.mark.parametrize("login", ["", "ana:s3cret"])
def test_a_proxy_is_told_the_host_and_its_own_login_and_nothing_else(tls_server, certificate, monkeypatch, login):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private")
    with Proxy(tls_server, login) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert chat_json("private", model="openai:x", base_url=f"https://{FAR}/v1?k=private").value == ["private"]
    assert proxy.heard.startswith(f"CONNECT {FAR}:443 ".encode())
    assert b"private" not in proxy.heard
    assert base64.b64encode(login.encode()) in proxy.heard
    headers = tls_server.requests[0].headers
    assert (headers["authorization"], headers["x-team"]) == ("Bearer sk-private", "private")
    assert "proxy-authorization" not in headers


def test_plain_http_to_another_machine_goes_through_the_proxy(server, monkeypatch):
    server.script(echo)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    with Proxy(server) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert chat_json("a", model="openai:x", base_url=f"http://{FAR}/v1").value == ["a"]
    assert server.requests[0].path == f"http://{FAR}/v1/chat/completions"
    assert "proxy-authorization" not in server.requests[0].headers


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_a_model_on_this_machine_is_called_without_the_proxy(server, monkeypatch, variable):
    server.script(echo)
    with Proxy(server) as proxy:
        monkeypatch.setenv(variable, proxy.url)
        assert chat_json("a", **server.options).value == ["a"]
    assert proxy.heard == b""


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [
        *((host, True) for host in ("LocalHost:1", "localhost.", "llm.localhost", "127.8.0.1", "[::1]:1", "0.0.0.0")),
        *((host, True) for host in ("[::ffff:127.0.0.1]", "gpu.office.invalid:8000", "10.1.2.3:8000")),
        *((host, False) for host in (FAR, "localhost.invalid", "127.0.0.1.invalid", "10.2.0.1")),
    ],
)
def test_which_hosts_go_without_a_proxy(monkeypatch, host, is_direct):
    monkeypatch.setenv("ALL_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".office.invalid, 10.1.0.0/16")
    assert proxy_for(f"http://{host}/v1") == (None if is_direct else "http://proxy.invalid:3128")


@pytest.mark.parametrize("proxy", ["socks5://ana:s3cret@proxy.invalid:1080", "http://ana:s3cret@proxy.invalid:port"])
def test_a_proxy_that_cant_be_used_is_named_without_its_password(monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy)
    with pytest.raises(InputError, match="ALL_PROXY must be an HTTP proxy") as error:
        proxy_for(f"https://{FAR}")
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_wants_a_login_says_so(server, monkeypatch, scheme):
    with Proxy(server, "ana:s3cret") as proxy:
        monkeypatch.setenv(f"{scheme}_proxy", proxy.url.replace("s3cret", "wrong"))
        with pytest.raises(ModelError, match=r"HTTP 407.*wants a login"):
            ask(open_model("openai:x", base_url=f"{scheme}://{FAR}/v1"))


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
    chat_json("q", model=model, base_url=server.url)
    assert server.requests[0].headers[header] == "ours"
    assert ("anthropic-version" in server.requests[0].headers) == model.startswith("anthropic")


def test_https_takes_only_a_certificate_that_is_trusted(tls_server, certificate, monkeypatch):
    assert "--max-calls" in chat_json("a", max_calls=1, **tls_server.options).error
    assert not tls_server.requests
    with pytest.raises(ModelUnavailable, match=r"not trusted.*SSL_CERT_FILE"):
        ask(open_model("openai:x", base_url=tls_server.url))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.with_name("missing.pem")))
    with pytest.raises(InputError, match=r"SSL_CERT_FILE names .*missing\.pem"):
        ask(open_model("openai:x", base_url=tls_server.url))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert chat_json("a", max_calls=1, **tls_server.options).value == ["a"]
