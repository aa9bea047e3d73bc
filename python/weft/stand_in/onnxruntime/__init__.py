"""weft, under the names of ONNX Runtime."""

from typing import Any

import weft
from weft import InferenceSession, ModelMetadata, RunOptions, SessionOptions
from weft import Port as NodeArg
from weft.binding import IOBinding, OrtValue
from weft.session_options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel

from . import capi

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_seed",
]
__version__ = "1.23.0"  # whose interface this follows; packages compare it
weft_version = weft.__version__


def get_available_providers() -> list[str]:
    return [weft.session.PROVIDER]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"weft {weft_version}"


def set_seed(seed: int) -> None:
    """For the sessions that are made from now on."""
    weft.session.default_seed = seed % 2**64


def _needs_nothing(*arguments: Any, **keywords: Any) -> None:
    """weft has no log, no telemetry and no libraries for GPUs."""


get_all_providers = get_available_providers
set_default_logger_severity = set_default_logger_verbosity = _needs_nothing
disable_telemetry_events = enable_telemetry_events = preload_dlls = _needs_nothing
