"""ONNX models, and what they declare."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from weft import _checks, _core, _values
from weft.errors import InvalidError
from weft.pictures import Picture


@dataclass
class Port:
    """An input or an output. `name`, `type` and `shape` are as in ONNX Runtime's NodeArg."""

    name: str
    type: str
    shape: list[int | str | None]
    has_default: bool = field(default=False, repr=False)
    is_optional: bool = field(default=False, repr=False)
    element: int = field(default=0, repr=False)
    keys: list[Any] | None = field(default=None, repr=False)  # of each of ZipMap's dictionaries


def port_from(fields: tuple[Any, ...], keys: Any = None) -> Port:
    name, element, shape, is_sequence, is_optional, has_default = fields
    text = f"tensor({_values.TYPES[element][0]})"
    if keys is not None:
        text, is_sequence = f"map({'string' if keys.dtype == object else 'int64'},tensor(float))", True
    text = f"seq({text})" if is_sequence else text
    return Port(
        name,
        f"optional({text})" if is_optional else text,
        [] if is_sequence or shape is None else shape,
        has_default=bool(has_default),
        is_optional=bool(is_optional),
        element=element,
        keys=None if keys is None else keys.tolist(),
    )


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class _Message(Protocol):
    def SerializeToString(self) -> bytes: ...


class Model:
    """An ONNX model, from a file or its folder, its bytes or an `onnx.ModelProto`. It never changes.

    `operators` names shared libraries of custom operators, whose code runs with the rights of this process.
    """

    def __init__(self, source: Source, operators: _checks.Path | Iterable[_checks.Path] = ()) -> None:
        self.name: str | None = None
        self._operators: tuple[str, ...] = source._operators if isinstance(source, Model) else ()
        self._has_adapters: bool = isinstance(source, Model) and source._has_adapters
        self._adapter_folder: str | None = source._adapter_folder if isinstance(source, Model) else None
        self._handle: _core.Model
        if isinstance(source, Model):
            self.name, self._handle = source.name, source._handle
        elif isinstance(source, str | os.PathLike):
            self.name = os.fsencode(os.path.basename(source)).decode(errors="replace")
            self._handle = _core.load(os.fsencode(source))
        elif isinstance(source, bytes | bytearray | memoryview):
            self._handle = _core.parse(bytes(source))
        elif hasattr(source, "SerializeToString"):
            self._handle = _core.parse(source.SerializeToString())
        else:
            raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(source).__name__}")
        given = [operators] if isinstance(operators, str | os.PathLike) else operators
        if libraries := [os.path.abspath(library) for library in given]:
            self._handle = _core.with_operators(self._handle, [os.fsencode(path) for path in libraries])
            self._operators += tuple(libraries)

    @property
    def inputs(self) -> list[Port]:
        """With those for which an initializer stands in."""
        return [port_from(fields) for fields in _core.ports(self._handle)[0]]

    @property
    def outputs(self) -> list[Port]:
        return [port_from(fields, keys) for fields, keys in _core.ports(self._handle)[1]]

    @property
    def metadata(self) -> ModelMetadata:
        about = _core.about(self._handle)
        return ModelMetadata(*about[:6], dict(about[6]))

    def save(self, path: _checks.Path) -> None:
        _core.save(self._handle, os.fsencode(path))

    def to_bytes(self) -> bytes:
        return _core.serialize(self._handle)

    def with_new_head(self, classes: int, seed: int = 0) -> Model:
        """A copy whose last layer has that many outputs, and new weights "head.weight" and "head.bias"."""
        edited = Model(self)
        edited._handle = _core.renew_head(self._handle, classes, _checks.seed(seed))
        return edited

    def with_lora(self, rank: int, *, alpha: float = 8, layers: _checks.Names = (), seed: int = 0) -> Model:
        """A copy with fresh adapters, which alone train. `layers` are globs; see docs/lora.md."""
        if not alpha > 0:
            raise InvalidError(f"alpha must be above 0, not {alpha}")
        adapted = Model(self)
        adapted._handle = _core.start_adapters(
            self._handle,
            _checks.count("rank", rank, least=1),
            alpha,
            _checks.names(layers),
            _checks.seed(seed),
        )
        adapted._has_adapters = True
        return adapted

    def with_adapter(self, folder: _checks.Path) -> Model:
        """A copy with the LoRA adapters of a folder in PEFT's format. `save()` merges them."""
        adapted = Model(self)
        adapted._handle = _core.load_adapter(self._handle, os.fsencode(folder))
        adapted._has_adapters, adapted._adapter_folder = True, os.path.abspath(folder)
        return adapted

    def _successor(self, saved: _checks.Path) -> Model:
        """What was made of this model. Unless that is a whole folder, the tokenizer and the settings are
        still those beside this one."""
        home = None if os.path.isdir(saved) else _core.model_path(self._handle)
        return _at_home(saved, self._operators, home)

    def picture(self) -> Picture:
        return Picture(_core.model_scene(self._handle)[0], title=self.name)

    def _repr_svg_(self) -> str:
        return self.picture()._repr_svg_()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._has_adapters:
            raise InvalidError(
                "pickling would merge the adapters, and then all weights would train: pickle the base model, "
                "or weft.Model(model.to_bytes()) if merging is what you want"
            )
        home = _core.model_path(self._handle)
        return (
            _at_home,
            (self.to_bytes(), self._operators, home and os.path.abspath(home)),
            {"name": self.name},
        )

    def __copy__(self) -> Model:
        return Model(self)

    def __deepcopy__(self, memo: object) -> Model:
        return Model(self)

    def __repr__(self) -> str:
        inputs = ", ".join(f"{port.name} {port.shape}" for port in self.inputs if not port.has_default)
        outputs = ", ".join(f"{port.name} {port.shape}" for port in self.outputs)
        return f"<weft.Model {self.name or self.metadata.graph_name}: {inputs} -> {outputs}>"


def _at_home(source: Source, operators: tuple[str, ...], home: bytes | None) -> Model:
    model = Model(source, operators)
    if home:
        model._handle = _core.with_path(model._handle, home)
    return model


Source = Model | _checks.Path | bytes | bytearray | memoryview | _Message
