"""Whole data sets: arrays, and the files that `--input` takes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import numpy as np

from weft import _checks, _core
from weft.model import Model


@dataclass(frozen=True)
class Table:
    """A CSV, TSV or JSON Lines file, and which of its columns are what. docs/tables.md has the rules."""

    path: _checks.Path
    _: KW_ONLY
    target: _checks.Names = ()
    columns: _checks.Names = ()
    ignore: _checks.Names = ()
    text: _checks.Names = ()
    standardize: bool = False
    tokenizer: _checks.Path | None = None
    max_tokens: int | None = None
    decimal: Literal[".", ","] | None = None
    unquoted: bool = False

    def _fields(self) -> tuple[Any, ...]:
        _checks.choice("decimal", self.decimal, (None, ".", ","))
        return (
            *map(_checks.names, (self.columns, self.ignore, self.target, self.text)),
            self.standardize,
            _checks.path(self.tokenizer),
            _checks.count("max_tokens", self.max_tokens, least=1),
            self.decimal or "\0",
            self.unquoted,
        )


@dataclass(frozen=True)
class Images:
    """A folder with a folder of images for each class. What is None is as the model's metadata says."""

    path: _checks.Path
    _: KW_ONLY
    resize: int | None = None
    stretch: tuple[int, int] | None = None
    filter: Literal["bilinear", "bicubic", "lanczos"] | None = None
    crop: tuple[int, int] | None = None
    white: float | None = None
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    flip: bool = False

    def _fields(self) -> tuple[Any, ...]:
        return (
            _checks.count("resize", self.resize, least=1),
            [_checks.count("stretch", side, least=1) for side in self.stretch or (None, None)],
            _checks.choice("filter", self.filter, (None, "bilinear", "bicubic", "lanczos")),
            [_checks.count("crop", side, least=1) for side in self.crop or (None, None)],
            self.white or 0,
            *(
                None if each is None else tuple(np.broadcast_to(each, 3).tolist())
                for each in (self.mean, self.std)
            ),
            self.flip,
        )


@dataclass(frozen=True)
class Text:
    """A text file, or a table of prompts and answers, for "next-token". docs/lora.md has the rules."""

    path: _checks.Path
    _: KW_ONLY
    sequence: int | None = None
    prompt: str | None = None
    answer: str | None = None
    tokenizer: _checks.Path | None = None

    def _fields(self) -> tuple[Any, ...]:
        return _checks.count("sequence", self.sequence, least=1), self.prompt, self.answer


def usual_loss(data: object) -> str:
    is_text_file = isinstance(data, str | os.PathLike) and os.fspath(data).endswith((".txt", ".txt.gz"))
    return "next-token" if is_text_file or isinstance(data, Text) else "cross-entropy"


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def are_batches(data: object, target: object) -> bool:
    """Batches hold their own targets. Arrays can be iterated too, but are whole."""
    is_whole = _is_path(data) or isinstance(data, Mapping) or hasattr(data, "__array__")
    return target is None and not is_whole and isinstance(data, Iterable)


def read_like(data: Any, held_out: Any) -> Any:
    """A bare path beside a Text is cut and tokenized as that is, or the two losses would not compare."""
    return replace(data, path=held_out) if isinstance(data, Text) and _is_path(held_out) else held_out


def files_of(data: Any) -> Iterator[_checks.Path]:
    if isinstance(data, str | os.PathLike):
        yield data
    elif isinstance(data, np.memmap):
        yield from files_of(data.filename)
    elif isinstance(data, Table | Text):
        yield from files_of((data.path, data.tokenizer))
    elif isinstance(data, Mapping | tuple):
        for each in data.values() if isinstance(data, Mapping) else data:
            yield from files_of(each)


def description(model: Model, data: Any, target: Any) -> tuple[Any, ...]:
    """What core/data.c makes a WeftData of."""
    table = data._fields() if isinstance(data, Table) else None
    images = data._fields() if isinstance(data, Images) else None
    text = data._fields() if isinstance(data, Text) else None
    if text:
        table = Table(data.path, tokenizer=data.tokenizer)._fields()
    if table or images:
        data = data.path
    paths, arrays = [], []
    for name, value in data.items() if isinstance(data, Mapping) else [(None, data)]:
        if _is_path(value):
            paths.append(os.fsencode(value) if name is None else f"{name}=".encode() + os.fsencode(value))
        else:
            arrays.append((name, value))
    if target is not None and not _is_path(target):
        arrays.append((_core.target_name(model._handle), target))
    return paths, os.fsencode(target) if _is_path(target) else None, arrays, table, images, text
