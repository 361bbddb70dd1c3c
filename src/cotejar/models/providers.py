"""The providers that `--model` can name, and how each departs from its protocol."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    protocol: Literal["openai", "anthropic", "ollama"]
    url: str
    key_variables: tuple[str, ...]
    url_variable: str | None = None
    needs_key: bool = True
    key_header: str | None = None  # for the first variable's key, if it is no bearer token
    price_table: str | None = None  # its id in genai-prices
    cap_field: str = "max_tokens"
    takes_temperature: bool = True
    takes_logprobs: bool = True
    # Sent with every request, and never stepped down from.
    fixed_fields: dict[str, Any] = field(default_factory=dict)


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "openai",
            "openai",
            "https://api.openai.com/v1",
            ("OPENAI_API_KEY",),
            url_variable="OPENAI_BASE_URL",
            price_table="openai",
            cap_field="max_completion_tokens",
        ),
        Provider(
            "azure",
            "openai",
            "",  # each resource has its own
            ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
            url_variable="AZURE_OPENAI_ENDPOINT",
            key_header="Api-Key",
            price_table="azure",
            cap_field="max_completion_tokens",
        ),
        Provider(
            "anthropic",
            "anthropic",
            "https://api.anthropic.com",
            ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
            url_variable="ANTHROPIC_BASE_URL",
            price_table="anthropic",
            takes_temperature=False,
            takes_logprobs=False,
        ),
        Provider(
            "gemini",
            "openai",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
            price_table="google",
            takes_temperature=False,
            takes_logprobs=False,
        ),
        Provider(
            "openrouter",
            "openai",
            "https://openrouter.ai/api/v1",
            ("OPENROUTER_API_KEY",),
            price_table="openrouter",
            # One plugin removes the middle of a long prompt; the other closes cut JSON as if it were whole.
            fixed_fields={
                "plugins": [
                    {"id": "context-compression", "enabled": False},
                    {"id": "response-healing", "enabled": False},
                ]
            },
        ),
        Provider(
            "ollama",
            "ollama",
            "http://127.0.0.1:11434",
            ("OLLAMA_API_KEY",),
            url_variable="OLLAMA_HOST",
            needs_key=False,
            # Otherwise it drops the start of a long prompt and answers as if it had read it all.
            fixed_fields={"truncate": False, "shift": False, "stream": False},
        ),
    )
}
