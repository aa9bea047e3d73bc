import gc
import pathlib
import pickle
import tracemalloc
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest
import weft
from models import ENDLESS, LINEAR, LOOP, B, W, model, numbers, proto
from numpy.testing import assert_allclose, assert_array_equal

COPY = model("(float[n,m] x) => (float[n,m] y) { y = Neg(x) }")


def identity(element: int) -> weft.InferenceSession:
    x, y = (onnx.helper.make_tensor_value_info(name, element, None) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "g", [x], [y])
    return weft.InferenceSession(onnx.helper.make_model(graph))


def test_a_model_comes_from_a_path_bytes_or_a_message(tmp_path: pathlib.Path) -> None:
    path, x = tmp_path / "modèle.onnx", numbers(5, 4)
    path.write_bytes(LINEAR)
    pickled = pickle.loads(pickle.dumps(weft.Model(path)))
    for source in (path, str(path), LINEAR, bytearray(LINEAR), onnx.load(path), pickled):
        assert_allclose(weft.InferenceSession(source).run(None, {"x": x})[0], x @ W.T + B, atol=1e-5)


def test_ports_and_metadata() -> None:
    message = proto(
        "(float[n,?,2] x, seq(int64[k]) s, float[1] w) => (float[n,?,2] y) { y = Mul(x, w) }", w=numbers(1)
    )
    message.producer_name, message.domain, message.model_version = "maker", "org.example", 300
    message.doc_string, message.graph.doc_string = "é" * 100, "inner"
    onnx.helper.set_model_props(message, {"key": "value"})
    session = weft.InferenceSession(message)
    assert [(port.name, port.type, port.shape) for port in session.get_inputs()] == [
        ("x", "tensor(float)", ["n", None, 2]),
        ("s", "seq(tensor(int64))", []),
    ]
    assert [port.name for port in session.get_overridable_initializers()] == ["w"]
    assert session.get_modelmeta() == weft.ModelMetadata(
        "maker", "g", "org.example", "é" * 100, "inner", 300, {"key": "value"}
    )


@pytest.mark.parametrize("element", [number for number in range(1, 25) if number != onnx.TensorProto.STRING])
@pytest.mark.parametrize("length", [4, 40000])
def test_every_type_comes_back(element: int, length: int) -> None:
    x = np.resize(np.array([1, 2, 4, 1]), length).astype(onnx.helper.tensor_dtype_to_np_dtype(element))
    (y,) = identity(element).run(None, {"x": x})
    assert (y.dtype, y.tobytes()) == (x.dtype, x.tobytes())


def test_narrow_integers_keep_their_sign() -> None:
    session = weft.InferenceSession(model("(int4[2] x) => (float[2] y) { y = Cast<to = 1>(x) }"))
    assert session.run(None, {"x": np.array([-3, 7], ml_dtypes.int4)})[0].tolist() == [-3, 7]


@pytest.mark.parametrize(
    "given",
    [
        [["a", "né"]],
        np.array([["a", "né"]]),
        np.array([["a", "né"]], object),
        np.array([[b"a", "né".encode()]]),
    ],
)
def test_strings(given: Any) -> None:
    (y,) = identity(onnx.TensorProto.STRING).run(None, {"x": given})
    assert (y.dtype, y.tolist()) == (object, [["a", "né"]])


def test_sequences_and_optionals() -> None:
    session = weft.InferenceSession(
        model("""(seq(float[k]) s, optional(float[1]) o)
            => (seq(float[k]) t, bool has, optional(float[1]) p) {
            first = Constant<value = int64 {0}>()
            t = SequenceErase(s, first)
            has = OptionalHasElement(o)
            p = Identity(o)
        }""")
    )
    t, has, p = session.run(None, {"s": [numbers(1), [1, 2]], "o": [3]})
    assert ([each.tolist() for each in t], has, p.tolist()) == ([[1, 2]], True, [3])
    assert session.run(None, {"s": [numbers(1)]}) == [[], False, None]


@pytest.mark.parametrize(
    "attribute, keys", [("int64s = [7, 3]", [7, 3]), ('strings = ["b", "a"]', ["b", "a"])]
)
def test_zip_map_gives_dictionaries(attribute: str, keys: list[Any]) -> None:
    node = f"z = ai.onnx.ml.ZipMap<classlabels_{attribute}>(x)"
    graph = f"(float[n,2] x) => (seq(map(int64, float)) z) {{ {node} }}"
    session = weft.InferenceSession(model(graph))
    assert session.run(None, {"x": [[1, 2], [3, 4]]}) == [
        [{keys[0]: 1, keys[1]: 2}, {keys[0]: 3, keys[1]: 4}]
    ]
    assert session.get_outputs()[0].type.endswith(",tensor(float)))")


def test_an_overridden_initializer_comes_back() -> None:
    session = weft.InferenceSession(
        model("(float[1] x, float[1] w) => (float[1] y) { y = Mul(x, w) }", w=np.array([2], np.float32))
    )
    assert [session.run(None, {"x": [3], **more})[0][0] for more in ({}, {"w": [5]}, {})] == [6, 15, 6]


@pytest.mark.parametrize("rows", [2, 4000])
def test_outputs_are_the_callers(rows: int) -> None:
    session, x = weft.InferenceSession(COPY), numbers(rows, 8)
    first, again = session.run(["y", "y"], {"x": x})
    again += 1
    session.run(None, {"x": x + 1})
    del session
    gc.collect()
    assert_array_equal(first, -x)


def test_inputs_are_not_copied() -> None:
    session = weft.InferenceSession(model("(float[n] x) => (float y) { y = ReduceMax<keepdims = 0>(x) }"))
    x = numbers(1 << 20)
    x.flags.writeable = False
    tracemalloc.start()
    assert session.run(None, {"x": x}) == [x.max()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_only_what_is_asked_for_is_computed() -> None:
    assert weft.InferenceSession(LOOP).run(["early"], ENDLESS) == [-1]
    session = weft.InferenceSession(
        model("(float[n] x, int64[1] at) => (float[1] a, float[n] b) { a = Gather(x, at)\n b = Neg(x) }")
    )
    assert session.run(["b", "a"], {"x": [2], "at": [0]}) == [-2, 2]
    assert session.run(["b"], {"x": [2], "at": [9]}) == [-2]
    with pytest.raises(weft.InvalidError, match="Gather"):
        session.run(["a"], {"x": [2], "at": [9]})


def test_random_numbers_differ_unless_seeded() -> None:
    noise = model("() => (float[4] y) { y = RandomNormal<shape = [4]>() }")

    def two_draws(seed: int | None) -> list[Any]:
        session = weft.InferenceSession(noise, weft.SessionOptions(seed=seed))
        return [session.run(None, {})[0].tolist() for _ in range(2)]

    assert two_draws(1) == two_draws(1)
    assert two_draws(1)[0] != two_draws(1)[1]
    assert two_draws(None) != two_draws(None)


@pytest.mark.parametrize(
    "outputs, feed, message",
    [
        (None, {}, "'x' was not given"),
        (None, {"x": numbers(1, 4), "z": 1}, "no input among .'z'."),
        (None, {"x": np.zeros((1, 4))}, "is float64, but the model wants float32"),
        (None, {"x": numbers(1, 5)}, r"wants \[n,4\]"),
        (None, {"x": np.ma.masked_less(numbers(2, 4), 0)}, "masked"),
        (None, {"x": np.zeros((1,) * 13, np.float32)}, "at most 12 axes"),
        (["q"], {"x": numbers(1, 4)}, "no output named 'q'"),
    ],
)
def test_a_mistake_is_named(outputs: Any, feed: Any, message: str) -> None:
    session = weft.InferenceSession(LINEAR)
    session.run(None, {"x": numbers(1, 4)})
    with pytest.raises(weft.InvalidError, match=message):
        session.run(outputs, feed)


@pytest.mark.parametrize("given, message", [([1.5], "float64"), ([300], "do not fit uint8")])
def test_a_list_loses_nothing(given: Any, message: str) -> None:
    with pytest.raises(weft.InvalidError, match=message):
        identity(onnx.TensorProto.UINT8).run(None, {"x": given})


def test_bad_files(tmp_path: pathlib.Path) -> None:
    with pytest.raises(OSError, match="absent.onnx"):
        weft.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(ValueError):
        weft.InferenceSession(LINEAR[:50])
    with pytest.raises(weft.UnsupportedError, match="Novel"):
        weft.InferenceSession(model("(float[1] x) => (float[1] y) { y = Novel(x) }"))


def test_options_are_honoured_or_refused() -> None:
    options = weft.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_free_dimension_override_by_name("n", 7)
    with pytest.raises(weft.UnsupportedError, match="gelu"):
        options.add_session_config_entry("optimization.enable_gelu_approximation", "1")
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1  # type: ignore[attr-defined]
    with pytest.warns(UserWarning, match="CUDA"):
        session = weft.InferenceSession(
            LINEAR, options, [("CUDAExecutionProvider", {}), "CPUExecutionProvider"]
        )
    assert session.get_inputs()[0].shape == [7, 4]


def test_bound_inputs_and_outputs() -> None:
    session, x, y = weft.InferenceSession(COPY), numbers(2, 2), np.zeros((2, 2), np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_output("y", weft.binding.OrtValue.ortvalue_from_numpy(y))
    session.run_with_iobinding(binding)
    assert_array_equal(y, -x)
    assert_array_equal(session.run_with_ort_values(None, {"x": binding.get_outputs()[0]})[0].numpy(), x)
