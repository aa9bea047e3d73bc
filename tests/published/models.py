"""The published models: where each comes from, what it is fed, and how close its results must be."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

Arrays = dict[str, np.ndarray]
Fetch = Callable[[Path], Path]


@dataclass(frozen=True)
class Case:
    fetch: Fetch  # given a folder for what it makes
    inputs: Callable[[np.random.Generator], Arrays]
    tolerance: float = 1e-4  # as a share of each output's largest magnitude
    # A node's tensors in which the last bit changes all that follows. Each is compared, and then ONNX Runtime
    # goes on from weft's value.
    touchy: Callable[[onnx.NodeProto], Sequence[str]] = lambda _: ()


def download(repository: str, file: str) -> Fetch:
    return lambda _: Path(hf_hub_download(repository, file))


def made_once(name: str, command: Callable[[Path, Path], list[str]]) -> Fetch:
    """Runs Python with the arguments that `command` gives for the folder and the file to write."""

    def fetch(folder: Path) -> Path:
        model, partial = folder / f"{name}.onnx", folder / f"{name}.partial.onnx"
        if not model.exists():
            subprocess.run([sys.executable, "-W", "ignore", *command(folder, partial)], check=True)
            partial.rename(model)
        return model

    return fetch


def exported(name: str) -> Fetch:
    return made_once(name, lambda _, file: [str(Path(__file__).with_name("exports.py")), name, str(file)])


MINILM = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def optimized_minilm(name: str, *flags: str) -> Fetch:
    program = (
        "import torch; from onnxruntime.transformers.optimizer import main; main()"  # torch's libraries first
    )
    tool = ["-c", program, "--num_heads=12", "--hidden_size=384", *flags]
    return made_once(name, lambda folder, file: [*tool, f"--input={MINILM(folder)}", f"--output={file}"])


def sentences(random: np.random.Generator) -> Arrays:
    ids = random.integers(1000, 30000, (4, 128))
    mask = np.arange(128) < np.array([[128], [100], [57], [9]])
    return {
        "input_ids": ids * mask,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }


def phonemes_without_noise(random: np.random.Generator) -> Arrays:
    scales = np.array([0, 1, 0], np.float32)  # of the noise, the length, and the noise in the lengths
    return {"input": random.integers(3, 100, (1, 60)), "input_lengths": np.array([60]), "scales": scales}


def phonemes_with_style(random: np.random.Generator) -> Arrays:
    style = random.normal(0, 0.1, (1, 256)).astype(np.float32)
    return {"input_ids": random.integers(40, 150, (1, 24)), "style": style, "speed": np.ones(1, np.float32)}


def about_to_be_rounded(node: onnx.NodeProto) -> Sequence[str]:
    return node.input if node.op_type == "DynamicQuantizeLinear" else ()


def phases(node: onnx.NodeProto) -> Sequence[str]:
    """Kokoro takes the sine of angles up to 10,000, and the angle of spectral lines that are nearly zero."""
    if node.op_type == "Sin" and "m_source" in node.name:
        return list(node.input)
    return node.output if node.op_type == "STFT" else ()


def spectrogram(random: np.random.Generator) -> Arrays:
    features = random.normal(0, 0.3, (1, 80, 3000)).astype(np.float32)
    return {"input_features": features, "decoder_input_ids": random.integers(0, 50000, (1, 16))}


def tokens_after_cache(random: np.random.Generator) -> Arrays:
    cache = {
        f"past_key_values.{layer}.{part}": random.normal(0, 1, (1, 12, 40, 64)).astype(np.float32)
        for layer in range(6)
        for part in ("key", "value")
    }
    return {
        "input_ids": random.integers(0, 50000, (1, 8)),
        "attention_mask": np.ones((1, 48), np.int64),
        **cache,
    }


CASES = {
    "minilm": Case(MINILM, sentences),
    "minilm-quantized": Case(
        download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
        sentences,
        touchy=about_to_be_rounded,
    ),
    "minilm-fused": Case(optimized_minilm("minilm-fused"), sentences),
    "minilm-float16": Case(optimized_minilm("minilm-float16", "--float16"), sentences, 1e-2),
    "piper": Case(
        download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        phonemes_without_noise,
        1e-3,
    ),
    "kokoro": Case(
        download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
        phonemes_with_style,
        1e-3,
        phases,
    ),
    "whisper": Case(exported("whisper"), spectrogram),
    "distilgpt2": Case(exported("distilgpt2"), tokens_after_cache),
}
