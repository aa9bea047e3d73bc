"""Custom operators, from the example's library; and reseeding."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
import weft
from models import model, numbers

SOURCE = Path(os.environ.get("WEFT_SOURCE", Path(__file__).parents[2]))
SWISH = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "com.example": 1]>
    g (float[n,4] x) => (float[n,4] y) <float[1] gain = {1}> { y = com.example.Swish(x, gain) }""")


@pytest.fixture(scope="module")
def library(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("operators") / "swish.so"
    headers = [f"-I{SOURCE / folder / 'include'}" for folder in ("base", "scheduler", "engine")]
    source = SOURCE / "examples/operators/swish.c"
    subprocess.run(["cc", "-shared", "-fPIC", *headers, str(source), "-lm", "-o", str(path)], check=True)
    return path


def test_a_custom_operator_trains_and_stays_with_the_model(library: Path) -> None:
    x = numbers(32, 4)
    wanted = 3 * x / (1 + np.exp(-x))
    with pytest.raises(weft.UnsupportedError, match="com.example:Swish"):
        weft.InferenceSession(SWISH)
    known = weft.Model(SWISH, operators=library)
    history = weft.train(known, x, wanted, loss="mse", optimizer="sgd", lr=1, steps=30, verbose=False)
    trained = pickle.loads(pickle.dumps(history.model))
    np.testing.assert_allclose(weft.InferenceSession(trained).run(None, {"x": x})[0], wanted, atol=1e-3)


def test_a_reseeded_session_draws_as_a_new_one() -> None:
    noise = model("() => (float[8] y) { y = RandomUniform<shape = [8]>() }")
    used, fresh = weft.InferenceSession(noise), weft.InferenceSession(noise, weft.SessionOptions(seed=7))
    used.run(None, {})
    used.reseed(7)
    for _ in range(2):
        np.testing.assert_array_equal(used.run(None, {})[0], fresh.run(None, {})[0])
