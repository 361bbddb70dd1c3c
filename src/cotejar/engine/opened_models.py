"""Opens the models that a run names, giving each only the address, secrets and price that are meant for it."""

from cotejar.core.errors import InputError
from cotejar.core.model import Model
from cotejar.engine.hosting import Host
from cotejar.engine.options import RunOptions, Settings
from cotejar.models.absent import NO_MODEL
from cotejar.models.providers import PROVIDERS
from cotejar.models.registry import open_model, require_price
from cotejar.models.tuning import Tuning


class Opener:
    def __init__(self, settings: Settings, host: Host) -> None:
        self._settings = settings
        self._pool = host.pool
        self._has_total_cost = host.total_budget is not None and host.total_budget.totals.cost is not None
        # --base-url belongs to one provider, so that another's key is never sent to that server.
        self._url_owner = url_owner(settings.model)
        self._url_unused = _provider(settings.model) == "local" and settings.base_url is not None
        self._first_hosted: str | None = None

    def open(self, spec: str) -> Model:
        takes_url = _provider(spec) == self._url_owner
        base_url = self._settings.base_url if takes_url else None
        model = open_model(
            spec, base_url=base_url, timeout=self._settings.timeout, pool=self._pool, tuning=self._tuning_for(spec)
        )
        if self._settings.max_cost is not None or self._has_total_cost:
            require_price(model, "total" if self._settings.max_cost is None else "max")
        self._url_unused &= not takes_url
        return model

    def refuse_unused(self) -> None:
        """For the first request: until then, the job may still open a model that the address is meant for."""
        if self._url_unused:
            raise InputError("--base-url needs the name of a model on that server: add --model openai:NAME.")
        has_own = self._settings.extra_body or self._settings.http_header
        if has_own and not self._first_hosted and _provider(self._settings.model) == "local":
            raise InputError("--extra-body and --http-header are for a hosted model: add --model openai:NAME.")

    def _tuning_for(self, spec: str) -> Tuning:
        """Headers and fields may hold secrets, so they go to one provider. A price is that of one model."""
        settings = self._settings
        if _provider(spec) in ((self._url_owner,) if settings.base_url else PROVIDERS):
            self._first_hosted = self._first_hosted or spec
        if _provider(spec) != _provider(self._first_hosted or ""):
            return Tuning(settings.reasoning_effort)
        price = settings.price if spec == self._first_hosted else None
        return Tuning(settings.reasoning_effort, settings.extra_body, settings.http_header, price)


def options_with_model(options: RunOptions, own_model: str, model: str) -> RunOptions:
    """For a run with another model than the options were given for, less what belongs to that one."""
    changed: RunOptions = {"model": model}
    if _provider(model) != url_owner(own_model):
        # Neither may get the other's secrets. Nor may the fallback, without its address, go to the provider's own.
        changed |= {"base_url": None, "extra_body": None, "http_header": None}
        if options.get("base_url") or options.get("extra_body") or options.get("http_header"):
            changed["fallback"] = None
    if model != own_model:
        changed["price"] = None
    return options | changed


def url_owner(main_model: str) -> str:
    provider = _provider(main_model)
    return "openai" if provider in ("local", "replay", NO_MODEL) else provider


def _provider(spec: str) -> str:
    return spec.partition(":")[0].strip().lower()
