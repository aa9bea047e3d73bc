"""Trains PyTorch's exports with no special flag: train_exports.py [NAME...]

Each must compute what its module does after the same steps, or else weft must have said why it cannot.
The exports are made once, and kept in build/exports.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from settings import RATE, STEPS, WAYS

HERE = Path(__file__).parent
WEFT = os.environ.get("WEFT", "build/weft")
FOLDER = Path(os.environ.get("EXPORTS", "build/exports"))

# Where a file lacks what it would take, and the words that must then be said.
LACKS: dict[tuple[str, str], str] = {
    ("residual_cnn", "default"): "folded BatchNorm",
    ("residual_cnn", "torchscript"): "folded BatchNorm",
    ("weight_normalised", "default"): "computed from '0.parametrizations.weight.original0'",
    ("relative_positions", "default"): "computed from 'table'",
    ("two_fresh_tokens", "default"): "left out 'second'",
    ("mixture_of_experts", "torchscript"): "'temperature' are trained, unless --freeze",
    ("mixture_of_experts", "unfolded"): "'temperature' are trained, unless --freeze",
}


def train(model: Path, data: Path, saved: Path, steps: int) -> str:
    """Gives weft's messages."""
    arrays = np.load(data)
    loss = "cross-entropy" if "target" in arrays else "out"
    command = [WEFT, "train", model, "--input", data, "--loss", loss, "--batch", len(arrays["x0"])]
    command += ["--steps", steps, "--optimizer", "sgd", "--lr", RATE, "--no-shuffle", "--save", saved]
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode:
        raise AssertionError(f"refused: {done.stderr.strip()}")
    return done.stderr


def miss(saved: Path, folder: Path) -> float:
    """How far the outputs are from PyTorch's, as a part of the way that training moved them."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(saved, options)
    data, wanted = np.load(folder / "data.npz"), np.load(folder / "wanted.npz")
    got = session.run(None, {port.name: data[port.name] for port in session.get_inputs()})[0]
    return float(np.linalg.norm(got - wanted["after"]) / np.linalg.norm(wanted["after"] - wanted["before"]))


def names_in(path: Path) -> set[str]:
    graph = onnx.load(path).graph
    return {item.name for items in (graph.input, graph.output, graph.initializer) for item in items}


def check(folder: Path, way: str) -> None:
    model, data, saved = folder / f"{way}.onnx", folder / "data.npz", folder / "saved.onnx"
    messages = train(model, data, saved, STEPS)
    onnx.checker.check_model(saved)
    assert names_in(model) <= names_in(saved), "the saved file lacks a name"
    if words := LACKS.get((folder.name, way)):
        assert words in messages, f'"{words}" is not in: {messages}'
        return
    assert (off := miss(saved, folder)) < 2e-3, f"off by {off:.3g}, after: {messages}"

    # A saved file must go on as the original would have.
    train(model, data, folder / "halfway.onnx", 2)
    train(folder / "halfway.onnx", data, saved, STEPS - 2)
    assert (off := miss(saved, folder)) < 2e-3, f"off by {off:.3g} when trained in two jobs"


def main(names: list[str]) -> int:
    if not names or not all((FOLDER / name / "wanted.npz").exists() for name in names):
        command = [sys.executable, "-B", str(HERE / "export.py"), str(FOLDER), *names]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)  # a failed export prints its graph
    folders = [FOLDER / name for name in names] or sorted(FOLDER.iterdir())
    cases = [(folder, way) for folder in folders for way in WAYS if (folder / f"{way}.onnx").exists()]
    failed = 0
    for folder, way in cases:
        try:
            check(folder, way)
        except AssertionError as error:
            failed += 1
            print(f"{folder.name}, {way}: {error}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
