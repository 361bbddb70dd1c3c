"""llama.cpp's C interface, which reads several sequences in one pass and keeps once what they share.

The structures are those of llama.h in the one version of xllamacpp that Cotejar pins.
"""

import asyncio
import ctypes
import os
import threading
from collections.abc import Mapping
from ctypes import POINTER, c_bool, c_byte, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

from cotejar.errors import ModelError
from cotejar.messages import tr
from cotejar.models.embedded.engine import BATCH_TOKENS, CONTEXT_TOKENS, Engine, Token

_LONGEST_PIECE = 1024  # in bytes
_FAST_CORES = "_Z23common_cpu_get_num_mathv"  # how llama.cpp counts the cores that are worth a thread


class _ModelParams(ctypes.Structure):
    _fields_ = (("_others", c_void_p * 10),)


class _ContextParams(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("n_ctx", "n_batch", "n_ubatch", "n_seq_max", "n_rs_seq", "n_outputs_max")),
        *((name, c_int) for name in ("n_outputs_max_per_seq", "n_threads", "n_threads_batch")),
        ("_kinds", c_int * 4),
        ("flash_attn_type", c_int),
        ("_others", c_byte * 85),
        ("kv_unified", c_bool),
        ("_samplers", c_void_p * 3),
    )


class _Batch(ctypes.Structure):
    _fields_ = (
        ("n_tokens", c_int),
        ("token", POINTER(c_int)),
        ("embd", c_void_p),
        ("pos", POINTER(c_int)),
        ("n_seq_id", POINTER(c_int)),
        ("seq_id", POINTER(POINTER(c_int))),
        ("logits", POINTER(c_byte)),
    )


# The functions that return something other than an int.
_RESULTS = {
    "llama_model_default_params": _ModelParams,
    "llama_context_default_params": _ContextParams,
    "llama_batch_init": _Batch,
    "llama_model_chat_template": c_char_p,
    "llama_get_logits_ith": POINTER(ctypes.c_float),
    **dict.fromkeys(("llama_model_load_from_file", "llama_init_from_model"), c_void_p),
    **dict.fromkeys(("llama_model_get_vocab", "llama_get_memory"), c_void_p),
    **dict.fromkeys(("llama_state_seq_get_size", "llama_state_seq_set_data"), c_size_t),
    **dict.fromkeys(("llama_model_is_recurrent", "llama_model_is_hybrid"), c_bool),
}
# Its log may quote a prompt.
_NO_LOG = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(lambda *_: None)


@cache
def c_interface() -> ctypes.CDLL | None:
    """None on Windows, where the binding's library doesn't export it."""
    # Threads that spin while they wait are many times slower when other programs share the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    from xllamacpp import xllamacpp

    library = ctypes.CDLL(xllamacpp.__file__)
    if not hasattr(library, "llama_decode"):
        return None
    for name, result in _RESULTS.items():
        getattr(library, name).restype = result
    library.llama_log_set(_NO_LOG, None)
    library.llama_backend_init()
    return library


def load(weights: Path, threads: int | None) -> "Library | None":
    """Blocks. None where the server has to do it, as for a recurrent model, which can't take tokens back."""
    if not (llama := c_interface()):
        return None
    model = c_void_p(llama.llama_model_load_from_file(os.fsencode(weights), llama.llama_model_default_params()))
    if not model:
        return None
    if not (llama.llama_model_is_recurrent(model) or llama.llama_model_is_hybrid(model)):
        params = llama.llama_context_default_params()
        params.n_ctx, params.n_seq_max, params.kv_unified = CONTEXT_TOKENS, Library.sequences, True
        params.n_batch = params.n_ubatch = BATCH_TOKENS
        params.n_threads = params.n_threads_batch = threads or llama[_FAST_CORES]()
        # On a CPU, flash attention makes the short steps of a reply half as slow again.
        params.flash_attn_type = 0
        if context := c_void_p(llama.llama_init_from_model(model, params)):
            return Library(llama, model, context)
    llama.llama_model_free(model)
    return None


class Library(Engine):
    sequences = 16

    def __init__(self, llama: ctypes.CDLL, model: c_void_p, context: c_void_p) -> None:
        self._llama, self._model, self._context = llama, model, context
        self._vocabulary = c_void_p(llama.llama_model_get_vocab(model))
        self._memory = c_void_p(llama.llama_get_memory(context))
        self._decoding = threading.Lock()
        self._batch = llama.llama_batch_init(BATCH_TOKENS, 0, 1)
        self.context_tokens = min(CONTEXT_TOKENS, llama.llama_model_n_ctx_train(model))
        self.template = (llama.llama_model_chat_template(model, None) or b"").decode()
        ends = llama.llama_vocab_bos(self._vocabulary), llama.llama_vocab_eos(self._vocabulary)
        self.bos_token, self.eos_token = (self._piece(one, control=True).decode() if one >= 0 else "" for one in ends)

    async def tokens(self, text: str, *, control: bool = False, opening: bool = False) -> list[int]:
        spelt = text.encode("utf-8", "replace")
        room = (c_int * (3 * len(spelt) + 8))()  # a space may take three tokens
        count = self._llama.llama_tokenize(self._vocabulary, spelt, len(spelt), room, len(room), opening, control)
        return room[:count]

    async def last_piece(self, text: str) -> bytes:
        return self._piece((await self.tokens(text))[-1])

    async def read(self, prompts: Mapping[int, list[int]], count: int) -> list[list[Token]]:
        batch, outputs = self._batch, []
        batch.n_tokens = 0
        for sequence, prompt in prompts.items():
            for position in range(self._llama.llama_memory_seq_pos_max(self._memory, sequence) + 1, len(prompt)):
                at = batch.n_tokens
                if at == BATCH_TOKENS:
                    raise ValueError("The prompts have more new tokens than a batch holds.")
                batch.token[at], batch.pos[at] = prompt[position], position
                batch.logits[at] = position == len(prompt) - 1
                batch.n_seq_id[at], batch.seq_id[at][0] = 1, sequence
                batch.n_tokens += 1
            outputs.append(batch.n_tokens - 1)
        if status := await asyncio.to_thread(self._decode):
            raise ModelError(tr("The embedded model refused a request ({kind}).", kind=status))
        return [self._likeliest(output, count) for output in outputs]

    def cut(self, sequence: int, length: int, shared: int = 0) -> None:
        self._llama.llama_memory_seq_rm(self._memory, sequence, length, -1)
        if shared:
            self._llama.llama_memory_seq_cp(self._memory, 0, sequence, 0, shared)

    async def save(self) -> bytes:
        state = ctypes.create_string_buffer(self._llama.llama_state_seq_get_size(self._context, 0))
        self._llama.llama_state_seq_get_data(self._context, state, c_size_t(len(state)), 0)
        return state.raw

    async def restore(self, state: bytes) -> bool:
        return bool(self._llama.llama_state_seq_set_data(self._context, state, c_size_t(len(state)), 0))

    async def close(self) -> None:
        with self._decoding:  # a pass whose task was cancelled may still be running
            self._llama.llama_batch_free(self._batch)
            self._llama.llama_free(self._context)
            self._llama.llama_model_free(self._model)

    def _decode(self) -> int:
        with self._decoding:
            return int(self._llama.llama_decode(self._context, self._batch))

    def _likeliest(self, output: int, count: int) -> list[Token]:
        size = self._llama.llama_vocab_n_tokens(self._vocabulary)
        logits = np.ctypeslib.as_array(self._llama.llama_get_logits_ith(self._context, output), (size,))
        weights = np.exp(logits - logits.max())
        best, total = np.argpartition(-logits, min(count, size - 1))[:count], float(weights.sum())
        ranked = best[np.argsort(-logits[best])].tolist()
        return [Token(one, self._piece(one), float(weights[one]) / total) for one in ranked]

    def _piece(self, token: int, *, control: bool = False) -> bytes:
        room = ctypes.create_string_buffer(_LONGEST_PIECE)
        size = self._llama.llama_token_to_piece(self._vocabulary, token, room, len(room), 0, control)
        return room.raw[: max(size, 0)]
