"""Models with narrow numbers. docs/quantizing.md has the forms."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from weft import _checks, _core
from weft.data import are_batches, description
from weft.errors import InvalidError
from weft.history import Listener
from weft.model import Model, Source
from weft.settings import settings_of
from weft.trainer import scratch_model_path

Form = Literal["static", "dynamic", "int4", "float16"]
_FORMS = ("static", "dynamic", "int4", "float16")  # in the order of WeftQuantizedForm


class Layer(NamedTuple):
    name: str
    type: str
    weights: int
    why_float: str | None  # None if it is quantized
    harm: float  # the outputs' relative error when it alone is quantized; NaN if that was not measured


class Output(NamedTuple):
    cosine: float
    agreement: float  # how often the top class is the same; NaN without classes
    max_difference: float
    max_magnitude: float


@dataclass
class Quantization:
    """Each pair is the original's figure, and then that of `model`. Without data, only sizes are known."""

    model: Model
    bytes: tuple[int, int]
    seconds: tuple[float, float] | None  # for one batch
    outputs: dict[str, Output]
    layers: list[Layer] = field(repr=False)


def quantize(
    model: Source,
    data: Any = None,
    *,
    to: Form = "static",
    samples: int | None = None,
    batch: int | None = None,
    keep_float: _checks.Names = (),
    float_layers: int = 0,
    min_agreement: float = 0,
    min_cosine: float = 0,
    block: int | None = None,
    full_range: bool = False,
    threads: int | None = None,
    verbose: bool = True,
) -> Quantization:
    """`data` is as for evaluate(), and needs no target. The keywords are the flags of `weft quantize`."""
    if are_batches(data, None):
        raise InvalidError("quantize() takes arrays or files, not an iterable of batches")
    model = Model(model)  # a copy, which takes the result
    if model._has_adapters:
        with scratch_model_path() as merged:
            model.save(merged)
            model = model._successor(merged)
    given = None if data is None else description(model, data, None)
    size = _checks.count("batch", batch, least=1)
    model._handle, sizes, seconds, outputs, layers = _core.quantize(
        (model._handle, settings_of({"threads": threads}), "", None, given, size, Listener(verbose)),
        _checks.choice("to", to, _FORMS),
        _checks.count("block", block, least=1),
        full_range,
        _checks.names(keep_float),
        _checks.count("samples", samples, least=1),
        _checks.count("float_layers", float_layers),
        min_agreement,
        min_cosine,
    )
    judged = {
        name: Output(cosine, agreeing / rows if rows else math.nan, furthest, peak)
        for name, cosine, furthest, peak, rows, agreeing in outputs
    }
    return Quantization(model, sizes, None if data is None else seconds, judged, [*map(Layer._make, layers)])
