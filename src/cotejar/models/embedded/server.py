"""llama.cpp's server, inside this process and reachable by it alone."""

import asyncio
import hashlib
import math
import os
import re
import secrets
import sys
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import aiohttp
import numpy as np

from cotejar.errors import InputError, ModelError, PromptTooLong
from cotejar.messages import tr
from cotejar.model import Message
from cotejar.models.embedded.weights import identity
from cotejar.models.hub import cache_folder
from cotejar.util.files import replacing, scratch_folder

_MOST_BYTES = 2**30

# A shorter opening is read sooner than its state is fetched.
_WORTH_KEEPING = 64
_MOST_THREADS = 512


class Server:
    def __init__(self, weights: Path, context_tokens: int) -> None:
        """Blocks while the weights load."""
        # Threads that spin while they wait are many times slower when other programs share the cores.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        import xllamacpp

        self._key = secrets.token_urlsafe(32)
        threads, self._cleanup = _threads(), ExitStack()
        self._folder = self._cleanup.enter_context(scratch_folder())
        self._socket = None if sys.platform == "win32" else f"{self._folder}/model.sock"
        self._session: aiohttp.ClientSession | None = None
        self._states = States(cache_folder() / "states", f"{xllamacpp.__version__} {identity(str(weights))}")
        self._prompt: list[int] = []  # the last one, which llama.cpp still holds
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
        settings.swa_full = True  # or a model with a sliding window would read each prompt from its start
        settings.slot_save_path = f"{self._folder}{os.sep}"
        if threads:
            settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = threads
        try:
            self._server = xllamacpp.Server(settings)
        except RuntimeError:
            self._cleanup.close()
            message = tr("{weights} can't be loaded: it is no GGUF model that llama.cpp knows, or memory is short.")
            raise InputError(message.format(weights=weights)) from None

    async def recall(self, opening: list[int]) -> None:
        """Get ready for prompts that start with `opening`, without reading it if an earlier run has."""
        is_held = self._prompt and opening[: len(self._prompt)] == self._prompt[: len(opening)]
        if is_held or len(opening) < _WORTH_KEEPING:
            return
        state = self._folder / "state"
        try:
            with suppress(ModelError):
                if await asyncio.to_thread(self._states.fetch, opening, state):
                    await self.post("/slots/0?action=restore", filename=state.name)
                    self._prompt = opening
                    return
            await self.post("/completion", prompt=opening, n_predict=1)
            with suppress(ModelError):
                await self.post("/slots/0?action=save", filename=state.name)
                await asyncio.to_thread(self._states.keep, opening, state)
        finally:
            await asyncio.to_thread(state.unlink, missing_ok=True)

    async def next_tokens(self, prompt: Sequence[int | str], count: int) -> tuple[list[tuple[bytes, float]], int]:
        """The likeliest, with their probabilities, and the prompt's size. A direct call, which can't be interrupted."""
        body = {"prompt": prompt, "n_predict": 1, "n_probs": count, "temperature": 0}
        answer = await asyncio.to_thread(self._server.handle_completions, body)
        if "choices" not in answer:
            raise _refusal(answer.get("error", answer).get("type"))
        likely = answer["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
        tokens = [(bytes(token["bytes"]), math.exp(token["logprob"])) for token in likely]
        return tokens, answer["usage"]["prompt_tokens"]

    async def post(self, path: str, **body: Any) -> Any:
        self._prompt = body.get("prompt", self._prompt)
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
            raise ModelError(
                tr("The embedded model stopped answering ({error}).", error=type(error).__name__)
            ) from None
        if response.ok:
            return answer
        raise _refusal(answer.get("error", {}).get("type", response.status))

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        try:
            await asyncio.to_thread(delattr, self, "_server")
        except RuntimeError:  # the process is exiting, and starts no more threads
            del self._server
        self._cleanup.close()


async def tokens_of(server: Server, text: str, *, control: bool = False, opening: bool = False) -> list[int]:
    answer = await server.post("/tokenize", content=_encodable(text), parse_special=control, add_special=opening)
    return list(answer["tokens"])


async def is_plain(server: Server, text: str) -> bool:
    """Whether it is well formed and spells no control token."""
    return text == _encodable(text) and await tokens_of(server, text) == await tokens_of(server, text, control=True)


async def chat_tokens(server: Server, messages: Sequence[Message]) -> list[int]:
    """The conversation, up to the start of the model's reply. Only the chat template can write a control token."""
    mark = secrets.token_hex(8)
    marked = [{"role": message.role, "content": f"{mark}{index}."} for index, message in enumerate(messages)]
    answer = await server.post("/apply-template", messages=marked, chat_template_kwargs={"enable_thinking": False})
    # Some templates open a thought whatever they are told.
    template = re.sub(r"<think>\s*\Z", "<think>\n\n</think>\n\n", answer["prompt"])
    tokens: list[int] = []
    for position, part in enumerate(re.split(rf"{mark}(\d+)\.", template)):
        if position % 2:
            tokens += await tokens_of(server, messages[int(part)].content)
        else:
            tokens += await tokens_of(server, part, control=True, opening=position == 0)
    return tokens


async def without_last_token(server: Server, text: str) -> tuple[list[int], str]:
    """The tokens of `text` but its last, and the characters that this leaves out."""
    pieces = (await server.post("/tokenize", content=_encodable(text), parse_special=False, with_pieces=True))["tokens"]
    dropped = b""
    while pieces and (not dropped or dropped[0] & 0xC0 == 0x80):  # a token may start inside a character
        piece = pieces.pop()["piece"]
        dropped = (piece.encode() if isinstance(piece, str) else bytes(piece)) + dropped
    return [piece["id"] for piece in pieces], dropped.decode()[-len(text) :]


class States:
    """What a model has made of a prompt's opening, kept between runs. If that goes wrong, it is only read again.

    An opening holds a user's examples, which must not outlive their erasure. So a state is stored under a hash of its
    opening and enciphered with another: only someone who has the whole opening can find or read it.
    """

    def __init__(self, folder: Path, maker: str) -> None:
        self._folder = folder
        self._maker = maker

    def fetch(self, opening: list[int], target: Path) -> bool:
        with suppress(OSError):
            path = self._path(opening)
            stored = path.read_bytes()
            state = self._ciphered(opening, stored[4:])
            if stored[:4] == _checksum(state):
                target.write_bytes(state)
                path.touch()
                return True
        return False

    def keep(self, opening: list[int], source: Path) -> None:
        with suppress(OSError):
            state = source.read_bytes()
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(self._path(opening)) as draft:
                draft.write_bytes(_checksum(state) + self._ciphered(opening, state))
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        room = _MOST_BYTES
        for path in sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime):
            room -= path.stat().st_size
            if room < 0:
                path.unlink()

    def _path(self, opening: list[int]) -> Path:
        return self._folder / hashlib.sha256(f"name {self._maker} {opening}".encode()).hexdigest()

    def _ciphered(self, opening: list[int], content: bytes) -> bytes:
        pad = hashlib.shake_128(f"key {self._maker} {opening}".encode()).digest(len(content))
        return np.bitwise_xor(np.frombuffer(content, np.uint8), np.frombuffer(pad, np.uint8)).tobytes()


def _checksum(state: bytes) -> bytes:
    return zlib.crc32(state).to_bytes(4)


def _refusal(kind: object) -> ModelError:
    if kind == "exceed_context_size_error":
        return PromptTooLong(tr("The prompt is longer than the embedded model's context."))
    return ModelError(tr("The embedded model refused a request ({kind}).", kind=kind))


def _threads() -> int | None:
    """None leaves it to llama.cpp, which counts the machine's cores even where this process may use only some."""
    if asked := os.environ.get("COTEJAR_THREADS", "").strip():
        if not (asked.isdecimal() and 1 <= int(asked) <= _MOST_THREADS):
            raise InputError(tr("COTEJAR_THREADS must be a whole number from 1 to {most}.", most=_MOST_THREADS))
        return int(asked)
    if sys.platform == "linux" and (allowed := len(os.sched_getaffinity(0))) < (os.cpu_count() or 0):
        return allowed
    return None


def _encodable(text: str) -> str:
    return text.encode("utf-8", "replace").decode()
