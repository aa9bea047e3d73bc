"""Whole jobs in one call, with the command line's defaults."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from weft import _checks, _core
from weft._batches import Loop
from weft.data import are_batches, description, files_of, read_like, usual_loss
from weft.errors import InvalidError
from weft.history import History, Listener, Progress
from weft.model import Model, Source
from weft.settings import Choices, Curve, Loss, Optimizer, Schedule, as_loss, as_optimizer, settings_of
from weft.trainer import Trainer, scratch_model_path

if TYPE_CHECKING:
    from typing_extensions import Unpack

Figure = Literal["loss", "accuracy", "f1", "auc", "mae", "r2", "perplexity"]


def _job(
    model: Model, data: Any, target: Any, loss: Loss, batch: int | None, listener: Listener, choices: Choices
) -> tuple[Any, ...]:
    settings = loss._settings() + settings_of(choices)
    size = _checks.count("batch", batch, least=1)
    return (
        model._handle,
        settings,
        loss.name,
        loss.prediction,
        description(model, data, target),
        size,
        listener,
    )


def _as_pair(validation: Any) -> tuple[Any, Any]:
    if isinstance(validation, tuple) and len(validation) == 2:
        return validation
    return validation, None


def _is_same(one: _checks.Path | None, other: _checks.Path | None) -> bool:
    try:
        return one is not None and other is not None and os.path.samefile(one, other)
    except OSError:
        return False


def train(
    model: Source,
    data: Any,
    target: Any = None,
    *,
    loss: str | Loss | None = None,
    optimizer: str | Optimizer = "adamw",
    lr: float | None = None,
    schedule: Curve | Schedule = "constant",
    epochs: int | None = None,
    steps: int | None = None,
    batch: int | None = None,
    accumulate: int = 1,
    shuffle: bool | None = None,
    seed: int = 0,
    holdout: float = 0,
    validation: Any = None,
    evaluate_every: int | None = None,
    keep_best: Figure | None = None,
    patience: int | None = None,
    save: _checks.Path | None = None,
    save_adapter: _checks.Path | None = None,
    checkpoint: _checks.Path | None = None,
    checkpoint_every: int | None = None,
    resume: bool = False,
    new_data: bool = False,
    memory_limit: int | None = None,
    on_step: Callable[[Progress], object] | None = None,
    verbose: bool = True,
    **choices: Unpack[Choices],
) -> History:
    """Trains a copy of `model`, which the result holds as `.model`.

    `data` is an array, a path, a dict of either by input name, a Table, Text or Images; or else, without
    `target`, an iterable of batches. The loss is the cross-entropy by default, or for a text next-token.
    `validation` is such data, or a tuple (data, target). The keywords are the flags
    of `weft train`. Ctrl-C, or an exception from `on_step`, ends the job; `save` or `checkpoint` keeps its
    work.
    """
    if epochs is not None and steps is not None:
        raise InvalidError("give steps or epochs, not both")
    model, listener = Model(model), Listener(verbose, on_step)
    loss = loss or usual_loss(data)
    schedule = schedule if isinstance(schedule, Schedule) else Schedule(schedule)
    n_epochs = 0 if steps is not None else _checks.count("epochs", 1 if epochs is None else epochs, least=1)
    n_steps = _checks.count("steps", steps, most=2**63)
    judged_every = _checks.count("evaluate_every", evaluate_every, least=1)
    kept_every = _checks.count("checkpoint_every", checkpoint_every, least=1)
    if are_batches(data, target):
        whole_only = dict(
            batch=batch, shuffle=shuffle, holdout=holdout, keep_best=keep_best, patience=patience
        )
        of_jobs = dict(new_data=new_data, memory_limit=memory_limit, save_adapter=save_adapter)
        for name, value in {**whole_only, **of_jobs}.items():
            if value:
                raise InvalidError(f"{name} needs arrays or files, not an iterable of batches")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # the listener gets them as notes
            trainer = Trainer(model, loss, optimizer, lr=lr, accumulate=accumulate, seed=seed, **choices)
        for note in trainer.notes:
            listener.note(note)
        if validation is not None and not are_batches(*_as_pair(validation)):
            validation = [validation]
        loop = Loop(trainer, listener, schedule, validation, judged_every, save, checkpoint, kept_every)
        loop.run(data, n_epochs, n_steps, resume)
        return listener.history(model._successor(save) if save else trainer.model(), trainer.steps)

    if validation is not None and are_batches(*_as_pair(validation)):
        raise InvalidError("validation is an iterable of batches only where the data is: give (data, target)")
    keeps_best = bool(keep_best or patience)
    if keeps_best and not save and (checkpoint or resume):
        raise InvalidError(
            "a job that keeps the best model can be resumed only if that has a file: give save"
        )
    if keeps_best and _is_same(save_adapter, model._adapter_folder):
        raise InvalidError(
            "the best adapter is saved while the job runs, so it cannot replace the one that is trained"
        )
    if validation is not None:
        held_out, held_target = _as_pair(validation)
        validation = read_like(data, held_out), held_target
    for file in files_of((data, target, validation)):
        if _is_same(save, file):
            raise InvalidError(f"save would overwrite {os.fspath(file)}, which this job reads")
    with scratch_model_path() as scratch:
        last, best_step = _core.train(
            job=_job(model, data, target, as_loss(loss), batch, listener, choices),
            optimizer=as_optimizer(optimizer)._preset(lr, accumulate),
            schedule=schedule._fields(),
            epochs=n_epochs,
            steps=n_steps,
            seed=_checks.seed(seed),
            shuffle=shuffle is None or shuffle,
            holdout=holdout,
            validation=None if validation is None else description(model, *_as_pair(validation)),
            evaluate_every=judged_every,
            figure=keep_best or "loss",
            keeps_best=keeps_best,
            patience=_checks.count("patience", patience, least=1),
            save=_checks.path(save or (scratch if keeps_best else None)),
            checkpoint=_checks.path(checkpoint),
            checkpoint_every=kept_every,
            resume=resume,
            new_data=new_data,
            memory_limit=_checks.count("memory_limit", memory_limit, least=1, most=2**62),
            result=os.fsencode(scratch),
            save_adapter=_checks.path(save_adapter),
        )
        end = Progress._make(last)
        if end.held_out:  # a job that was resumed at its end is judged without a step
            listener.held_out[end.step] = end.held_out
        return listener.history(model._successor(save or scratch), end.step, best_step)


def evaluate(
    model: Source,
    data: Any,
    target: Any = None,
    *,
    loss: str | Loss | None = None,
    batch: int | None = None,
    threads: int | None = None,
    verbose: bool = True,
) -> dict[str, float]:
    """The figures of `weft eval` that apply, on arrays or files."""
    if are_batches(data, target):
        raise InvalidError("evaluate() takes arrays or files; Trainer.evaluate() takes a batch")
    loss = loss or usual_loss(data)
    return _core.evaluate(
        _job(Model(model), data, target, as_loss(loss), batch, Listener(verbose), {"threads": threads})
    )
