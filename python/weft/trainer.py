"""Training, one step at a time."""

from __future__ import annotations

import contextlib
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from weft import _checks, _core, _values
from weft.errors import InvalidError
from weft.history import Weight, weight_notes
from weft.model import Model, Port, Source, port_from
from weft.settings import Choices, Loss, Optimizer, as_loss, as_optimizer, settings_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


@contextlib.contextmanager
def scratch_model_path() -> Iterator[str]:
    """A model keeps its files open, so one that is loaded from here outlives the folder."""
    with tempfile.TemporaryDirectory() as folder:
        yield os.path.join(folder, "trained.onnx")


def split_batch(batch: Any) -> tuple[Any, Any]:
    """(inputs, target), as a DataLoader gives them in a list, or the inputs alone."""
    if not isinstance(batch, list | tuple):
        return batch, None
    if len(batch) not in (1, 2):
        raise InvalidError(f"a batch is (inputs, target) or a dict of arrays, not {len(batch)} things")
    return batch[0], batch[1] if len(batch) == 2 else None


class Weights(Mapping[str, NDArray[Any]]):
    """The trained weights and running statistics, by their modules' names. Reading gives a read-only copy,
    and assigning changes the trainer's."""

    def __init__(self, handle: _core.Trainer, weights: list[Weight]) -> None:
        self._handle = handle
        self._list(weights)

    def _list(self, weights: Iterable[Weight]) -> None:
        kept = [(index, each) for index, each in enumerate(weights) if each.state in ("trained", "statistic")]
        labels = [each.label for _, each in kept]
        self._by_key = {w.label if labels.count(w.label) == 1 else w.name: (index, w) for index, w in kept}

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_key)

    def __len__(self) -> int:
        return len(self._by_key)

    def __getitem__(self, key: str) -> NDArray[Any]:
        copy = _core.read_weight(self._handle, self._by_key[key][0])
        copy.flags.writeable = False  # or `weights[key][0] = 0` would be lost without a word
        return copy

    def __setitem__(self, key: str, value: Any) -> None:
        weight = self._by_key[key][1]
        array = _values.converted(_values.as_array(value, weight.element), weight.element)
        dtype = _values.dtype_of(weight.element)
        if (array.dtype, array.shape) != (dtype, weight.shape):
            raise InvalidError(f"{key} is {dtype}{list(weight.shape)}, not {array.dtype}{list(array.shape)}")
        _core.write_weight(self._handle, weight.name, array)

    def __repr__(self) -> str:
        return f"<weights {', '.join(f'{key} {list(w.shape)}' for key, (_, w) in self._by_key.items())}>"


class Trainer:
    """A model's weights and optimizer state. `lr` may be changed between steps. It is for one thread."""

    def __init__(
        self,
        model: Source,
        loss: str | Loss = "cross-entropy",
        optimizer: str | Optimizer = "adamw",
        *,
        lr: float | None = None,
        accumulate: int = 1,
        seed: int = 0,
        gradients: bool = False,
        sample_axes: Mapping[str, int | None] | None = None,
        **choices: Unpack[Choices],
    ) -> None:
        if gradients and (accumulate > 1 or (choices.get("replicas") or 1) > 1):
            raise InvalidError(
                "gradients are kept only for a batch that is not cut by accumulate or replicas"
            )
        optimizer = as_optimizer(optimizer)
        if gradients and optimizer.auto_loss_scale:
            raise InvalidError("gradients are kept only under a fixed loss scale")
        preset = optimizer._preset(lr, accumulate)
        self.lr = _core.preset_rate(preset)
        self._may_skip = optimizer.auto_loss_scale
        self._axes = dict(sample_axes or {})
        self._loss_scale = (optimizer.loss_scale or 1) if gradients else None
        settings = as_loss(loss)._settings() + settings_of(choices)
        settings += [("optimizer", preset), ("seed", (_checks.seed(seed),)), ("gradients", (gradients,))]
        settings += [
            ("sample_axis", (name, -1 if axis is None else axis)) for name, axis in self._axes.items()
        ]
        self._original = Model(model)
        self._handle = _core.new_trainer(self._original._handle, settings)
        inputs, self._target, (found, export_notes) = _core.describe(self._handle)
        self._inputs = {port.name: port for port in map(port_from, inputs)}
        weights = [Weight._make(fields) for fields in found]
        self.notes = weight_notes(weights, export_notes)
        self.weights = Weights(self._handle, weights)
        for note in self.notes[:-1]:
            warnings.warn(note, stacklevel=2)

    @property
    def steps(self) -> int:
        """The updates made so far, with those before a loaded checkpoint."""
        return _core.steps(self._handle)

    @property
    def skipped(self) -> int:
        """Those of `steps` that `auto_loss_scale` left out, since their gradients were not finite."""
        return _core.skips(self._handle)[0] if self._may_skip else 0

    def reseed(self, seed: int) -> None:
        """From now on, dropout draws as it does in a new trainer that has this seed."""
        _core.reseed_trainer(self._handle, _checks.seed(seed))

    def _only_input(self) -> Port:
        needed = [
            port for port in self._inputs.values() if not port.has_default and port.name != self._target
        ]
        if len(needed) != 1:
            raise InvalidError(f"give the inputs as a dict, with the keys {[port.name for port in needed]}")
        return needed[0]

    def _batch(self, inputs: Any, target: Any) -> tuple[list[tuple[str, Any]], int]:
        given = dict(inputs) if isinstance(inputs, Mapping) else {self._only_input().name: inputs}
        if target is not None:
            if self._target is None:
                raise InvalidError("this loss takes no target: give its labels among the inputs")
            given[self._target] = target
        feeds, samples = [], None
        for name, value in given.items():
            if name not in self._inputs:
                raise InvalidError(f"the model has no input {name!r}; it has {list(self._inputs)}")
            element = self._inputs[name].element
            array = _values.converted(_values.as_array(value, element), element)
            feeds.append((name, array))
            axis = self._axes.get(name, 0)
            if samples is None and axis is not None and axis < array.ndim:
                samples = array.shape[axis]
        return feeds, 1 if samples is None else samples

    def step(self, inputs: Any, target: Any = None) -> float:
        """One update on a batch: an array, or a dict of them. It gives the loss from before the update."""
        return _core.step(self._handle, *self._batch(inputs, target), self.lr)

    def evaluate(self, inputs: Any, target: Any = None) -> dict[str, float]:
        """The loss of one batch, and for classes the accuracy, without dropout. Nothing changes."""
        return self._score([(inputs, target)])

    def _score(self, batches: Iterable[Any]) -> dict[str, float]:
        prepared = (self._batch(*split_batch(batch)) for batch in batches)
        loss, weight, labelled, correct = _core.score(self._handle, prepared)
        if not weight:
            raise InvalidError("there is no sample to judge")
        return {"loss": loss / weight, **({"accuracy": correct / labelled} if labelled else {})}

    @property
    def gradients(self) -> dict[str, NDArray[Any]]:
        """Those of the last step, before any clipping, under the keys of `weights`."""
        if self._loss_scale is None:
            raise InvalidError("gradients are kept only by Trainer(..., gradients=True)")
        gradients = {}
        for key, (_, weight) in self.weights._by_key.items():
            if weight.state != "trained":
                continue
            gradient = _core.anchor(self._handle, f"Gradient___{weight.name}")
            if gradient is None:
                raise InvalidError("there are no gradients before a step")
            gradients[key] = gradient if self._loss_scale == 1 else gradient / self._loss_scale
        return gradients

    def save(self, path: _checks.Path) -> None:
        """Writes the model's own graph with the new weights."""
        _core.save_trained(self._handle, os.fsencode(path))

    def model(self) -> Model:
        """The model with the weights as they are now."""
        with scratch_model_path() as path:
            self.save(path)
            return self._original._successor(path)

    def save_checkpoint(self, path: _checks.Path) -> None:
        """Writes the weights, the optimizer's state and the count of steps."""
        _core.save_checkpoint(self._handle, os.fsencode(path))

    def load_checkpoint(self, path: _checks.Path) -> None:
        """Refuses, and changes nothing, if the file is damaged or of another model or optimizer."""
        _core.load_checkpoint(self._handle, os.fsencode(path))
        self.weights._list(map(Weight._make, _core.describe(self._handle)[2][0]))  # an old one chooses them
