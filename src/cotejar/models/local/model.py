"""The embedded model: llama.cpp in this process, loaded at the first call."""

import asyncio
from typing import TYPE_CHECKING

from cotejar.core.model import Reply, Request, Traits
from cotejar.models.local.weights import ensure_gguf, identity

if TYPE_CHECKING:
    from cotejar.models.local.server import Server

_CONTEXT_TOKENS = 8192


class LocalModel:
    traits = Traits(embedded=True, prefill=True, context_tokens=_CONTEXT_TOKENS)

    def __init__(self, target: str) -> None:
        self.name = f"local:{target}" if target else "local"
        self.endpoint = identity(target)
        self._target = target
        self._server: Server | None = None
        self._turn = asyncio.Lock()

    async def complete(self, request: Request) -> Reply:
        from cotejar.models.local.filling import fill
        from cotejar.models.local.server import Server
        from cotejar.models.local.writing import write

        async with self._turn:
            self._server = self._server or await asyncio.to_thread(
                lambda: Server(ensure_gguf(self._target), _CONTEXT_TOKENS)
            )
            if request.form:
                return await fill(self._server, request, request.form)
            return await write(self._server, request)

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def aclose(self) -> None:
        if self._server:
            await self._server.close()
            self._server = None
