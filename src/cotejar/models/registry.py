"""From what `--model` says to a model."""

from dataclasses import replace

from cotejar.core.errors import InputError
from cotejar.core.model import Model
from cotejar.core.phrases import Phrase
from cotejar.models.absent import NO_MODEL, AbsentModel
from cotejar.models.address import locate
from cotejar.models.pool import Pool
from cotejar.models.providers import PROVIDERS
from cotejar.models.tuning import Tuning


def open_model(
    spec: str,
    *,
    base_url: str | None = None,
    timeout: float = 120,
    pool: Pool | None = None,
    tuning: Tuning | None = None,
) -> Model:
    """Needs no key, network or weights: those wait for the first call. With a `pool`, close that and not the model."""
    pool = pool or Pool()
    kind, _, target = spec.partition(":")
    kind, target = kind.strip().lower(), target.strip()
    if kind == NO_MODEL and not target:
        return AbsentModel()
    if kind == "local":
        if base_url:
            raise InputError("--base-url needs the name of a model on that server: add --model openai:NAME.")
        from cotejar.models.local.model import LocalModel

        return pool.get((kind, target), lambda: LocalModel(target))
    if kind == "replay" and target:
        from cotejar.models.recording import ReplayModel

        return pool.get((kind, target), lambda: ReplayModel(target))
    if kind in PROVIDERS and target:
        from cotejar.models.hosted import HostedModel
        from cotejar.models.transport import Transport

        address = replace(locate(PROVIDERS[kind], base_url, target), own_headers=tuning.headers if tuning else ())
        route = (kind, base_url, address.url, address.own_headers, timeout)
        return HostedModel(
            f"{kind}:{target}", target, address, pool.get(route, lambda: Transport(address, timeout)), tuning
        )
    forms = ", ".join(f"{name}:NAME" for name in PROVIDERS)
    raise InputError(
        f"{spec!r} names no model. Write local, local:small, local:ORG/REPO, local:PATH, {forms} or replay:FILE."
    )


def require_price(model: Model, prefix: str) -> None:
    if not model.traits.recorded and model.price(1, 1) is None:
        raise InputError(
            Phrase(
                f"--{prefix}-cost can't be kept, because the price of {model.name} is not known. "
                f"Give it with --price IN,OUT, or use --{prefix}-tokens or --{prefix}-calls instead.",
                f"No se puede limitar el gasto, porque no se conoce el precio de {model.name}.",
                f"The cost can't be limited, because the price of {model.name} is not known.",
            )
        )
