"""A BERT's layers as an ONNX graph with 8-bit weights. Only the conversion imports this, since onnx is slow to load.

Each token is scaled to 8 bits by itself. The stock quantiser scales by the batch, which would make a text's result
depend on its neighbours.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Tensors = Callable[[str], NDArray[np.float32]]

_CONTRIB = "com.microsoft"
# Without VNNI, x86 adds two products in 16 bits, which weights of the full range would overflow.
_WEIGHT_RANGE = 63
# Of a word's vector in each layer.
_LENGTH = 2


def build_graph(tensor: Tensors, config: Mapping[str, Any], layers: range, kept: Sequence[int]) -> bytes:
    """From `given`, [texts, pieces, width], through `layers`. A call's texts are of one length.

    It gives the state, and each word's vectors after the `kept` layers. `words`, [texts, words, pieces], says which
    pieces make a word. With no layer to keep, it gives only the mean of the state.
    """
    graph = _Graph(tensor, config)
    states = {layers.start: "given" if layers.start else graph.normalised("given", "embeddings.LayerNorm")}
    for layer in layers:
        states[layer + 1] = graph.layer(states[layer], f"encoder.layer.{layer}")
    last = states[layers.stop]
    made = [last, graph.word_vectors([states[layer] for layer in kept])] if kept else [graph.mean(last)]
    shapes = {"given": ["texts", "pieces", config["hidden_size"]], "words": ["texts", "words", "pieces"]}
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
    outputs = [helper.make_empty_tensor_value_info(name) for name in made]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", inputs, outputs, graph.constants),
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

    def word_vectors(self, states: Sequence[str]) -> str:
        units = [self._node("LpNormalization", self._node("MatMul", "words", state)) for state in states]
        vectors = self._node("Mul", self._node("Concat", *units, axis=-1), np.float32(_LENGTH))
        return self._node("Cast", vectors, to=TensorProto.FLOAT16)

    def mean(self, state: str) -> str:
        return self._node("ReduceMean", state, axes=[1], keepdims=0)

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
