"""Inference, with the interface of ONNX Runtime."""

from __future__ import annotations

import copy
import os
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from weft import _checks, _core
from weft.binding import IOBinding, OrtValue
from weft.errors import InvalidError, UnsupportedError
from weft.model import Model, ModelMetadata, Port, Source
from weft.pictures import Picture, Plan, Run
from weft.session_options import RunOptions, SessionOptions

PROVIDER = "CPUExecutionProvider"
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
_MOST_SELECTIONS = 32

default_seed: int | None = None  # of onnxruntime.set_seed()
_sessions: weakref.WeakSet[InferenceSession] = weakref.WeakSet()


class _Selection(NamedTuple):
    """The program for one list of output names."""

    program: _core.Program
    outputs: list[tuple[int, Port]] | None  # where each lies among the program's; None if they are just those


def _check_providers(providers: Providers | None) -> None:
    for provider in [providers] if isinstance(providers, str) else providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != PROVIDER:
            warnings.warn(f"the provider {name} is not available: weft runs on the CPU", stacklevel=3)


def _arrange(results: list[Any], outputs: list[tuple[int, Port]]) -> list[Any]:
    arranged, given = [], set()
    for place, port in outputs:
        value = results[place]
        if port.keys is not None:
            value = [dict(zip(port.keys, row, strict=True)) for row in value.tolist()]
        arranged.append(copy.deepcopy(value) if place in given else value)
        given.add(place)
    return arranged


class InferenceSession:
    """A compiled model. Threads may share it, and the child of a fork may go on using it."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        disabled_optimizers: Iterable[str] = (),
        enable_fallback: bool = True,
        read_config_from_model: bool = False,
    ) -> None:
        options = self._options = copy.deepcopy(sess_options) if sess_options else SessionOptions()
        if options.enable_profiling:
            raise UnsupportedError(
                "weft does not write ONNX Runtime's profiles: see InferenceSession.profile()"
            )
        if read_config_from_model:
            raise UnsupportedError("weft does not read session options from a model")
        _check_providers(providers)
        seed = default_seed if options.seed is None else options.seed
        self._settings: list[tuple[str, tuple[Any, ...]]] = [
            ("threads", (_checks.count("intra_op_num_threads", max(options.intra_op_num_threads, 0)),)),
            ("precision", (options.precision,)),
            ("seed", (int.from_bytes(os.urandom(8), "little") if seed is None else _checks.seed(seed),)),
        ]
        self._model = Model(path_or_bytes)
        self._model_path = os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        self._inputs, self._outputs = self._model.inputs, self._model.outputs
        for port in self._inputs + self._outputs:
            port.shape = [
                options._dimensions.get(dim, dim) if isinstance(dim, str) else dim for dim in port.shape
            ]
        self._whole: _core.Program | None = _core.compile(self._model._handle, self._settings)
        self._selections: dict[tuple[str, ...], _Selection] = {}
        _sessions.add(self)
        if options.optimized_model_filepath:
            self._model.save(options.optimized_model_filepath)

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Computes the named outputs, and no others; with None, all. They are the caller's to keep."""
        names = tuple(output_names) if output_names else ()
        program, outputs = self._selections.get(names) or self._select(names)
        feed = input_feed if type(input_feed) is dict else dict(input_feed)
        results = _core.run(program, feed, None) if run_options is None else run_options._run(program, feed)
        return results if outputs is None else _arrange(results, outputs)

    def _select(self, names: tuple[str, ...]) -> _Selection:
        ports = {port.name: port for port in self._outputs}
        for name in names:
            if name not in ports:
                raise InvalidError(f"the model has no output named {name!r}; it has {list(ports)}")
        wanted = list(names) or [port.name for port in self._outputs]
        computed = [name for name in ports if name in wanted]
        whole = self._whole = self._whole or _core.compile(self._model._handle, self._settings)
        program = whole if len(computed) == len(self._outputs) else _core.select(whole, computed)
        is_plain = wanted == computed and all(ports[name].keys is None for name in wanted)
        selection = _Selection(program, None if is_plain else [(computed.index(n), ports[n]) for n in wanted])
        if len(self._selections) >= _MOST_SELECTIONS:
            self._selections = {}
        return self._selections.setdefault(names, selection)

    def reseed(self, seed: int) -> None:
        """From now on it draws the random numbers of a new session that has this seed."""
        self._settings = [*self._settings[:-1], ("seed", (_checks.seed(seed),))]
        if self._whole:
            _core.reseed(self._whole, seed)

    def _recover_from_fork(self) -> None:
        """A thread that is gone may hold the locks of a running program, so that is compiled anew."""
        if self._whole and _core.abandon_if_running(self._whole):
            self._whole, self._selections = None, {}

    # ---- Other ways to run ----

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which calls `callback` with the outputs, `user_data` and any error."""

        def work(feed: dict[str, Any]) -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work, args=(dict(input_feed),)).start()

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(value) for value in self.run(output_names, input_dict_ort_values, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding()

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._outputs:
            raise InvalidError("no output is bound")
        iobinding._deliver(self.run(list(iobinding._outputs), iobinding._inputs, run_options))

    # ---- What it has ----

    def get_inputs(self) -> list[Port]:
        return [port for port in self._inputs if not port.has_default]

    def get_overridable_initializers(self) -> list[Port]:
        return [port for port in self._inputs if port.has_default]

    def get_outputs(self) -> list[Port]:
        return list(self._outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return self._model.metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        _check_providers(providers)

    def disable_fallback(self) -> None:
        """There is only one provider, so there is none to fall back on."""

    enable_fallback = disable_fallback

    @property
    def _providers(self) -> list[str]:
        """Private in ONNX Runtime too, but packages read it."""
        return [PROVIDER]

    # ---- Pictures ----

    def picture(self) -> Picture:
        return self._model.picture()

    def plan(self, input_feed: Mapping[str, Any], stage: str = "planned") -> Plan:
        """What would run for these inputs, or an earlier stage of it, such as "bound" or "fused"."""
        scene, arena, _ = _core.request_scene(
            self._model._handle, self._settings, dict(input_feed), stage, None
        )
        return Plan(scene, self._model.name, "memory" if arena else "role", arena_bytes=arena)

    def profile(self, input_feed: Mapping[str, Any]) -> Run:
        """Runs these inputs for a third of a second, and at least twice. It keeps the quickest run."""
        with tempfile.TemporaryDirectory() as folder:
            recording = os.fsencode(os.path.join(folder, "run.weft"))
            scene, _, seconds = _core.request_scene(
                self._model._handle, self._settings, dict(input_feed), "imported", recording
            )
        return Run(scene, self._model.name, "time", seconds=seconds)

    def _repr_svg_(self) -> str:
        return self._model._repr_svg_()


def _after_fork() -> None:
    for session in list(_sessions):
        session._recover_from_fork()


os.register_at_fork(after_in_child=_after_fork)
