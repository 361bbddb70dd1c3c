"""llama.cpp's server, inside this process and reachable by it alone. It reads one sequence at a time."""

import asyncio
import math
import os
import secrets
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import aiohttp

from cotejar.errors import InputError, ModelError
from cotejar.messages import tr
from cotejar.models.embedded.engine import BATCH_TOKENS, CONTEXT_TOKENS, Engine, Token
from cotejar.util.files import scratch_folder


class Server(Engine):
    def __init__(self, weights: Path, threads: int | None) -> None:
        """Blocks while the weights load."""
        import xllamacpp

        self._key, self._cleanup = secrets.token_urlsafe(32), ExitStack()
        self._state = self._cleanup.enter_context(scratch_folder()) / "state"
        self._socket = None if sys.platform == "win32" else str(self._state.with_name("model.sock"))
        settings = xllamacpp.CommonParams()
        settings.model.path, settings.slot_save_path = str(weights), f"{self._state.parent}{os.sep}"
        settings.hostnames, settings.port, settings.api_keys = [self._socket or "127.0.0.1"], 0, [self._key]
        settings.ui = settings.warmup = False
        settings.verbosity = -1  # its log may quote a prompt
        settings.n_ctx, settings.n_parallel, settings.cache_ram_mib = CONTEXT_TOKENS, 1, 0
        settings.n_batch = settings.n_ubatch = BATCH_TOKENS
        settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = threads or -1
        settings.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        settings.swa_full = True  # or a model with a sliding window would read each prompt from its start
        try:
            self._server = xllamacpp.Server(settings)
        except RuntimeError:
            self._cleanup.close()
            message = tr("{weights} can't be loaded: it is no GGUF model that llama.cpp knows, or memory is short.")
            raise InputError(message.format(weights=weights)) from None

    async def started(self) -> "Server":
        props = await self._call("/props")
        self.template, self.bos_token, self.eos_token = props["chat_template"], props["bos_token"], props["eos_token"]
        self.context_tokens = props["default_generation_settings"]["n_ctx"] - 1
        return self

    async def tokens(self, text: str, *, control: bool = False, opening: bool = False) -> list[int]:
        return list(await self._tokenize(text, parse_special=control, add_special=opening))

    async def last_piece(self, text: str) -> bytes:
        piece = (await self._tokenize(text, parse_special=False, with_pieces=True))[-1]["piece"]
        return piece.encode() if isinstance(piece, str) else bytes(piece)

    async def read(self, prompts: Mapping[int, list[int]], count: int) -> list[list[Token]]:
        # It reports no chances beside a token that ends inside a character, so it is made to write a letter.
        letter = [[(await self.tokens("a"))[-1], 1000]]
        answer = await self._call("/completion", prompt=prompts[0], n_predict=1, n_probs=count, logit_bias=letter)
        likely = answer["completion_probabilities"][0]["top_logprobs"]
        return [[Token(one["id"], bytes(one["bytes"]), math.exp(one["logprob"])) for one in likely]]

    def cut(self, sequence: int, length: int, shared: int = 0) -> None:
        """The server finds by itself what a prompt shares with the last."""

    async def save(self) -> bytes:
        await self._call("/slots/0?action=save", filename=self._state.name)
        state = self._state.read_bytes()
        self._state.unlink()
        return state

    async def restore(self, state: bytes) -> bool:
        try:
            self._state.write_bytes(state)
            return bool(await self._call("/slots/0?action=restore", filename=self._state.name))
        except (OSError, ModelError):
            return False
        finally:
            self._state.unlink(missing_ok=True)

    async def close(self) -> None:
        try:
            await asyncio.to_thread(delattr, self, "_server")
        except RuntimeError:  # the process is exiting, and starts no more threads
            del self._server
        self._cleanup.close()

    async def _tokenize(self, text: str, **options: bool) -> Any:
        return (await self._call("/tokenize", content=text.encode("utf-8", "replace").decode(), **options))["tokens"]

    async def _call(self, path: str, **body: Any) -> Any:
        session = aiohttp.ClientSession(
            "http://model" if self._socket else self._server.listening_address,
            connector=aiohttp.UnixConnector(self._socket) if self._socket else None,
            headers={"Authorization": f"Bearer {self._key}"},
            timeout=aiohttp.ClientTimeout(),
            raise_for_status=True,
        )
        try:
            async with session, session.request("POST" if body else "GET", path, json=body or None) as response:
                return await response.json()
        except aiohttp.ClientError as error:
            kind = getattr(error, "status", type(error).__name__)
            raise ModelError(tr("The embedded model refused a request ({kind}).", kind=kind)) from None
