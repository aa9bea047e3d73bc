"""ONNX Runtime's ways to keep tensors on a device. Here every tensor is a NumPy array."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weft.errors import InvalidError, UnsupportedError


def _check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise UnsupportedError(f"weft has only the device 'cpu', not {device_type!r}")


class OrtValue:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @staticmethod
    def ortvalue_from_numpy(
        numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        _check_device(device_type)
        return OrtValue(numpy_obj)

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: list[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        _check_device(device_type)
        return OrtValue(np.zeros(shape, element_type))

    def numpy(self) -> NDArray[Any]:
        return self._array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return isinstance(self._array, np.ndarray)

    def update_inplace(self, np_arr: NDArray[Any]) -> None:
        if (np_arr.shape, np_arr.dtype) != (self._array.shape, self._array.dtype):
            raise InvalidError(
                f"{np_arr.dtype}{list(np_arr.shape)} does not fit {self._array.dtype}{self.shape()}"
            )
        self._array[...] = np_arr

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)


class IOBinding:
    """Inputs and outputs by name. Raw addresses are refused, since nothing could tell a wrong one."""

    def __init__(self) -> None:
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_input(self, name: str, *place: Any, **more: Any) -> None:
        raise UnsupportedError(f"bind the input {name!r} by bind_cpu_input(), not by its address")

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Any = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(device_type)
        if buffer_ptr is not None:
            raise UnsupportedError(f"bind the output {name!r} by bind_ortvalue_output(), not by its address")
        self._outputs[name] = None

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue

    def _deliver(self, results: list[Any]) -> None:
        self._results = []
        for place, result in zip(self._outputs.values(), results, strict=True):
            if place:
                place.update_inplace(result)
            self._results.append(place or OrtValue(result))

    def get_outputs(self) -> list[OrtValue]:
        return self._results

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [result.numpy().copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """A run on the CPU has ended when it returns."""

    synchronize_outputs = synchronize_inputs
