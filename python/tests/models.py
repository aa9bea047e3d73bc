"""Small models, written in ONNX's text syntax."""

from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

Array = NDArray[Any]


def proto(graph: str, **weights: Array) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]> g {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return model


def model(graph: str, **weights: Array) -> bytes:
    return bytes(proto(graph, **weights).SerializeToString())


def numbers(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


W, B = numbers(3, 4, seed=1), numbers(3, seed=2)
LINEAR = model("(float[n,4] x) => (float[n,3] y) { y = Gemm<transB = 1>(x, weight, bias) }", weight=W, bias=B)

# `late` takes `trips` turns of a loop, and `early` none.
LOOP = model("""(float[1] x, int64 trips) => (float[1] early, float[1] late) {
    early = Neg(x)
    late = Loop(trips, , x) <body = b (int64 i, bool go, float[1] a) => (bool on, float[1] next) {
        on = Identity(go)
        next = Cos(a)
    }>
}""")
ENDLESS = {"x": np.ones(1, np.float32), "trips": np.array(2**62)}
BRIEF = {**ENDLESS, "trips": np.array(1)}
