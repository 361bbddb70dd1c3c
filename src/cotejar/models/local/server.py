"""llama.cpp's server, inside this process and reachable by it alone."""

import asyncio
import os
import secrets
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp

from cotejar.core.errors import InputError, ModelError, PromptTooLong


class Server:
    def __init__(self, weights: Path, context_tokens: int) -> None:
        """Blocks while the weights load."""
        # Threads that spin while they wait are many times slower when other programs share the cores.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        import xllamacpp

        self._key = secrets.token_urlsafe(32)
        self._folder = TemporaryDirectory(prefix="cotejar-")
        self._socket = None if sys.platform == "win32" else f"{self._folder.name}/model.sock"
        self._session: aiohttp.ClientSession | None = None
        settings = xllamacpp.CommonParams()
        settings.model.path = str(weights)
        settings.hostnames = [self._socket or "127.0.0.1"]
        settings.port = 0
        settings.api_keys = [self._key]
        settings.ui = False
        settings.verbosity = -1  # its log may quote a prompt
        settings.warmup = False
        settings.n_ctx = context_tokens
        settings.n_batch = settings.n_ubatch = 128  # an interruption waits for one batch
        settings.n_parallel = 1  # one slot, which keeps what a prompt shares with the last
        # On a CPU, flash attention makes the short steps of a reply half as slow again.
        settings.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        settings.cache_ram_mib = 0
        # llama.cpp counts the machine's cores, even where this process may use only some.
        if sys.platform == "linux" and (allowed := len(os.sched_getaffinity(0))) < (os.cpu_count() or 0):
            settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = allowed
        try:
            self._server = xllamacpp.Server(settings)
        except RuntimeError:
            self._folder.cleanup()
            raise InputError(
                f"{weights} can't be loaded: it is no GGUF model that llama.cpp knows, or memory is short."
            ) from None

    async def post(self, path: str, **body: Any) -> Any:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                "http://model" if self._socket else self._server.listening_address,
                connector=aiohttp.UnixConnector(self._socket, force_close=True) if self._socket else None,
                headers={"Authorization": f"Bearer {self._key}"},
                timeout=aiohttp.ClientTimeout(),
            )
        try:
            async with self._session.post(path, json=body) as response:
                answer = await response.json()
        except aiohttp.ClientError as error:
            raise ModelError(f"The embedded model stopped answering ({type(error).__name__}).") from None
        if response.ok:
            return answer
        kind = answer.get("error", {}).get("type", response.status)
        if kind == "exceed_context_size_error":
            raise PromptTooLong("The prompt is longer than the embedded model's context.")
        raise ModelError(f"The embedded model refused a request ({kind}).")

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        try:
            await asyncio.to_thread(delattr, self, "_server")
        except RuntimeError:  # the process is exiting, and starts no more threads
            del self._server
        self._folder.cleanup()
