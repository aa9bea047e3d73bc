"""Runs and trains ONNX models on CPUs. The manual is docs/python.md."""

from weft._core import version as __version__
from weft._replace import replace_onnxruntime
from weft.data import Images, Table, Text
from weft.errors import (
    CancelledError,
    CheckFailedError,
    Error,
    FileError,
    InvalidError,
    OutOfMemoryError,
    UnsupportedError,
)
from weft.generator import Generator
from weft.history import History, Progress
from weft.model import Model, ModelMetadata, Port
from weft.pictures import Picture, Plan, Run
from weft.quantization import Quantization, quantize
from weft.session import InferenceSession
from weft.session_options import RunOptions, SessionOptions
from weft.settings import Loss, Optimizer, Schedule
from weft.trainer import Trainer
from weft.training import evaluate, train

__all__ = [
    "CancelledError",
    "CheckFailedError",
    "Error",
    "FileError",
    "Generator",
    "History",
    "Images",
    "InferenceSession",
    "InvalidError",
    "Loss",
    "Model",
    "ModelMetadata",
    "Optimizer",
    "OutOfMemoryError",
    "Picture",
    "Plan",
    "Port",
    "Progress",
    "Quantization",
    "Run",
    "RunOptions",
    "Schedule",
    "SessionOptions",
    "Table",
    "Text",
    "Trainer",
    "UnsupportedError",
    "__version__",
    "evaluate",
    "quantize",
    "replace_onnxruntime",
    "train",
]
