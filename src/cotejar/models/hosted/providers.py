"""The providers that `--model` can name, which `providers.toml` lists: their addresses, keys and prices."""

import base64
import hashlib
import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from cotejar.errors import AuthenticationFailed, InputError
from cotejar.messages import tr

# What people paste after the part of the address that each protocol builds on.
_PASTED_ROUTE = {
    "openai": re.compile(r"(/chat/completions)?/*$"),
    "anthropic": re.compile(r"(/v1(/messages)?|/messages)?/*$"),
    "ollama": re.compile(r"(/v1(/chat/completions)?|/api(/chat)?)?/*$"),
}
_ANTHROPIC_VERSION = "2026-10-21"
_OPENAI_HEADERS = (("Openai-Organization", "OPENAI_ORG_ID"), ("Openai-Project", "OPENAI_PROJECT_ID"))
_AZURE_HOST = re.compile(r".+\.(openai|cognitiveservices|services\.ai|api\.cognitive)\.(azure|microsoft)\.(com|us|cn)")
# Azure's portal shows a resource's address with any of these after it.
_AZURE_ROUTE = re.compile(r"(/openai(/deployments/[^/]+|(?P<v1>/v1))?|/api/projects/[^/]+|/models)?(/responses)?$")
_LONGEST_CALL = timedelta(hours=1)
# These fields of a request say who asks, and change no reply.
_BOOKKEEPING = re.compile(r"user|metadata|keep_alive|token|.*(api.?key|secret|password|(access|auth).?token)", re.I)


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    protocol: Literal["openai", "anthropic", "ollama"]
    url: str
    key_variables: Sequence[str]
    url_variable: str | None = None
    needs_key: bool = True
    key_header: str | None = None  # for the first variable's key, if it is no bearer token
    price_table: str | None = None  # its id in genai-prices
    cap_field: str = "max_tokens"
    takes_temperature: bool = True
    takes_logprobs: bool = True
    # Sent with every request, and never stepped down from.
    fixed_fields: dict[str, Any] = field(default_factory=dict)


_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
PROVIDERS = {name: Provider(name, **settings) for name, settings in _TABLE.items()}
_OWNERS = {urlsplit(each.url).hostname: each for each in PROVIDERS.values() if each.needs_key and each.url}


@dataclass(frozen=True, slots=True)
class Tuning:
    """What the user adds to a hosted model's calls. It may hold secrets, so no message quotes it."""

    reasoning_effort: str | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict, repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    price: tuple[float, float] | None = None  # US dollars for a million tokens, in and out
    api_key: str | None = field(default=None, repr=False)

    @property
    def fingerprint(self) -> str:
        """Of what changes the replies. Empty where nothing does, which keeps the ledger's keys as they were."""
        body = {name: value for name, value in self.extra_body.items() if not _BOOKKEEPING.fullmatch(name)}
        if not body and self.reasoning_effort is None:
            return ""
        return hashlib.sha256(json.dumps([self.reasoning_effort, body], sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Address:
    """Where a model is served, and which credentials may go there."""

    provider: Provider
    url: str  # without credentials or query, so it can be shown and stored
    official: bool  # the provider's own service, not a server that speaks its protocol
    query: dict[str, str] = field(repr=False)
    login: str | None = field(repr=False)  # user:password from the URL
    own_headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    key: str | None = field(default=None, repr=False)  # given as `api_key`

    @property
    def key_source(self) -> str:
        return "api_key" if self.key else self.provider.key_variables[0]

    def headers(self) -> dict[str, str]:
        """Those that the provider's SDK would take from the environment. No other provider is sent them."""
        name = self.provider.name
        headers = {"Anthropic-Version": _ANTHROPIC_VERSION} if name == "anthropic" else {}
        if name == "openai":
            headers = {header: os.environ[source] for header, source in _OPENAI_HEADERS if os.environ.get(source)}
        lines = (line.partition(":") for line in os.environ.get(f"{name.upper()}_CUSTOM_HEADERS", "").splitlines())
        headers |= {header.strip().title(): value.strip() for header, colon, value in lines if colon}
        headers.pop("Authorization", None)
        own = dict(self.own_headers)
        return headers | ({} if own.keys() & {"Authorization", self.provider.key_header} else self._key()) | own

    def _key(self) -> dict[str, str]:
        """Its header, from the caller, the URL or this provider's own variable, and no other."""
        if self.login and not self.key:
            return {"Authorization": f"Basic {base64.b64encode(self.login.encode()).decode()}"}
        provider, first = self.provider, self.provider.key_variables[0]
        for variable in provider.key_variables:
            if key := self.key or os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):
                    message = tr("{variable} holds characters that no key has. Copy the key again.")
                    raise AuthenticationFailed(message.format(variable=variable))
                header = provider.key_header if variable == first else None
                return {header: key} if header else {"Authorization": f"Bearer {key}"}
        if self.official and not self.own_headers:
            message = tr("No key for {provider}. Set {variable}.")
            raise AuthenticationFailed(message.format(provider=provider.name, variable=first))
        return {}


def locate(provider: Provider, base_url: str | None, model: str = "") -> Address:
    source, url = "--base-url", (base_url or "").strip()
    if not url and provider.url_variable:
        source, url = provider.url_variable, os.environ.get(provider.url_variable, "").strip()
    if not (url or provider.url):
        message = tr("Set {variable}, or give --base-url, such as https://NAME.openai.azure.com.")
        raise InputError(message.format(variable=provider.url_variable))
    parts = _split(url or provider.url, source, provider)
    owner = _OWNERS.get(parts.hostname)
    if owner and owner is not provider and provider.name != "openai":
        message = tr("{source} is an address of {name}. Use --model {name}:NAME.")
        raise InputError(message.format(source=source, name=owner.name))
    login, _, host = parts.netloc.rpartition("@")
    path, query = _PASTED_ROUTE[provider.protocol].sub("", parts.path, count=1), dict(parse_qsl(parts.query))
    if provider.name == "azure":
        path, query = _azure_route(path, query, model)
        is_official = bool(_AZURE_HOST.fullmatch(parts.hostname or ""))
        provider = replace(provider, cap_field="max_tokens") if "/deployments/" in path else provider
    else:
        # `openai:` stands for any compatible server. A known one gets its own key and settings, and others the cap
        # field that all of them read.
        provider, is_official = owner or replace(provider, cap_field="max_tokens"), owner is not None
    return Address(provider, f"{parts.scheme}://{host.lower()}{path}", is_official, query, unquote(login) or None)


def _azure_route(path: str, query: dict[str, str], deployment: str) -> tuple[str, dict[str, str]]:
    """The v1 API, unless a dated version is named: that has the deployment in its path."""
    route = _AZURE_ROUTE.search(path)
    assert route
    root = path[: route.start()]
    if route["v1"] or root.endswith("/v1"):
        return path.removesuffix("/responses"), query
    if version := query.get("api-version") or os.environ.get("OPENAI_API_VERSION", "").strip():
        return f"{root}/openai/deployments/{quote(deployment, safe='')}", query | {"api-version": version}
    return f"{root}/openai/v1", query


def _split(url: str, source: str, provider: Provider) -> SplitResult:
    bare_ollama_host = provider.name == "ollama" and "://" not in url
    with suppress(ValueError):  # its message quotes the URL, which may hold a password
        parts = urlsplit(f"http://{url}" if bare_ollama_host else url)
        if parts.port is None and bare_ollama_host:
            parts = parts._replace(netloc=f"{parts.netloc}:{urlsplit(provider.url).port}")
        if parts.scheme in ("http", "https") and parts.hostname and url.isprintable() and " " not in url:
            return parts
    message = tr("{source} must be a whole http or https address, such as http://localhost:8080/v1.")
    raise InputError(message.format(source=source))


class Tokens(NamedTuple):
    """Counts as the server gave them, 0 where it gave none. `input` includes the cached ones."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


class Prices:
    """What a model's tokens cost, by the user's word or the table that ships with genai-prices. Nothing is fetched."""

    def __init__(self, address: Address, model: str, given: tuple[float, float] | None) -> None:
        self._listing = address.url, address.provider.price_table, model
        in_cloud = model.endswith("cloud") or urlsplit(address.url).hostname == "ollama.com"
        self._given = given or ((0.0, 0.0) if address.provider.name == "ollama" and not in_cloud else None)

    def cost(self, tokens: Tokens, later: timedelta = timedelta()) -> float | None:
        """In US dollars. The library's own sum takes longer than a whole call."""
        if self._given:
            read, written = self._given
            # No discount for a cache, and the usual quarter more for writing to one.
            listed = {"input_mtok": read, "output_mtok": written, "cache_write_mtok": read * 1.25}
        elif entry := _price_entry(*self._listing):
            listed = vars(entry.get_prices(datetime.now(UTC) + later))
        else:
            return None

        def rate(name: str, otherwise: float = 0.0) -> float:
            price: Any = listed.get(name)
            if hasattr(price, "tiers"):  # a long prompt has other rates
                price = [price.base, *(tier.price for tier in price.tiers if tokens.input > tier.start)][-1]
            return otherwise if price is None else float(price)

        plain = rate("input_mtok")
        total = (tokens.input - tokens.cache_read - tokens.cache_write) * plain + tokens.output * rate("output_mtok")
        total += tokens.cache_read * rate("cache_read_mtok", plain)
        total += tokens.cache_write * rate("cache_write_mtok", plain)
        return round(total / 1e6 + rate("requests_kcount") / 1e3, 12)

    def most(self, read: int, written: int) -> float | None:
        """The most that a call begun now can cost: a cache may make its prompt dearer, and cheap hours may end."""
        ways = Tokens(read, written), Tokens(read, written, cache_read=read), Tokens(read, written, cache_write=read)
        costs = (self.cost(tokens, later) for tokens in ways for later in (timedelta(), _LONGEST_CALL))
        return max((cost for cost in costs if cost is not None), default=None)


@lru_cache(maxsize=256)
def _price_entry(url: str, price_table: str | None, model: str) -> Any:
    """The model at the provider that owns the address or, behind a gateway, at the one that `--model` names."""
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    table = DataSnapshot(providers=providers, from_auto_update=False)
    with suppress(LookupError):
        price_table = table.find_provider(None, None, url).id
    # Anthropic lists Mythos at the price of Fable, and the table has only some of the former.
    names = model.removeprefix("models/"), model.replace("claude-mythos-", "claude-fable-")
    for name in names if price_table else ():
        with suppress(LookupError):
            return table.find_provider_model(name, None, price_table, None)[1]
    return None
