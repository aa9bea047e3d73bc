"""weft.quantize(), whose results ONNX's own checker and evaluator must take."""

from typing import Literal

import numpy as np
import onnx
import onnx.reference
import pytest
import weft
from models import LINEAR, B, W, numbers

X = numbers(64, 4)


@pytest.mark.parametrize("form", ["static", "dynamic", "float16"])
def test_it_writes_standard_onnx(form: Literal["static", "dynamic", "float16"]) -> None:
    result = weft.quantize(LINEAR, X, to=form, verbose=False)
    proto = onnx.load_from_string(result.model.to_bytes())
    onnx.checker.check_model(proto, full_check=True)
    y = np.asarray(onnx.reference.ReferenceEvaluator(proto).run(None, {"x": X}))[0]
    np.testing.assert_allclose(y, X @ W.T + B, atol=0.1)
    assert result.outputs["y"].cosine > 0.999
    assert [layer.why_float for layer in result.layers] == [None]


def test_only_the_static_form_needs_data() -> None:
    assert weft.quantize(LINEAR, to="int4").seconds is None
    with pytest.raises(weft.InvalidError, match="needs data"):
        weft.quantize(LINEAR)
