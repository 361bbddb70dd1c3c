"""The embedded model: llama.cpp in this process, loaded at the first call."""

import asyncio
import os
import sys
from importlib.metadata import version
from typing import TYPE_CHECKING

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.model import Model, Reply, Request, Traits
from cotejar.models.embedded.engine import CONTEXT_TOKENS, Engine
from cotejar.models.embedded.profile import profile_of
from cotejar.models.embedded.weights import builtin, check_library, check_memory, ensure_gguf, identity
from cotejar.models.hub import cache_folder

if TYPE_CHECKING:
    from cotejar.models.embedded.batch import Batch

_MOST_THREADS = 512


class LocalModel(Model):
    def __init__(self, target: str) -> None:
        self._target = target
        self._builtin = builtin(target)
        self._profile = profile_of(self._builtin.repository if self._builtin else target)
        self.name = self._builtin.name if self._builtin else f"local:{target}"
        self.endpoint = identity(target)
        self.traits = Traits(
            embedded=True, prefill=True, context_tokens=CONTEXT_TOKENS, form_threshold=self._profile.threshold
        )
        self._batch: Batch | None = None
        self._loading = asyncio.Lock()

    async def complete(self, request: Request) -> Reply:
        from cotejar.models.embedded.writing import write

        async with self._loading:
            self._batch = batch = self._batch or await self._load()
        if request.form:
            return await request.form.fill(batch, request, self._profile)
        return await write(batch, request)

    async def _load(self) -> "Batch":
        from cotejar.models.embedded import library
        from cotejar.models.embedded.batch import Batch, States

        check_library()
        if self._builtin:
            check_memory(self._builtin)
        threads, weights = _threads(), await asyncio.to_thread(ensure_gguf, self._target)
        engine: Engine | None = await asyncio.to_thread(library.load, weights, threads)
        if not engine:
            from cotejar.models.embedded.server import Server

            engine = await (await asyncio.to_thread(Server, weights, threads)).started()
        maker = f"{version('xllamacpp')} {type(engine).__name__} {identity(str(weights))}"
        return Batch(engine, States(cache_folder() / "states", maker))

    async def aclose(self) -> None:
        if batch := self._batch:
            self._batch = None
            await batch.close()


def _threads() -> int | None:
    """None leaves it to llama.cpp, which counts the machine's cores even where this process may use only some."""
    if asked := os.environ.get("COTEJAR_THREADS", "").strip():
        if not (asked.isdecimal() and 1 <= int(asked) <= _MOST_THREADS):
            raise InputError(tr("COTEJAR_THREADS must be a whole number from 1 to {most}.", most=_MOST_THREADS))
        return int(asked)
    if sys.platform == "linux" and (allowed := len(os.sched_getaffinity(0))) < (os.cpu_count() or 0):
        return allowed
    return None
