"""The loop for an iterable of batches, which a job cannot take: it reads its samples in any order."""

from __future__ import annotations

import itertools
import math
import os
import time
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Any

from weft import _checks, _core
from weft.errors import CheckFailedError, Error, InvalidError
from weft.history import Listener
from weft.settings import Schedule
from weft.trainer import Trainer, split_batch

_CHECKPOINT_SECONDS = 300


def _length(batches: Iterable[Any]) -> int:
    try:
        return len(batches) if isinstance(batches, Sized) else 0
    except TypeError:  # a DataLoader over a stream
        return 0


def _with_ends(batches: Iterable[Any]) -> Iterator[tuple[Any, bool]]:
    """Each batch, and whether it is the last. Without a length, the end comes afterwards, with no batch:
    reading one ahead would spoil a generator that refills one array."""
    length = _length(batches)
    taken = 0
    for taken, batch in enumerate(batches, 1):
        yield batch, taken == length
    if not taken:
        raise InvalidError("the batches have run out")
    if taken != length:
        yield None, True


@dataclass
class Loop:
    trainer: Trainer
    listener: Listener
    schedule: Schedule
    validation: Iterable[Any] | None
    evaluate_every: int
    save: _checks.Path | None
    checkpoint: _checks.Path | None
    checkpoint_every: int

    def run(self, batches: Iterable[Any], epochs: int, steps: int, resume: bool) -> None:
        """As in a job, the work is kept however it ends, unless the weights are unsound."""
        total = epochs * _length(batches) if epochs else steps
        if isinstance(batches, Iterator) and epochs > 1 or isinstance(self.validation, Iterator):
            raise InvalidError(
                "an iterator gives its batches only once: give a list, or an object with __iter__"
            )
        if not total and epochs and self.schedule.curve in ("cosine", "linear"):
            raise InvalidError(
                "this schedule needs the number of steps: give steps, or batches that have a length"
            )
        if self.evaluate_every and self.validation is None:
            raise InvalidError("evaluate_every needs validation")
        path = self.checkpoint or (self.save and f"{os.fspath(self.save)}.checkpoint")
        if (resume or self.checkpoint_every) and not path:
            raise InvalidError("resuming and checkpoints need a file")
        for file in (self.save, path):
            if file:
                _core.check_file(os.fsencode(file))
        if path and os.path.exists(path):
            if not resume:
                raise InvalidError(f"{path} holds earlier work: give resume=True, or remove it")
            self.trainer.load_checkpoint(path)
        try:
            self._take_steps(batches, epochs, total, path)
            self._judge_skips(is_over=True)
            if self.save:
                self.trainer.save(self.save)
        except BaseException as error:
            is_sound = not isinstance(error, CheckFailedError) and _core.is_between_steps(
                self.trainer._handle
            )
            if path and is_sound and self.trainer.steps:
                self._keep(path)
            raise
        if self.checkpoint:
            self.trainer.save_checkpoint(self.checkpoint)
        elif path and os.path.exists(path):
            os.remove(path)

    def _keep(self, path: _checks.Path) -> None:
        try:
            self.trainer.save_checkpoint(path)
        except CheckFailedError:
            raise
        except Error as error:
            self.listener.warn(f"no new checkpoint was written: {error}")

    def _take_steps(self, batches: Iterable[Any], epochs: int, total: int, path: _checks.Path | None) -> None:
        trainer, listener, schedule, rate = (
            self.trainer,
            self.listener,
            self.schedule._fields(),
            self.trainer.lr,
        )
        resumed_at, step, kept_at = trainer.steps, 0, time.monotonic()
        if not epochs and resumed_at >= total:
            return
        passes = range(epochs) if epochs else itertools.count()
        for batch, ends_epoch in (each for _ in passes for each in _with_ends(batches)):
            step += batch is not None
            if step <= resumed_at:
                continue
            is_due = step % self.evaluate_every == 0 if self.evaluate_every else ends_epoch
            if batch is None:
                listener.end_epoch(step, self._judge() if is_due else None)
                continue
            feeds, samples = trainer._batch(*split_batch(batch))
            loss = _core.step(
                trainer._handle, feeds, samples, rate * _core.rate_factor(schedule, step - 1, total)
            )
            if not math.isfinite(loss):
                raise CheckFailedError(
                    f"the loss is {loss} at step {step}; look at the data, or lower the rate"
                )
            self._judge_skips(is_over=False)
            figures = self._judge() if is_due or step == total else None
            listener.step((step, total, _length(batches), samples, loss, figures))
            if step == total and not epochs:
                return
            is_old = time.monotonic() - kept_at > _CHECKPOINT_SECONDS
            if path and (is_old or self.checkpoint_every and step % self.checkpoint_every == 0):
                self._keep(path)
                kept_at = time.monotonic()

    def _judge_skips(self, is_over: bool) -> None:
        """Skipping is to find a scale that works, not to hide that none does."""
        skipped, steps = self.trainer.skipped, self.trainer.steps
        if skipped and (is_over and skipped == steps or _core.skips(self.trainer._handle)[1]):
            raise CheckFailedError(
                f"{skipped} of {steps} updates were skipped, since their gradients were not finite"
            )

    def _judge(self) -> dict[str, float] | None:
        return None if self.validation is None else self.trainer._score(self.validation)
