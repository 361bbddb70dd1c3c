"""Weights in fewer bits, by llama.cpp's own quantiser."""

import ctypes
import os
import re
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray

from cotejar.models.local.library import library

_ROWS_AT_ONCE = 256


def stored_as(name: str, shape: tuple[int, ...], bits: int, layers: int) -> Kind:
    """At 4 bits this is llama.cpp's Q4_K_M, which spends 6 on the tensors that suffer most."""
    if len(shape) != 2:
        return Kind.F32
    if bits == 8 or shape[1] % gguf.QK_K:
        return Kind.Q8_0
    if match := re.fullmatch(r"blk\.(\d+)\.(?:attn_v|ffn_down)\.weight", name):
        layer, eighth = int(match[1]), layers // 8
        return Kind.Q6_K if layer < eighth or layer >= 7 * layers // 8 or (layer - eighth) % 3 == 2 else Kind.Q4_K
    return Kind.Q4_K if name.startswith("blk.") else Kind.Q6_K


def quantised(values: NDArray[np.float32], kind: Kind) -> NDArray[np.uint8]:
    if kind in (Kind.F32, Kind.Q8_0):
        return gguf.quants.quantize(values, kind)
    values = np.ascontiguousarray(values)
    stored = np.empty(gguf.quants.quant_shape_to_byte_shape(values.shape, kind), np.uint8)
    quantise = library().ggml_quantize_chunk
    quantise.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, ctypes.c_void_p]

    def do_rows(first: int) -> None:
        rows = values[first : first + _ROWS_AT_ONCE]
        quantise(kind, rows.ctypes.data, stored[first:].ctypes.data, 0, *rows.shape, None)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(do_rows, range(0, len(values), _ROWS_AT_ONCE)))
    return stored
