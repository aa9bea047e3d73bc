"""ONNX Runtime's options. Each is honoured, is refused, or changes only that library's inner workings."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn

from weft import _core
from weft.errors import InvalidError, UnsupportedError


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# The keys that start so tune threads, memory and rewrites that keep results.
_INNER_ENTRIES = (
    "disable_synchronize_execution_providers",
    "ep.",
    "gpu_graph_id",
    "memory.",
    "optimization.disable_specified_optimizers",
    "optimization.memory_",
    "session.disable_aot_function_inlining",
    "session.disable_double_qdq_remover",
    "session.disable_prepacking",
    "session.disable_quant_qdq",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op",
    "session.intra_op",
    "session.qdqisint8allowed",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.x64quantprecision",  # it avoids an overflow that weft's products do not have
)


def _check_entry(key: str, value: str) -> None:
    is_off = value == "0" or (key, value) == ("session.load_model_format", "ONNX")
    if not is_off and not key.startswith(_INNER_ENTRIES):
        raise UnsupportedError(f"weft cannot honour the config entry {key}={value}")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidError(f"there is no config entry {key}")
    return entries[key]


@dataclass(slots=True)
class SessionOptions:
    """`precision` and `seed` are weft's own. Without a seed, each session draws other random numbers."""

    intra_op_num_threads: int = 0
    optimized_model_filepath: str = ""
    precision: Literal["f32", "bf16"] = "f32"
    seed: int | None = None
    enable_profiling: bool = False  # refused

    # These change only ONNX Runtime's inner workings.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _dimensions: dict[str, int] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        _check_entry(key, value)
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """The session reports that size. It still takes any other."""
        self._dimensions[name] = size

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise UnsupportedError(
            f"weft cannot load ONNX Runtime's custom operators from {path}; weft.Model() takes its own kind"
        )

    def add_initializer(self, *arguments: Any) -> NoReturn:
        raise UnsupportedError("weft takes initializers only from the model")

    add_external_initializers = add_initializer


class RunOptions:
    """Setting `terminate`, from any thread, cancels the runs that have these options."""

    __slots__ = (
        "_entries",
        "_running",
        "_terminate",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False  # weft always does
        self._entries: dict[str, str] = {}
        self._running: list[_core.Program] = []
        self._terminate = False

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = bool(value)
        for program in list(self._running) if value else ():
            _core.cancel(program, self)

    def _run(self, program: _core.Program, feed: dict[str, Any]) -> list[Any]:
        self._running.append(program)
        try:
            return _core.run(program, feed, self)
        finally:
            self._running.remove(program)

    def add_run_config_entry(self, key: str, value: str) -> None:
        _check_entry(key, value)
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)
