"""Where a model is served, and which credentials may go there."""

import base64
import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

from cotejar.core.errors import AuthenticationFailed, InputError
from cotejar.models.providers import PROVIDERS, Provider

# What people paste after the part of the address that each protocol builds on.
_PASTED_ROUTE = {
    "openai": re.compile(r"(/chat/completions)?/*$"),
    "anthropic": re.compile(r"(/v1(/messages)?|/messages)?/*$"),
    "ollama": re.compile(r"(/v1(/chat/completions)?|/api(/chat)?)?/*$"),
}
_ANTHROPIC_VERSION = "2026-10-21"
_OPENAI_HEADERS = (("Openai-Organization", "OPENAI_ORG_ID"), ("Openai-Project", "OPENAI_PROJECT_ID"))
_OWNERS = {urlsplit(provider.url).hostname: provider for provider in PROVIDERS.values() if provider.needs_key}


@dataclass(frozen=True, slots=True)
class Address:
    provider: Provider
    url: str  # without credentials or query, so it can be shown and stored
    official: bool  # the provider's own service, not a server that speaks its protocol
    query: dict[str, str] = field(repr=False)
    login: str | None = field(repr=False)  # user:password from the URL

    @property
    def whole_url(self) -> str:
        """With its secrets, so that `locate` gives this address again."""
        login = f"{quote(self.login, safe=':')}@" if self.login else ""
        return self.url.replace("://", f"://{login}", 1) + f"?{urlencode(self.query)}" * bool(self.query)

    @property
    def variables(self) -> list[str]:
        """All that `headers` reads."""
        own = [source for _, source in _OPENAI_HEADERS] * (self.provider.name == "openai")
        return [*self.provider.key_variables, f"{self.provider.name.upper()}_CUSTOM_HEADERS", *own]

    def headers(self) -> dict[str, str]:
        """Those that the provider's SDK would take from the environment. No other provider is sent them."""
        name = self.provider.name
        headers = {"Anthropic-Version": _ANTHROPIC_VERSION} if name == "anthropic" else {}
        if name == "openai":
            headers = {header: os.environ[source] for header, source in _OPENAI_HEADERS if os.environ.get(source)}
        if name in ("openai", "anthropic"):
            lines = (line.partition(":") for line in os.environ.get(f"{name.upper()}_CUSTOM_HEADERS", "").splitlines())
            headers |= {header.strip().title(): value.strip() for header, colon, value in lines if colon}
        headers.pop("Authorization", None)
        return headers | ({"Authorization": secret} if (secret := self._authorization()) else {})

    def _authorization(self) -> str | None:
        """The Authorization header, from the URL or from this provider's own variable and no other."""
        if self.login:
            return f"Basic {base64.b64encode(self.login.encode()).decode()}"
        for variable in self.provider.key_variables:
            if key := os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise AuthenticationFailed(f"{variable} holds characters that no key has. Copy the key again.")
                return f"Bearer {key}"
        if self.official:
            raise AuthenticationFailed(f"No key for {self.provider.name}. Set {self.provider.key_variables[0]}.")
        return None


def locate(provider: Provider, base_url: str | None) -> Address:
    source, url = "--base-url", (base_url or "").strip()
    if not url and provider.url_variable:
        source, url = provider.url_variable, os.environ.get(provider.url_variable, "").strip()
    parts = _split(url or provider.url, source, provider)
    owner = _OWNERS.get(parts.hostname)
    if owner and owner is not provider and provider.name != "openai":
        raise InputError(f"{source} is an address of {owner.name}. Use --model {owner.name}:NAME.")
    # `openai:` stands for any compatible server. A known one gets its own key and settings, and others the cap
    # field that all of them read.
    provider = owner or replace(provider, cap_field="max_tokens")
    login, _, host = parts.netloc.rpartition("@")
    path = _PASTED_ROUTE[provider.protocol].sub("", parts.path, count=1)
    url = f"{parts.scheme}://{host.lower()}{path}"
    return Address(provider, url, owner is not None, dict(parse_qsl(parts.query)), unquote(login) or None)


def _split(url: str, source: str, provider: Provider) -> SplitResult:
    bare_ollama_host = provider.name == "ollama" and "://" not in url
    try:
        parts = urlsplit(f"http://{url}" if bare_ollama_host else url)
        if parts.port is None and bare_ollama_host:
            parts = parts._replace(netloc=f"{parts.netloc}:{urlsplit(provider.url).port}")
        if parts.scheme in ("http", "https") and parts.hostname and url.isprintable() and " " not in url:
            return parts
    except ValueError:
        pass  # its message quotes the URL, which may hold a password
    raise InputError(f"{source} must be a whole http or https address, such as http://localhost:8080/v1.")
