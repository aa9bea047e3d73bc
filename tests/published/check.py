"""Runs published models, untouched, through weft and ONNX Runtime, and compares results and times."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from models import CASES, Arrays, Case

BUILD = Path(__file__).resolve().parents[2] / "build"
WORK = BUILD / "published"


def open_session(model: Path | bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options)


def take_over(graph: onnx.GraphProto, tensors: Arrays) -> None:
    """Makes each of these an output, and gives its readers the array in its place."""
    for name, array in tensors.items():
        graph.output.add(name=name)
        graph.initializer.append(onnx.numpy_helper.from_array(array, f"weft/{name}"))
    for node in graph.node:
        node.input[:] = [f"weft/{name}" if name in tensors else name for name in node.input]


def output_of(*command: object) -> str:
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def difference(got: np.ndarray, want: np.ndarray) -> float:
    """The largest, as a share of the largest wanted magnitude. Infinite for a NaN or another form."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return np.inf
    wide: np.ndarray = want.astype(np.float64)
    return float(np.nan_to_num(np.abs(got - wide).max() / (np.abs(wide).max() or 1), nan=np.inf))


def largest_difference(case: Case, model: Path, inputs: Path, threads: int) -> float:
    proto, outputs = onnx.load(model), WORK / "outputs.npz"
    touchy = {name for node in proto.graph.node for name in case.touchy(node)}
    flags = [f"--input={inputs}", f"--output={outputs}", *(f"--anchor={name}" for name in touchy)]
    output_of(BUILD / "weft", "run", model, *flags)
    got = np.load(outputs)
    take_over(proto.graph, {name: got[name] for name in touchy})
    wanted = open_session(proto.SerializeToString(), threads).run(None, dict(np.load(inputs)))
    return max(
        difference(got[port.name], want) for port, want in zip(proto.graph.output, wanted, strict=True)
    )


def median_ms(action: Callable[[], object], seconds: float) -> float:
    action()
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def compare_times(model: Path, inputs: Path, threads: int, seconds: float) -> str:
    flags = [f"--input={inputs}", f"--threads={threads}", f"--seconds={seconds}", "--json"]
    ours = json.loads(output_of(BUILD / "weft", "bench", model, *flags))["median_ms"]
    session, feed = open_session(model, threads), dict(np.load(inputs))
    theirs = median_ms(lambda: session.run(None, feed), seconds)
    return f"{ours:9.1f} ms {theirs:9.1f} ms {ours / theirs:6.2f}"


def decode(session: Any, tokens: int) -> list[int]:
    """The loop of bench_decode.c."""
    ports = session.get_inputs()[2:]
    cache = [np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in ports]
    ids = [0]
    while len(ids) <= tokens:
        feed: Arrays = {"input_ids": np.array([ids[-1:]]), "attention_mask": np.ones((1, len(ids)), np.int64)}
        logits, *cache = session.run(
            None, feed | {port.name: past for port, past in zip(ports, cache, strict=True)}
        )
        ids.append(int(logits.argmax()))
    return ids[1:]


def compare_decoding(model: Path, threads: int) -> bool:
    ours = json.loads(output_of(BUILD / "tests/published/bench-decode", model, threads))
    session = open_session(model, threads)
    agrees: bool = decode(session, len(ours["tokens"])) == ours["tokens"]
    start = time.perf_counter()
    decode(session, len(ours["tokens"]))
    theirs = 1000 * (time.perf_counter() - start)
    times = f"{ours['ms']:9.1f} ms {theirs:9.1f} ms {ours['ms'] / theirs:6.2f}"
    print(f"{'decoding':18} {'ok' if agrees else 'WRONG':5} {'':10} {times}")
    return agrees


def check(name: str, case: Case, threads: int, seconds: float) -> bool:
    model, inputs = case.fetch(WORK), WORK / f"{name}.npz"
    np.savez(inputs, allow_pickle=False, **case.inputs(np.random.default_rng(0)))
    try:
        error = largest_difference(case, model, inputs, threads)
        times = compare_times(model, inputs, threads, seconds) if seconds else ""
    except subprocess.CalledProcessError as failure:
        print(f"{name:18} FAILS with status {failure.returncode}")
        return False
    print(f"{name:18} {'ok' if error <= case.tolerance else 'WRONG':5} {error:10.1e} {times}", flush=True)
    return error <= case.tolerance


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev published", description=__doc__)
    everything = [*CASES, "decoding"]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(everything)} (default: all)")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=2, help="of timing for each model; 0 for none")
    args = parser.parse_args()
    if unknown := set(args.names) - set(everything):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    WORK.mkdir(exist_ok=True)
    print(f"{'':24} {'difference':>10} {'weft':>12} {'ONNX Runtime':>12} {'ratio':>6}", flush=True)
    verdicts = [
        check(name, CASES[name], args.threads, args.seconds)
        if name in CASES
        else compare_decoding(CASES["distilgpt2"].fetch(WORK), args.threads)
        for name in args.names or everything
    ]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
