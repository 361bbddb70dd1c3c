import pytest

from cotejar import AuthenticationFailed, InputError, ModelError
from cotejar.models.registry import open_model
from tests.support.asking import ask
from tests.support.scripted import Fault

HOST = "https://ours.openai.azure.com"
DATED = "/openai/deployments/pedidos"


@pytest.mark.parametrize(
    ("pasted", "path", "version"),
    [
        *((pasted, "/openai/v1", None) for pasted in ("", "/", "/openai", "/openai/v1/", "/api/projects/first")),
        *((f"/openai/v1/{route}", "/openai/v1", None) for route in ("chat/completions", "responses")),
        ("/team", "/team/openai/v1", None),
        ("?api-version=2024-10-21", DATED, "2024-10-21"),
        ("/openai/deployments/other/chat/completions?api-version=2024-10-21", DATED, "2024-10-21"),
        ("/openai/responses?api-version=2025-04-01-preview", DATED, "2025-04-01-preview"),
    ],
)
def test_each_address_that_the_portal_shows(pasted, path, version):
    address = open_model("azure:pedidos", base_url=HOST + pasted).address
    assert (address.url, address.query.get("api-version")) == (HOST + path, version)


def test_the_key_goes_in_its_own_header_and_a_token_as_a_bearer(server, monkeypatch):
    server.script("ok", "ok")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("v1"))
    for variable in ("OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"):
        monkeypatch.setenv(variable, variable)
    ask(open_model("azure:pedidos"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "the-key")
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    ask(open_model("azure:pedidos"))
    assert [(one.path, one.headers.get("api-key"), one.headers.get("authorization")) for one in server.requests] == [
        ("/openai/v1/chat/completions", None, "Bearer AZURE_OPENAI_AD_TOKEN"),
        (f"{DATED}/chat/completions?api-version=2024-10-21", "the-key", None),
    ]
    assert (server.requests[0].body["model"], server.requests[0].body["max_completion_tokens"]) == ("pedidos", 100)


def test_what_is_missing_is_named(server):
    with pytest.raises(InputError, match="AZURE_OPENAI_ENDPOINT"):
        open_model("azure:pedidos")
    with pytest.raises(AuthenticationFailed, match="AZURE_OPENAI_API_KEY"):
        open_model("azure:pedidos", base_url=HOST).address.headers()
    server.script(Fault(404, "The API deployment for this resource does not exist.", "DeploymentNotFound"))
    with pytest.raises(ModelError, match="Check the name in --model"):
        ask(open_model("azure:pedidos", base_url=server.url))


def test_a_deployment_is_priced_only_if_it_is_named_after_its_model():
    assert open_model("azure:gpt-6-luna", base_url=HOST).price(1000, 1000) > 0
    assert open_model("azure:pedidos", base_url=HOST).price(1000, 1000) is None
