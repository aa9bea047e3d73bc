"""Element types, and the values that core/values.c does not take as they are."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import empty as empty
from numpy import ndarray as ndarray
from numpy.typing import NDArray

from weft.errors import InvalidError, UnsupportedError

UNDEFINED, STRING, FIRST_FOREIGN, SEQUENCE, NOTHING = 0, 8, 16, 62, 63

# By ONNX's number: its name there, its name in NumPy or else in ml_dtypes, and how weft holds it.
TYPES = (
    ("undefined", "object", "object"),
    ("float", "float32", "float32"),
    ("uint8", "uint8", "uint8"),
    ("int8", "int8", "int8"),
    ("uint16", "uint16", "uint16"),
    ("int16", "int16", "int16"),
    ("int32", "int32", "int32"),
    ("int64", "int64", "int64"),
    ("string", "object", "object"),
    ("bool", "bool", "bool"),
    ("float16", "float16", "float16"),
    ("double", "float64", "float64"),
    ("uint32", "uint32", "uint32"),
    ("uint64", "uint64", "uint64"),
    ("complex64", "complex64", "complex64"),
    ("complex128", "complex128", "complex128"),
    ("bfloat16", "bfloat16", "uint16"),
    ("float8e4m3fn", "float8_e4m3fn", "uint8"),
    ("float8e4m3fnuz", "float8_e4m3fnuz", "uint8"),
    ("float8e5m2", "float8_e5m2", "uint8"),
    ("float8e5m2fnuz", "float8_e5m2fnuz", "uint8"),
    ("uint4", "uint4", "uint8"),
    ("int4", "int4", "int8"),
    ("float4e2m1", "float4_e2m1fn", "uint8"),
    ("float8e8m0", "float8_e8m0fnu", "uint8"),
    ("uint2", "uint2", "uint8"),
    ("int2", "int2", "int8"),
    ("float6e2m3", "float6_e2m3fn", "uint8"),
    ("float6e3m2", "float6_e3m2fn", "uint8"),
)
STORAGE = tuple(np.dtype(stored) for _, _, stored in TYPES)
NATIVE_TYPES = {dtype: number for number, dtype in enumerate(STORAGE[:FIRST_FOREIGN]) if dtype.kind != "O"}
_NUMBERS = {name: number for number, (_, name, _) in enumerate(TYPES) if name != "object"}


def dtype_of(number: int) -> np.dtype[Any]:
    if number < FIRST_FOREIGN:
        return STORAGE[number]
    name = TYPES[number][1]
    try:
        dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
        return dtype
    except (ImportError, AttributeError) as error:
        raise UnsupportedError(f"NumPy has no {name}: pip install --upgrade ml_dtypes") from error


def _is_narrow_integer(number: int) -> bool:
    """weft extends these to a byte, and ml_dtypes leaves the spare bits open."""
    return number >= FIRST_FOREIGN and "int" in TYPES[number][1]


def as_array(value: Any, wanted: int) -> NDArray[Any]:
    """Python's own numbers and lists have no width, so they take the one that is wanted."""
    is_plain = isinstance(value, list | tuple | int | float | str) and not isinstance(value, np.generic)
    if wanted == STRING and is_plain:
        return np.array(value, object)
    array = np.asarray(value)
    if not is_plain or wanted in (UNDEFINED, STRING):
        return array
    return converted(array, wanted)


def converted(array: NDArray[Any], wanted: int) -> NDArray[Any]:
    """Any real number becomes a float, and integers become others. All else is left for weft to judge."""
    if wanted in (UNDEFINED, STRING) or array.dtype.kind not in "biuf":
        return array
    dtype = dtype_of(wanted)
    if array.dtype == dtype:
        return array
    if "float" in dtype.name or dtype.kind == "c" or not array.size:
        return array.astype(dtype)
    if array.dtype.kind == "f":
        return array
    result = array.astype(dtype)
    if not np.array_equal(result, array):
        raise InvalidError(f"numbers from {array.min()} to {array.max()} do not fit {dtype.name}")
    return result


def _strings(array: NDArray[Any]) -> NDArray[Any]:
    texts = np.empty(array.size, object)
    for place, text in enumerate(array.ravel().tolist()):
        if not isinstance(text, str | bytes):
            raise InvalidError(f"an array of objects holds strings, not {type(text).__name__}")
        texts[place] = text.decode() if isinstance(text, bytes) else text
    return texts.reshape(array.shape)


def simplify(value: Any, wanted: int, is_sequence: int) -> tuple[int, Any]:
    """A type, with a dense array of its storage or of str, a tuple of values, or None."""
    if value is None:
        return NOTHING, None
    if is_sequence and isinstance(value, list | tuple):
        return SEQUENCE, tuple(value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InvalidError("a masked array has no numbers under its mask: fill it first")
    array = as_array(value, wanted)
    if array.dtype.kind in "OUST":
        return STRING, _strings(array)
    number = _NUMBERS.get(array.dtype.name)
    if number is None:
        raise InvalidError(f"ONNX has no type like {array.dtype}")
    if number < FIRST_FOREIGN or _is_narrow_integer(number):
        return number, np.require(array, STORAGE[number], ["C", "A", "E"])
    return number, np.require(array, None, ["C", "A", "E"]).view(STORAGE[number])


def finish(stored: Any, number: int, shape: Sequence[int] = ()) -> NDArray[Any]:
    """The array that a user gets, from a list of strings or from the storage of a type that NumPy lacks."""
    if number == STRING:
        return np.array(stored, object).reshape(shape)
    array: NDArray[Any] = stored
    return array.astype(dtype_of(number)) if _is_narrow_integer(number) else array.view(dtype_of(number))
