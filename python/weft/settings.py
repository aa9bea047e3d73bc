"""How to train. Each field is the flag of that name in `weft train`, and has its default."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np

from weft import _checks
from weft.errors import InvalidError

Settings = list[tuple[str, tuple[Any, ...]]]
Curve = Literal["constant", "cosine", "linear", "step"]
_CURVES = ("constant", "cosine", "linear", "step")  # in the order of WeftRateCurve


@dataclass(frozen=True)
class Loss:
    """`name` is a built-in loss, or a one-element tensor of the model."""

    name: str = "cross-entropy"
    prediction: str | None = None
    ignore_index: int | None = None
    class_weights: Sequence[float] | None = None
    positive_weights: Sequence[float] | None = None
    label_smoothing: float = 0
    huber_delta: float | None = None
    temperature: float | None = None

    def _settings(self) -> Settings:
        if 0 in (self.huber_delta, self.temperature):
            raise InvalidError("huber_delta and temperature must be above 0")
        lists = [
            None if w is None else np.array(w, np.float64)
            for w in (self.class_weights, self.positive_weights)
        ]
        numbers = self.label_smoothing, self.huber_delta or 0, self.temperature or 0
        settings: Settings = [("loss", (self.name, self.prediction)), ("loss_settings", (*lists, *numbers))]
        return settings if self.ignore_index is None else [*settings, ("ignore_index", (self.ignore_index,))]


@dataclass(frozen=True)
class Optimizer:
    """Whatever is None has PyTorch's default for that optimizer."""

    name: str = "adamw"
    weight_decay: float | None = None
    momentum: float | None = None
    nesterov: bool | None = None
    beta1: float | None = None
    beta2: float | None = None
    alpha: float | None = None
    eps: float | None = None
    loss_scale: float | None = None
    auto_loss_scale: bool = False

    def _preset(self, lr: float | None, accumulate: int) -> tuple[Any, ...]:
        given = {**vars(self), "name": None, "lr": lr, "auto_loss_scale": self.auto_loss_scale or None}
        values = {name: float(value) for name, value in given.items() if value is not None}
        return self.name, values, _checks.count("accumulate", accumulate, least=1)


@dataclass(frozen=True)
class Schedule:
    """The learning rate over time. For "step", it is multiplied by `factor` every `every` steps."""

    curve: Curve = "constant"
    warmup: int = 0
    every: int | None = None
    factor: float = 0.1

    def _fields(self) -> tuple[Any, ...]:
        if (self.curve == "step") != (self.every is not None):
            raise InvalidError('the curve "step" and `every` go together')
        curve = _checks.choice("curve", self.curve, _CURVES)
        return curve, _checks.count("warmup", self.warmup), _checks.count("every", self.every, 1), self.factor


class Choices(TypedDict, total=False):
    """The further keywords of train() and Trainer()."""

    freeze: _checks.Names
    train_only: _checks.Names
    also_train: _checks.Names
    untie: _checks.Names
    tie: Mapping[str, str]
    clip_norm: float | None
    keep_modes: bool
    threads: int | None
    replicas: int | None
    precision: Literal["f32", "bf16"]


def settings_of(choices: Choices) -> Settings:
    settings: Settings = []
    given: dict[str, Any] = dict(choices)
    for name, value in given.items():
        if name not in Choices.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is None:
            continue
        if name in ("freeze", "train_only", "also_train", "untie"):
            settings += [(name, (glob,)) for glob in _checks.names(value)]
        elif name == "tie":
            settings += [(name, (weight, str(to))) for weight, to in value.items()]
        else:
            settings.append(
                (name, (_checks.count(name, value, 1) if name in ("threads", "replicas") else value,))
            )
    return settings


def as_loss(loss: str | Loss) -> Loss:
    return loss if isinstance(loss, Loss) else Loss(loss)


def as_optimizer(optimizer: str | Optimizer) -> Optimizer:
    return optimizer if isinstance(optimizer, Optimizer) else Optimizer(optimizer)
