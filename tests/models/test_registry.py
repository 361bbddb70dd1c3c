"""No test here makes a call, except to the scripted server."""

import subprocess
import sys
from dataclasses import replace

import pytest

from cotejar import AuthenticationFailed, InputError
from cotejar.models.hosted.model import HostedModel
from cotejar.models.hosted.providers import PROVIDERS, locate
from cotejar.models.hosted.transport import Transport
from cotejar.models.registry import open_model
from tests.support.asking import ask


@pytest.mark.parametrize("spec", ["", "gpt-4o", "openai", "openai:", "replay:", "mistral:large"])
def test_a_bad_spec_lists_the_forms(spec):
    with pytest.raises(InputError, match=r"openai:NAME.*replay:FILE"):
        open_model(spec)


def test_a_spec_is_read_as_people_type_it():
    assert open_model(" Ollama: qwen3:4b ").name == "ollama:qwen3:4b"


def test_a_base_url_is_not_ignored_for_the_embedded_model(server):
    with pytest.raises(InputError, match="openai:NAME"):
        open_model("local", base_url=server.url)


def test_opening_needs_no_key_and_imports_no_sdk():
    program = (
        "import sys; from cotejar.models.registry import open_model;"
        "[open_model(f'{name}:x') for name in ('openai', 'anthropic', 'gemini', 'openrouter', 'ollama')];"
        "print(*sorted({'openai', 'anthropic', 'aiohttp', 'genai_prices'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip() == b""


@pytest.mark.parametrize(
    ("spec", "given", "endpoint"),
    [
        ("openai:x", "http://Box.test:8080/v1/", "http://box.test:8080/v1"),
        ("openai:x", " http://box.test/v1/chat/completions ", "http://box.test/v1"),
        ("openai:x", "https://ana:hunter2@box.test/v1?key=hunter2#top", "https://box.test/v1"),
        ("anthropic:x", "http://box.test/v1/messages", "http://box.test"),
        ("ollama:x", "http://box.test:1/v1", "http://box.test:1"),
        ("ollama:x", "box.test", "http://box.test:11434"),
    ],
)
def test_the_endpoint_is_tidy_and_holds_no_credentials(spec, given, endpoint):
    assert open_model(spec, base_url=given).endpoint == endpoint


@pytest.mark.parametrize(
    "url", ["box.test:8080", "ftp://box.test", "http://", "http://a:hunter2@b:x", "http://[hunter2"]
)
def test_a_bad_base_url_is_refused_without_quoting_it(url):
    with pytest.raises(InputError, match="--base-url") as caught:
        open_model("openai:x", base_url=url)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__context__ is None


def test_the_usual_variable_gives_the_address_unless_the_option_does(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://one.test/v1")
    assert open_model("openai:x").endpoint == "http://one.test/v1"
    assert open_model("openai:x", base_url="http://two.test/v1").endpoint == "http://two.test/v1"
    assert open_model("gemini:x").endpoint == PROVIDERS["gemini"].url


def test_another_providers_address_never_gets_this_ones_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "of-openai")
    monkeypatch.setenv("OPENROUTER_API_KEY", "of-openrouter")
    assert locate(PROVIDERS["openai"], PROVIDERS["openrouter"].url).headers() == {
        "Authorization": "Bearer of-openrouter"
    }
    with pytest.raises(InputError, match="openrouter:NAME"):
        locate(PROVIDERS["anthropic"], PROVIDERS["openrouter"].url)


@pytest.mark.parametrize("name", [name for name in PROVIDERS if not PROVIDERS[name].key_header])
def test_each_provider_sends_its_own_key_and_no_other(server, monkeypatch, name):
    for provider in PROVIDERS.values():
        monkeypatch.setenv(provider.key_variables[0], f" secret-{provider.name}\n")
    for variable in ("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, "secret-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret-openai")
    server.script("ok")
    ask(open_model(f"{name}:x", base_url=server.url))
    headers = server.requests[0].headers
    assert headers["authorization"] == f"Bearer secret-{name}"
    assert {value.split()[-1] for value in headers.values() if "secret" in value} == {f"secret-{name}"}


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_custom_server_needs_no_key(server, name):
    server.script("ok")
    assert ask(open_model(f"{name}:x", base_url=server.url)).text == "ok"
    assert "authorization" not in server.requests[0].headers


def test_credentials_in_the_url_reach_the_server(server):
    server.script("ok")
    ask(open_model("openai:x", base_url=server.url.replace("//", "//ana:a%40b@") + "?api-version=1"))
    assert server.requests[0].headers["authorization"] == "Basic YW5hOmFAYg=="
    assert server.requests[0].path == "/v1/chat/completions?api-version=1"


@pytest.mark.parametrize("key", ["", "“pasted”"])
def test_a_provider_is_not_called_without_a_usable_key(server, monkeypatch, key):
    monkeypatch.setenv("GEMINI_API_KEY", key)
    address = replace(locate(PROVIDERS["gemini"], None), url=server.url)
    with pytest.raises(AuthenticationFailed, match="GEMINI_API_KEY"):
        ask(HostedModel("gemini:x", "x", address, Transport(address, 5)))
    assert not server.requests


def test_the_model_none_loads_nothing_and_refuses_to_be_asked():
    model = open_model(" None ")
    assert (model.name, model.price(10, 10)) == ("none", 0)
    with pytest.raises(InputError, match="needs a language model"):
        ask(model)
