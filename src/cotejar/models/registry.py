"""From what `--model` says to a model."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar, cast

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.model import Model, ModelSpec, Reply, Request
from cotejar.models.hosted.providers import PROVIDERS, locate
from cotejar.options import Tuning

T = TypeVar("T")

NO_MODEL = "none"


class _AbsentModel(Model):
    """For jobs that a learnt reader does alone."""

    name = NO_MODEL

    async def complete(self, request: Request) -> Reply:
        raise InputError(
            tr(
                "This needs a language model, and --model none loads none: it is for extracting with a "
                "learnt --reader. Name a model, or leave --model out for the embedded one."
            )
        )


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
        from cotejar.models.function import FunctionModel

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
        return HostedModel(
            f"{kind}:{target}", target, address, pool.get(route, lambda: Transport(address, timeout)), tuning
        )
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
