"""The embedded model: llama.cpp in this process, loaded at the first call."""

import asyncio
from typing import TYPE_CHECKING

from cotejar.core.model import Model, Reply, Request, Traits
from cotejar.models.local.builtin import builtin
from cotejar.models.local.profile import profile_of
from cotejar.models.local.room import check_library, check_memory
from cotejar.models.local.weights import ensure_gguf, identity

if TYPE_CHECKING:
    from cotejar.models.local.server import Server

_CONTEXT_TOKENS = 8192


class LocalModel(Model):
    def __init__(self, target: str) -> None:
        self._target = target
        self._builtin = builtin(target)
        self._profile = profile_of(self._builtin.repository if self._builtin else target)
        self.name = self._builtin.name if self._builtin else f"local:{target}"
        self.endpoint = identity(target)
        self.traits = Traits(
            embedded=True, prefill=True, context_tokens=_CONTEXT_TOKENS, form_threshold=self._profile.threshold
        )
        self._server: Server | None = None
        self._turn = asyncio.Lock()

    async def complete(self, request: Request) -> Reply:
        from cotejar.models.local.filling import fill
        from cotejar.models.local.writing import write

        async with self._turn:
            self._server = self._server or await asyncio.to_thread(self._load)
            if request.form:
                return await fill(self._server, request, request.form, self._profile)
            return await write(self._server, request)

    def _load(self) -> "Server":
        from cotejar.models.local.server import Server

        check_library()
        if self._builtin:
            check_memory(self._builtin)
        return Server(ensure_gguf(self._target), _CONTEXT_TOKENS)

    async def aclose(self) -> None:
        if self._server:
            await self._server.close()
            self._server = None
