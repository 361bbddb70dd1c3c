"""The models that one run has opened."""

from cotejar.core.errors import InputError
from cotejar.core.model import Model
from cotejar.engine.budget import Budget
from cotejar.engine.options import Settings
from cotejar.models.absent import NO_MODEL
from cotejar.models.pool import Pool
from cotejar.models.registry import open_model


class OpenedModels:
    def __init__(self, settings: Settings, budget: Budget, pool: Pool) -> None:
        self._settings = settings
        self._budget = budget
        self._pool = pool
        # --base-url belongs to one provider, so that another's key is never sent to that server.
        self._url_owner = url_owner(settings.model)
        self._url_unused = _provider(settings.model) == "local" and settings.base_url is not None
        self.main = self.open(settings.model)
        fallback = settings.fallback or NO_MODEL
        self.fallback = None if _provider(fallback) == NO_MODEL else self.open(fallback)

    def open(self, spec: str) -> Model:
        takes_url = _provider(spec) == self._url_owner
        base_url = self._settings.base_url if takes_url else None
        model = open_model(spec, base_url=base_url, timeout=self._settings.timeout, pool=self._pool)
        self._budget.check_price(model)
        self._url_unused &= not takes_url
        return model

    def refuse_unused_url(self) -> None:
        """For the first request: until then, the job may still open a model that the address is meant for."""
        if self._url_unused:
            raise InputError("--base-url needs the name of a model on that server: add --model openai:NAME.")


def url_owner(main_model: str) -> str:
    provider = _provider(main_model)
    return "openai" if provider in ("local", "replay", NO_MODEL) else provider


def _provider(spec: str) -> str:
    return spec.partition(":")[0].strip().lower()
