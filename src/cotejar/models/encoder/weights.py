"""From the encoder on the hub or in a folder to the files that run it, downloading and converting once."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from cotejar.errors import InputError, ModelError, StorageError
from cotejar.messages import tr
from cotejar.models import hub
from cotejar.models.embedded.weights import cache_folder
from cotejar.util.files import replacing

# JOINED: From the encoder on the hub or in a folder to the files that run it, downloading and converting once.

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The most pieces that are encoded together, which is the length that the default encoder was trained on.
WINDOW = 128
# The states that make a word's vector. Later layers serve the whole sentence, and don't pay for their time.
LAYERS = (0, 4, 8, 10)

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_CONVERSION = 2


def chosen_encoder() -> str:
    return os.environ.get("COTEJAR_ENCODER") or DEFAULT_ENCODER


def converted(source: str) -> Path:
    """A folder with `words.onnx`, `rest.onnx` for the later layers, `embeddings.npy` and `tables.npz`."""
    given = Path(source).expanduser()
    if given.is_dir():
        if missing := [name for name in _FILES if not (given / name).is_file()]:
            raise InputError(tr("COTEJAR_ENCODER names a folder that has no {missing}.", missing=missing[0]))
        stamps = [((given / name).stat().st_size, (given / name).stat().st_mtime_ns) for name in _FILES]
        return _cached(repr(stamps), given.joinpath)
    if source.count("/") != 1 or not source[0].isalnum():
        raise InputError(
            tr("COTEJAR_ENCODER is {source!r}, which is no folder and no hub model (ORG/REPO).", source=source)
        )
    return _cached(source, lambda name: _downloaded(source, name))


def _downloaded(repository: str, name: str) -> Path:
    try:
        return hub.download(repository, name)
    except ModelError:
        raise ModelError(
            tr(
                "The encoder {repository} can't be downloaded. Check the connection and the free disk "
                "space, or set COTEJAR_ENCODER to a folder with its {files}.",
                repository=repository,
                files=", ".join(_FILES),
            )
        ) from None


def _cached(identity: str, find: Callable[[str], Path]) -> Path:
    folder = cache_folder() / "encoders" / hashlib.sha256(f"{_CONVERSION}{LAYERS}{identity}".encode()).hexdigest()[:16]
    written_last = folder / "tables.npz"
    try:
        if not written_last.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                if not written_last.exists():
                    _convert(folder, *map(find, _FILES))
    except OSError as error:
        raise StorageError(
            tr("The encoder can't be stored in {folder}: {strerror}.", folder=folder, strerror=error.strerror)
        ) from None
    return folder


def _convert(folder: Path, config_file: Path, tokenizer_file: Path, weights_file: Path) -> None:
    from safetensors import SafetensorError, safe_open

    try:
        config, tokenizer = json.loads(config_file.read_bytes()), json.loads(tokenizer_file.read_bytes())["model"]
        if (config["model_type"], tokenizer["type"]) != ("bert", "Unigram"):
            raise ValueError
        with safe_open(weights_file, "numpy") as weights:
            build = partial(build_graph, lambda name: weights.get_tensor(name).astype(np.float32), config)
            graphs = {"words": build(LAYERS), "rest": build([config["num_hidden_layers"]], LAYERS[-1])}
            table = weights.get_slice("embeddings.word_embeddings.weight")
            rows = table.get_shape()[0]
            words = np.concatenate([table[at : min(at + 8192, rows)].astype(np.float16) for at in range(0, rows, 8192)])
            places = weights.get_tensor("embeddings.position_embeddings.weight")[:WINDOW].astype(np.float32)
            places += weights.get_tensor("embeddings.token_type_embeddings.weight")[0]
        pieces, scores = zip(*tokenizer["vocab"], strict=True)
    except (ValueError, KeyError, TypeError, SafetensorError):
        raise InputError(
            tr(
                "The encoder must be a BERT with a Unigram tokenizer, as {default_encoder} is.",
                default_encoder=DEFAULT_ENCODER,
            )
        ) from None
    for name, graph in graphs.items():
        with replacing(folder / f"{name}.onnx") as draft:
            draft.write_bytes(graph)
    with replacing(folder / "embeddings.npy") as draft, draft.open("wb") as file:
        np.save(file, words)
    with weights_file.open("rb") as original:
        digest = hashlib.file_digest(original, "sha256").hexdigest()[:16]
    with replacing(folder / "tables.npz") as draft, draft.open("wb") as file:
        spelt = np.frombuffer("\n".join(pieces).encode(), np.uint8)
        np.savez(file, places=places, pieces=spelt, scores=np.array(scores, np.float32), digest=digest)


# JOINED: A BERT's layers as an ONNX graph with 8-bit weights.
# Each token is scaled to 8 bits by itself. The stock quantiser scales by the batch, which would make a text's result
# depend on its neighbours.

Tensors = Callable[[str], NDArray[np.float32]]

_CONTRIB = "com.microsoft"
# Without VNNI, x86 adds two products in 16 bits, which weights of the full range would overflow.
_WEIGHT_RANGE = 63


def build_graph(tensor: Tensors, config: Mapping[str, Any], layers: Sequence[int], after: int | None = None) -> bytes:
    """From `given`, [texts, pieces, width], to the states after `layers`. A call's texts are of one length.

    What is given is the embeddings, or the state `after` that many layers.
    """
    graph = _Graph(tensor, config)
    states = {after: "given"} if after else {0: graph.normalised("given", "embeddings.LayerNorm")}
    for layer in range(after or 0, max(layers)):
        states[layer + 1] = graph.layer(states[layer], f"encoder.layer.{layer}")
    names = [states[layer] for layer in layers]
    shape = ["texts", "pieces", config["hidden_size"]]
    given, *made = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in ("given", *names))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", [given], made, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


class _Graph:
    def __init__(self, tensor: Tensors, config: Mapping[str, Any]) -> None:
        self._tensor, self._config = tensor, config
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def layer(self, state: str, name: str) -> str:
        attended = self._dense(self._attention(state, f"{name}.attention.self"), f"{name}.attention.output.dense")
        state = self.normalised(self._node("Add", attended, state), f"{name}.attention.output.LayerNorm")
        wide = self._node("Gelu", self._dense(state, f"{name}.intermediate.dense"), domain=_CONTRIB)
        narrow = self._dense(wide, f"{name}.output.dense")
        return self.normalised(self._node("Add", narrow, state), f"{name}.output.LayerNorm")

    def normalised(self, state: str, name: str) -> str:
        weight, bias = self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")
        return self._node("LayerNormalization", state, weight, bias, epsilon=self._config["layer_norm_eps"])

    def _attention(self, state: str, name: str) -> str:
        heads = self._config["num_attention_heads"]
        size = self._config["hidden_size"] // heads
        rounded = self._rounded(state)
        query, key, value = (
            self._node(
                "Transpose",
                self._node("Reshape", self._product(*rounded, f"{name}.{part}", factor), np.array([0, 0, heads, size])),
                perm=order,
            )
            for part, factor, order in (
                ("query", size**-0.5, (0, 2, 1, 3)),
                ("key", 1, (0, 2, 3, 1)),
                ("value", 1, (0, 2, 1, 3)),
            )
        )
        mixed = self._node("MatMul", self._node("Softmax", self._node("MatMul", query, key)), value)
        return self._node("Reshape", self._node("Transpose", mixed, perm=(0, 2, 1, 3)), np.array([0, 0, -1]))

    def _dense(self, state: str, name: str) -> str:
        return self._product(*self._rounded(state), name)

    def _rounded(self, state: str) -> tuple[str, str]:
        """The state in bytes, and each token's largest magnitude, which they are shares of."""
        largest = self._node("ReduceMax", self._node("Abs", state), axes=[-1])
        shares = self._node("Div", state, largest)
        return self._node("QuantizeLinear", shares, np.float32(1 / 127), np.uint8(128)), largest

    def _product(self, rounded: str, largest: str, name: str, factor: float = 1) -> str:
        weight = self._tensor(f"{name}.weight").T * np.float32(factor)
        steps = np.maximum(np.abs(weight).max(axis=0), np.float32(1e-12)) / np.float32(_WEIGHT_RANGE)
        whole = np.round(weight / steps).astype(np.int8)
        product = self._node(
            "MatMulIntegerToFloat", rounded, whole, np.float32(1 / 127), steps, np.uint8(128), domain=_CONTRIB
        )
        return self._node("Add", self._node("Mul", product, largest), self._tensor(f"{name}.bias") * np.float32(factor))

    def _node(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self.nodes.append(helper.make_node(operation, names, [output := f"n{len(self.nodes)}"], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), name := f"c{len(self.constants)}"))
        return name
