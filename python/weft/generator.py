"""Text from a language model. The manual is docs/language.md."""

from __future__ import annotations

import operator
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from weft import _checks, _core
from weft.errors import InvalidError
from weft.model import Model, Source
from weft.settings import Settings

Prompt = str | Sequence[int]


def _ids(tokens: Sequence[int]) -> NDArray[Any]:
    if isinstance(tokens, bytes | bytearray):
        raise TypeError("give a str or token ids, not bytes")
    return np.array([_checks.count("a token", operator.index(token)) for token in tokens], np.int64)


class Generator:
    """A language model's folder, or an ONNX file in one. `model` stands in for the folder's own.

    It keeps the keys and values of its last text. Of a prompt that starts alike, as the next turn of a chat
    does, only the rest is computed.
    """

    def __init__(
        self,
        path: _checks.Path,
        *,
        model: Source | None = None,
        tokenizer: _checks.Path | None = None,
        context: int | None = None,
        threads: int | None = None,
    ) -> None:
        settings: Settings = (
            [("threads", (_checks.count("threads", threads, 1),))] if threads is not None else []
        )
        self._core = _core.new_generator(
            os.fsencode(path),
            None if model is None else Model(model)._handle,
            _checks.path(tokenizer),
            settings,
            _checks.count("context", context, 1),
        )
        self._lock = threading.Lock()
        self._n_prompt = 0
        self._n_answers = 0
        self.ending: Literal["stop", "max-tokens", "context"] | None = None
        """Why the last answer ended; None while it goes on."""

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._lock.acquire(blocking=False):
            raise InvalidError("another thread is using this generator")
        try:
            yield
        finally:
            self._lock.release()

    def _tokens(self) -> list[int]:
        with self._alone():
            return list(_core.text_tokens(self._core).tolist())

    @property
    def prompt_tokens(self) -> list[int]:
        return self._tokens()[: self._n_prompt]

    @property
    def tokens(self) -> list[int]:
        """Those of the last answer, so far."""
        return self._tokens()[self._n_prompt :]

    def _stop_token(self, token: int | str) -> int:
        found = _core.token_id(self._core, token) if isinstance(token, str) else token
        if isinstance(token, str) and found < 0:
            raise InvalidError(f"the vocabulary has no token {token!r}")
        return found

    def stream(
        self,
        prompt: Prompt,
        *,
        max_tokens: int | None = 256,
        temperature: float = 1,
        top_k: int = 50,
        top_p: float = 1,
        seed: int = 0,
        ignore_eos: bool = False,
        stop_tokens: Sequence[int | str] = (),
    ) -> Iterator[str]:
        """The text that follows `prompt`, piece by piece. The keywords are the flags of `weft generate`."""
        if not 0 < top_p <= 1:
            raise InvalidError("top_p must be above 0, and at most 1")
        stops = [stop_tokens] if isinstance(stop_tokens, str) else stop_tokens
        with self._alone():
            self._n_answers += 1
            self.ending = None
            self._n_prompt = sys.maxsize  # a prompt that is refused has no answer
            _core.cut_text(self._core, 0)
            _core.add_to_text(self._core, prompt if isinstance(prompt, str) else _ids(prompt))
            _core.start_answer(
                self._core,
                _checks.count("max_tokens", max_tokens, 1),
                temperature,
                _checks.count("top_k", top_k),
                top_p,
                _checks.seed(seed),
                ignore_eos,
                _ids([self._stop_token(token) for token in stops]),
            )
            self._n_prompt = len(_core.text_tokens(self._core))
            return self._pieces(self._n_answers)

    def _pieces(self, answer: int) -> Iterator[str]:
        ending = None
        while not ending:
            with self._alone():
                if answer != self._n_answers:
                    raise InvalidError("the generator has been given another prompt since")
                text, ending = _core.next_token(self._core)
                self.ending = ending
            if text:
                yield text

    def generate(self, prompt: Prompt, **sampling: Any) -> str:
        """All of `stream()` at once."""
        return "".join(self.stream(prompt, **sampling))
