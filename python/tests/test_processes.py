"""Threads, signals, forks and child processes."""

import concurrent.futures
import os
import pathlib
import signal
import subprocess
import sys
import sysconfig
import threading

import numpy as np
import pytest
import weft
from models import BRIEF, ENDLESS, LINEAR, LOOP, B, W, numbers
from numpy.testing import assert_allclose


def test_threads_share_a_session() -> None:
    session = weft.InferenceSession(LINEAR)

    def check(rows: int) -> None:
        x = numbers(rows * 50, 4, seed=rows)
        assert_allclose(session.run(None, {"x": x})[0], x @ W.T + B, atol=1e-5)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(100)))


def test_another_thread_can_run_and_terminate() -> None:
    session, options = weft.InferenceSession(LOOP), weft.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for _ in range(2):
        with pytest.raises(weft.CancelledError):
            session.run(None, ENDLESS, options)
    options.terminate = False
    assert_allclose(session.run(None, BRIEF, options)[1], np.cos([1]), rtol=1e-6)


def test_ctrl_c_cancels() -> None:
    session = weft.InferenceSession(LOOP)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        session.run(None, ENDLESS)
    signal.signal(signal.SIGINT, before)
    assert session.run(None, BRIEF)[0] == -1


def test_a_quiet_handler_lets_the_run_go_on() -> None:
    session, feed = weft.InferenceSession(LOOP), {**ENDLESS, "trips": np.array(2**62)}
    before = signal.signal(signal.SIGINT, lambda *_: feed["trips"].fill(1))
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    late = session.run(None, feed)[1]
    signal.signal(signal.SIGINT, before)
    assert_allclose(late, np.cos([1]), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_goes_on_after_a_fork_in_mid_run() -> None:
    options, stop = weft.SessionOptions(intra_op_num_threads=2), weft.RunOptions()
    busy, idle, x = (
        weft.InferenceSession(LOOP, options),
        weft.InferenceSession(LINEAR, options),
        numbers(50000, 4),
    )
    idle.run(None, {"x": x})
    with concurrent.futures.ThreadPoolExecutor() as pool:
        running = pool.submit(busy.run, None, ENDLESS, stop)
        statuses = []
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                is_right = False
                try:
                    is_right = np.allclose(idle.run(None, {"x": x})[0], x @ W.T + B, atol=1e-5)
                    is_right &= np.allclose(busy.run(None, BRIEF)[1], np.cos(1))
                    del busy, idle
                finally:
                    os._exit(not is_right)
            statuses.append(os.waitpid(child, 0)[1])
        stop.terminate = True
        assert isinstance(running.exception(), weft.CancelledError)
    assert statuses == [0] * 10


def python(*arguments: str | pathlib.Path) -> str:
    return subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def test_python_may_exit_while_a_thread_runs() -> None:
    script = f"""
import threading, time, numpy, weft
session = weft.InferenceSession({LOOP!r})
threading.Thread(target=session.run, args=(None, dict(x=[1], trips=2**62)), daemon=True).start()
time.sleep(0.05)
print("done")"""
    assert python("-c", script) == "done\n"


CLIENT = f"""
import importlib.metadata, multiprocessing, sys
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

def work():
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession({LOOP!r}, sess_options=options, providers=ort.get_available_providers())
    try:
        session.run(None, dict(x="a", trips=0))
    except InvalidArgument:
        return type(session).__module__, session.run(["early"], dict(x=[2], trips=0))[0].item()

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.apply(work), importlib.metadata.version("onnxruntime") == ort.__version__, *sys.argv[1:])
"""


def test_unchanged_programs_run(tmp_path: pathlib.Path) -> None:
    script = tmp_path / "client.py"
    script.write_text(CLIENT)
    assert python("-m", "weft", script, "-m", "b") == "weft.session -2.0 True -m b\n"
    replaced = tmp_path / "replaced.py"
    replaced.write_text("import weft\nif __name__ == '__main__':\n    weft.replace_onnxruntime()" + CLIENT)
    assert python(replaced) == "weft.session -2.0 True\n"


def test_replacing_too_late_is_refused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "onnxruntime", os)
    with pytest.raises(RuntimeError, match="already imported"):
        weft.replace_onnxruntime()


def test_the_command_is_installed(tmp_path: pathlib.Path) -> None:
    (tmp_path / "m.onnx").write_bytes(LINEAR)
    command = [os.path.join(sysconfig.get_path("scripts"), "weft"), "dot", "m.onnx", "-o", "m.svg"]
    subprocess.run(command, check=True, cwd=tmp_path)
    assert "Gemm" in (tmp_path / "m.svg").read_text()
