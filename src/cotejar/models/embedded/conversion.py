"""A SmolLM folder of safetensors becomes one GGUF file, a tensor at a time and without torch."""

import ctypes
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from math import prod
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray
from tqdm import tqdm

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.models.embedded.library import c_interface

_ROWS_AT_ONCE = 256

SOURCE_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")

# GGUF names a tokenizer's splitting rules instead of holding them, so only known rules can be converted.
_SPLITTING: dict[tuple[Any, ...], str] = {
    ("llama", "Digits", "ByteLevel"): "smollm",
    ("smollm3", "Split", "ByteLevel"): "smaug-bpe",
}
# SmolLM3's own template writes today's date into every prompt. This one doesn't, and leaves no room for thinking.
_WITHOUT_THINKING = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}"
    "{% if message.role == 'assistant' %}{{ '<think>\\n\\n</think>\\n' }}{% endif %}"
    "{{ message.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' }}{% endif %}"
)


def convert(folder: Path, target: Path, bits: int = 8) -> None:
    config, tokenizer, chat = read_settings(folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, config["model_type"])
    try:
        _describe_network(writer, config)
        _describe_tokenizer(writer, config, tokenizer, chat)
        planned = []
        for file in sorted(folder.glob("*.safetensors")):
            for source_name, tensor in SafetensorsLocal(file).tensors.items():
                name = names.get_name(source_name, try_suffixes=(".weight",)) or source_name
                kind = stored_as(name, tensor.shape, bits, config["num_hidden_layers"])
                stored_shape = gguf.quants.quant_shape_to_byte_shape(tensor.shape, kind)
                writer.add_tensor_info(name, stored_shape, np.dtype(np.uint8), prod(stored_shape), kind)
                planned.append((name, tensor, kind))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, tensor, kind in tqdm(planned, tr("Converting the model, once"), unit="tensor", mininterval=1):
            writer.write_tensor_data(quantised(_values(name, tensor, config), kind))
    finally:
        writer.close()


def read_settings(folder: Path) -> list[dict[str, Any]]:
    """Those in `SOURCE_FILES`. It needs no other, so it can refuse a model before its weights are downloaded."""
    config, tokenizer, chat = (json.loads((folder / name).read_bytes()) for name in SOURCE_FILES)
    if config.get("rope_scaling") or not _splitting(config, tokenizer):
        message = tr("Only SmolLM2 and SmolLM3 are converted from safetensors. For any other, name a GGUF file.")
        raise InputError(message)
    return [config, tokenizer, chat]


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
    if kind in (Kind.F32, Kind.Q8_0) or not (library := c_interface()):
        return gguf.quants.quantize(values, kind)
    values = np.ascontiguousarray(values)
    stored = np.empty(gguf.quants.quant_shape_to_byte_shape(values.shape, kind), np.uint8)
    quantise = library.ggml_quantize_chunk
    quantise.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, ctypes.c_void_p]

    def do_rows(first: int) -> None:
        rows = values[first : first + _ROWS_AT_ONCE]
        quantise(kind, rows.ctypes.data, stored[first:].ctypes.data, 0, *rows.shape, None)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(do_rows, range(0, len(values), _ROWS_AT_ONCE)))
    return stored


def _splitting(config: dict[str, Any], tokenizer: dict[str, Any]) -> str:
    steps = [step["type"] for step in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])]
    return _SPLITTING.get((config.get("model_type"), *steps), "")


def _values(name: str, tensor: LocalTensor, config: dict[str, Any]) -> NDArray[np.float32]:
    values = gguf.quants.dequantize(tensor.mmap_bytes().reshape(*tensor.shape[:-1], -1), Kind[tensor.dtype])
    # Transformers rotates the two halves of a head together; llama.cpp rotates neighbours.
    for suffix, key in (("attn_q.weight", "num_attention_heads"), ("attn_k.weight", "num_key_value_heads")):
        if name.endswith(suffix):
            return values.reshape(config[key], 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
    return values


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], chat: dict[str, Any]
) -> None:
    ids: dict[str, int] = tokenizer["model"]["vocab"] | {t["content"]: t["id"] for t in tokenizer["added_tokens"]}
    control = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_splitting(config, tokenizer))
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := _WITHOUT_THINKING if config["model_type"] == "smollm3" else chat.get("chat_template"):
        writer.add_chat_template(template)
