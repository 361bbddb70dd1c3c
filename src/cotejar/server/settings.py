"""What the operator allows. Nothing in a request can widen it."""

import ipaddress
import re
from collections.abc import Mapping
from functools import cached_property
from typing import cast

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.models.hosted.providers import PROVIDERS
from cotejar.models.registry import NO_MODEL, open_model, require_price
from cotejar.models.wrappers.budget import Totals
from cotejar.options import RunOptions, ServiceOptions, Settings, declared
from cotejar.run import options_with_model
from cotejar.sandbox.base import MEGABYTE, SandboxLimits
from cotejar.server.errors import Refusal

DEFAULT_MAX_CALLS = 250_000
MAX_JSON_BYTES = 8 * MEGABYTE
MAX_REQUESTS_AT_ONCE = 512
MAX_UPLOADS_AT_ONCE = 4
# Of the largest size, in the temporary folder.
MAX_UPLOADS_WAITING = 32
SHORTEST_TOKEN = 16

_MODEL_NAME = re.compile(r"\w[\w.:@/+-]{0,199}", re.ASCII)


class ServiceSettings:
    def __init__(self, options: RunOptions, service: ServiceOptions) -> None:
        """`service` has the defaults filled in, as the command gives it."""
        self.options, self.run = options, Settings.of(options)
        self.host, self.token = service["host"], service.get("token")
        self.allowed_hosts, self._allowed_models = service.get("allow_host", []), service.get("allow_model", [])
        self.code, self.sandbox = service["enable_code"], service["sandbox"]
        self.limits = SandboxLimits(seconds=service["sandbox_timeout"], memory_mb=service["sandbox_memory"])
        self.max_upload_mb, self.max_queue = service["max_upload_mb"], service["max_queue"]
        self.jobs_at_once = service["jobs"]
        self.totals = Totals(
            service.get("total_calls"), service.get("total_tokens"), service.get("total_cost"), service["total_per"]
        )

    def check(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise InputError(tr("A token is letters, digits and punctuation, with no spaces or accents."))
        if self.is_reachable and len(self.token or "") < SHORTEST_TOKEN:
            raise InputError(
                tr(
                    "Other machines could reach this service, so it needs a token of {least} "
                    "characters or more. Set COTEJAR_TOKEN to one, or leave out that, --token and --no-token to "
                    "have one made.",
                    least=SHORTEST_TOKEN,
                )
            )
        for spec in filter(None, [*self.models, self.run.fallback]):
            model = open_model(spec, base_url=self.run_options(spec).get("base_url"))
            if self.totals.cost is not None and not spec.endswith("*") and not self.run_options(spec).get("price"):
                require_price(model, "total")
        if self.run.base_url and not any(self.run_options(spec).get("base_url") for spec in self.models):
            raise InputError(tr("--base-url needs the name of a model on that server: add --model openai:NAME."))

    @property
    def is_reachable(self) -> bool:
        """From other machines."""
        return bool(self.allowed_hosts) or not is_loopback(self.host)

    @cached_property
    def models(self) -> list[str]:
        """`PROVIDER:*` stands for every model of a hosted provider."""
        own = _normal(self.run.model)
        provider = own.partition(":")[0]
        listed = [f"{name}:*" if name in PROVIDERS else name for name in map(_normal, self._allowed_models)]
        return list(dict.fromkeys([own, *(listed or [f"{provider}:*"] * (provider in PROVIDERS))]))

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
            raise Refusal(
                403, tr("That model is not enabled. The service has {models}.", models=", ".join(self.models))
            )
        return spec

    def named(self, spec: str) -> str:
        kind, _, name = spec.partition(":")
        return self.model(kind, name)

    def second_model(self, spec: str, first: RunOptions) -> str:
        """One to escalate to. A run has one address, and gives it only to the provider that it belongs to."""
        model = self.named(spec)
        own = self.run_options(model)
        if any(own.get(name) and not first.get(name) for name in ("base_url", "http_header", "extra_body")):
            fault = tr("{model} is on this service's own server, and can't be the second model of that run.")
            raise Refusal(403, fault.format(model=model))
        return model

    def run_options(self, model: str, asked: Mapping[str, float | str | None] | None = None) -> RunOptions:
        """The operator's budgets are those of each job or request. A caller may ask for less."""
        options: dict[str, object] = {**options_with_model(self.options, self.models[0], model)}
        if self.run.max_calls is None:
            options["max_calls"] = DEFAULT_MAX_CALLS
        for name, value in (asked or {}).items():
            most = getattr(self.run, name) if options.get(name) is None else options[name]
            if isinstance(value, int | float) and isinstance(most, int | float) and value > most:
                fault = tr("{value:g} is more than this service allows: it runs with {option} {most:g}.")
                raise Refusal(403, fault.format(value=value, option=declared(RunOptions)[name].flag, most=most))
            options |= {} if value is None else {name: value}
        return cast(RunOptions, options)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _normal(spec: str) -> str:
    kind, _, name = spec.partition(":")
    return f"{kind.strip().lower()}:{name.strip()}".removesuffix(":")
