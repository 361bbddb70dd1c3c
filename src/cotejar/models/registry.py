"""From what `--model` says to a model."""

import asyncio
import inspect
import secrets
from collections.abc import Callable, Hashable
from dataclasses import asdict, replace
from typing import Any, TypeVar, cast

from cotejar.errors import InputError, PrefillRefused
from cotejar.messages import tr
from cotejar.model import Model, ModelSpec, Reply, Request, Stop, Usage, estimate_input_tokens, estimate_tokens
from cotejar.models.hosted.providers import PROVIDERS, Tuning, locate
from cotejar.options import RunOptions, Settings

T = TypeVar("T")

NO_MODEL = "none"


class _AbsentModel(Model):
    """For jobs that a learnt reader does alone."""

    name = NO_MODEL

    async def complete(self, request: Request) -> Reply:
        message = tr(
            "This needs a language model, and --model none loads none: it is for extracting with a "
            "learnt --reader. Name a model, or leave --model out for the embedded one."
        )
        raise InputError(message)


class FunctionModel(Model):
    """A Python function in the place of a model, for tests.

    It is sent what a hosted model is, masks included, since it may pass the messages on to one.
    """

    def __init__(self, function: Callable[[list[dict[str, str]]], object]) -> None:
        self.name = f"function:{getattr(function, '__name__', type(function).__name__)}"
        # A function can change unseen, so no other run's reply answers for it.
        self.endpoint = f"#{secrets.token_hex(8)}"
        self._function = function

    async def complete(self, request: Request) -> Reply:
        if request.prefill:
            raise PrefillRefused(tr("{name} can't continue this reply from where it stops.", name=self.name))
        reply = await asyncio.to_thread(self._call, [*map(asdict, request.messages)])
        text = await reply if inspect.isawaitable(reply) else reply
        if not isinstance(text, str):
            message = tr("{name} must return the reply's text, not {type}.")
            raise InputError(message.format(name=self.name, type=type(text).__name__))
        return Reply(text, Stop.END, Usage(1, estimate_input_tokens(request), estimate_tokens(text)))

    def _call(self, messages: list[dict[str, str]]) -> object:
        try:
            return self._function(messages)
        except StopIteration:  # as from `next(replies)`; a future can't carry it, and would never end
            raise InputError(tr("{name} has no reply left.", name=self.name)) from None


class Pool:
    """What is dear to open, kept for many runs on one event loop: connections, and an embedded model's weights."""

    def __init__(self) -> None:
        self._opened: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives is closed with its `aclose`."""
        if key not in self._opened:
            self._opened[key] = make()
        return cast(T, self._opened[key])

    async def aclose(self) -> None:
        while self._opened:
            await self._opened.popitem()[1].aclose()


def open_model(
    spec: ModelSpec,
    *,
    base_url: str | None = None,
    timeout: float = 120,
    pool: Pool | None = None,
    tuning: Tuning | None = None,
) -> Model:
    """Needs no key, network or weights: those wait for the first call. With a `pool`, close that and not the model."""
    if callable(spec):
        return FunctionModel(spec)
    pool, tuning = pool or Pool(), tuning or Tuning()
    kind, _, target = spec.partition(":")
    kind, target = kind.strip().lower(), target.strip()
    if kind == NO_MODEL and not target:
        return _AbsentModel()
    if kind == "local":
        if base_url:
            raise InputError(tr("--base-url needs the name of a model on that server: add --model openai:NAME."))
        from cotejar.models.embedded.model import LocalModel

        return pool.get((kind, target), lambda: LocalModel(target))
    if kind == "replay" and target:
        from cotejar.models.recording import ReplayModel

        return pool.get((kind, target), lambda: ReplayModel(target))
    if kind in PROVIDERS and target:
        from cotejar.models.hosted.model import HostedModel
        from cotejar.models.hosted.transport import Transport

        address = replace(locate(PROVIDERS[kind], base_url, target), own_headers=tuning.headers, key=tuning.api_key)
        route = (kind, base_url, address.url, address.own_headers, address.key, timeout)
        transport = pool.get(route, lambda: Transport(address, timeout))
        return HostedModel(f"{kind}:{target}", target, address, transport, tuning)
    forms = ", ".join(f"{name}:NAME" for name in PROVIDERS)
    message = tr(
        "{spec!r} names no model. Write local, local:small, local:ORG/REPO, local:PATH, {forms} or replay:FILE."
    )
    raise InputError(message.format(spec=spec, forms=forms))


def require_price(model: Model, prefix: str) -> None:
    if not model.traits.recorded and model.price(1, 1) is None:
        message = tr(
            "--{prefix}-cost can't be kept, because the price of {model} is not known. "
            "Give it with --price IN,OUT, or use --{prefix}-tokens or --{prefix}-calls instead."
        ).on_page(tr("The cost can't be limited, because the price of {model} is not known."))
        raise InputError(message.format(prefix=prefix, model=model.name))


class Opener:
    """Opens the models that a run names, giving each only the address, secrets and price that are meant for it."""

    def __init__(self, settings: Settings, pool: Pool, *, has_total_cost: bool = False) -> None:
        self._settings = settings
        self._pool = pool
        self._has_total_cost = has_total_cost
        # --base-url belongs to one provider, so that another's key is never sent to that server.
        self._url_owner = _url_owner(settings.model)
        self._url_unused = _provider(settings.model) == "local" and settings.base_url is not None
        self._first_hosted: ModelSpec | None = None

    def open(self, spec: ModelSpec) -> Model:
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
            raise InputError(tr("--base-url needs the name of a model on that server: add --model openai:NAME."))
        has_own = self._settings.extra_body or self._settings.http_header
        if has_own and not self._first_hosted and _provider(self._settings.model) == "local":
            raise InputError(tr("--extra-body and --http-header are for a hosted model: add --model openai:NAME."))

    def _tuning_for(self, spec: ModelSpec) -> Tuning:
        """The key, and headers and fields that may hold secrets, go to one provider. A price is one model's."""
        settings = self._settings
        if _provider(spec) in ((self._url_owner,) if settings.base_url else PROVIDERS):
            self._first_hosted = self._first_hosted or spec
        if _provider(spec) != _provider(self._first_hosted or ""):
            is_rival = self._first_hosted not in (None, settings.model) and _provider(spec) in PROVIDERS
            if settings.api_key and is_rival:
                raise InputError(tr("api_key could be for either of two providers. Set their keys in the environment."))
            return Tuning(settings.reasoning_effort)
        price = settings.price if spec == self._first_hosted else None
        return Tuning(settings.reasoning_effort, settings.extra_body, settings.http_header, price, settings.api_key)


def options_with_model(options: RunOptions, own_model: str, model: str) -> RunOptions:
    """For a run with another model than the options were given for, less what belongs to that one."""
    changed: RunOptions = {"model": model}
    if _provider(model) != _url_owner(own_model):
        # Neither may get the other's secrets. Nor may the fallback, without its address, go to the provider's own.
        changed |= {"base_url": None, "extra_body": None, "http_header": None, "api_key": None}
        if any(map(options.get, ("base_url", "extra_body", "http_header", "api_key"))):
            changed["fallback"] = None
    if model != own_model:
        changed["price"] = None
    return options | changed


def _url_owner(main_model: ModelSpec) -> str:
    provider = _provider(main_model)
    return "openai" if provider in ("local", "replay", "function", NO_MODEL) else provider


def _provider(spec: ModelSpec) -> str:
    return "function" if callable(spec) else spec.partition(":")[0].strip().lower()
