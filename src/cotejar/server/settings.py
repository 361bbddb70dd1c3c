"""What the operator allows. Nothing in a request can widen it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from types import SimpleNamespace
from typing import Any, cast

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.models.hosted.providers import PROVIDERS
from cotejar.models.registry import NO_MODEL, open_model, options_with_model, require_price
from cotejar.models.wrappers.budget import Totals
from cotejar.options import RunOptions, ServiceOptions, Settings, declared
from cotejar.sandbox.base import MEGABYTE, SandboxLimits
from cotejar.server.replies import Refusal
from cotejar.server.requests import WithModel

MAX_JSON_BYTES = 8 * MEGABYTE
_DEFAULT_MAX_CALLS = 250_000
_SHORTEST_TOKEN = 16
_MODEL_NAME = re.compile(r"\w[\w.:@/+-]{0,199}", re.ASCII)
_NEEDS_A_TOKEN = tr(
    "Other machines could reach this service, so it needs a token of {least} characters or more. Set COTEJAR_TOKEN to "
    "one, or leave out that, --token and --no-token to have one made."
)


class ServiceSettings(SimpleNamespace):
    """It has an attribute for each of `ServiceOptions`."""

    def __init__(self, options: RunOptions, service: ServiceOptions) -> None:
        """`service` has the defaults filled in, as the command gives it."""
        unset: Any = dict.fromkeys(declared(ServiceOptions)) | {"allow_host": [], "allow_model": []}
        super().__init__(**unset | dict(service))
        self.options, self.run = options, Settings.of(options)
        self.limits = SandboxLimits(seconds=self.sandbox_timeout, memory_mb=self.sandbox_memory)
        self.totals = Totals(self.total_calls, self.total_tokens, self.total_cost, self.total_per)
        self.is_reachable = bool(self.allow_host) or not is_loopback(self.host)  # from other machines
        own = _normal(self.run.model)
        provider = own.partition(":")[0]
        listed = [f"{name}:*" if name in PROVIDERS else name for name in map(_normal, self.allow_model)]
        # The first is the default. `PROVIDER:*` stands for every model of a hosted provider.
        self.models = list(dict.fromkeys([own, *(listed or [f"{provider}:*"] * (provider in PROVIDERS))]))
        self._check()

    def _check(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise InputError(tr("A token is letters, digits and punctuation, with no spaces or accents."))
        if self.is_reachable and len(self.token or "") < _SHORTEST_TOKEN:
            raise InputError(_NEEDS_A_TOKEN.format(least=_SHORTEST_TOKEN))
        for spec in filter(None, [*self.models, self.run.fallback]):
            options = self.run_options(spec)
            model = open_model(spec, base_url=options.get("base_url"))
            if self.totals.cost is not None and not spec.endswith("*") and not options.get("price"):
                require_price(model, "total")
        if self.run.base_url and not any(self.run_options(spec).get("base_url") for spec in self.models):
            raise InputError(tr("--base-url needs the name of a model on that server: add --model openai:NAME."))

    def model(self, kind: str | None, name: str | None) -> str:
        """The model that a caller's `modelType` and `modelId` name."""
        own_kind, _, own_name = self.models[0].partition(":")
        kind = (kind or own_kind).strip().lower()
        if kind == NO_MODEL:
            return NO_MODEL
        name = (name or "").strip() or (own_name if kind == own_kind else "")
        spec = f"{kind}:{name}".removesuffix(":")
        any_name = kind in PROVIDERS and f"{kind}:*" in self.models and _MODEL_NAME.fullmatch(name)
        if not any_name and (spec not in self.models or name == "*"):
            fault = tr("That model is not enabled. The service has {models}.", models=", ".join(self.models))
            raise Refusal(403, fault)
        return spec

    def second_model(self, spec: str, first: RunOptions) -> str:
        """One to escalate to. A run has one address, and gives it only to the provider that it belongs to."""
        kind, _, name = spec.partition(":")
        own = self.run_options(model := self.model(kind, name))
        if any(own.get(option) and not first.get(option) for option in ("base_url", "http_header", "extra_body")):
            fault = tr("{model} is on this service's own server, and can't be the second model of that run.")
            raise Refusal(403, fault.format(model=model))
        return model

    def options_for(self, request: WithModel) -> RunOptions:
        return self.run_options(self.model(request.model_type, request.model_id), request.budget)

    def run_options(self, model: str, asked: Mapping[str, float | str | None] | None = None) -> RunOptions:
        """The operator's budgets are those of each job or request. A caller may ask for less."""
        options: Any = options_with_model(self.options, self.models[0], model)
        if self.run.max_calls is None:
            options["max_calls"] = _DEFAULT_MAX_CALLS
        for name, value in (asked or {}).items():
            most = getattr(self.run, name) if options.get(name) is None else options[name]
            if isinstance(value, int | float) and isinstance(most, int | float) and value > most:
                fault = tr("{value:g} is more than this service allows: it runs with {option} {most:g}.")
                raise Refusal(403, fault.format(value=value, option=declared(RunOptions)[name].flag, most=most))
            options |= {} if value is None else {name: value}
        return cast(RunOptions, options)

    def __repr__(self) -> str:
        """The token and the options may hold secrets."""
        return "ServiceSettings(...)"


@lru_cache(maxsize=64)  # every request asks
def address_of(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := address_of(host)) else host.lower() == "localhost"


def _normal(spec: str) -> str:
    kind, _, name = spec.partition(":")
    return f"{kind.strip().lower()}:{name.strip()}".removesuffix(":")
