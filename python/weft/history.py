"""How a training job went."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from weft.errors import InvalidError
from weft.model import Model


class Progress(NamedTuple):
    """After an update. A total that is not known, as that of a generator, is 0."""

    step: int
    total_steps: int
    steps_per_epoch: int
    samples: int
    loss: float
    held_out: dict[str, float] | None  # if this step was judged


class Weight(NamedTuple):
    name: str
    label: str
    element: int
    shape: tuple[int, ...]
    state: str
    reason: str
    is_guess: bool


@dataclass
class History:
    """`model` has the new weights. `loss` is that of each update from `first_step` on, and `held_out` has the
    figures of each step that was judged."""

    model: Model
    loss: list[float] = field(repr=False)
    held_out: dict[int, dict[str, float]] = field(repr=False)
    first_step: int
    best_step: int | None
    notes: list[str] = field(repr=False)

    def _repr_svg_(self) -> str | None:
        """The loss, as the means of at most 200 stretches, and the held-out loss."""
        if len(self.loss) < 2:
            return None
        steps = np.arange(len(self.loss)) + self.first_step
        parts = min(len(steps), 200)
        stretches = zip(np.array_split(steps, parts), np.array_split(np.array(self.loss), parts), strict=True)
        trained = [(float(at.mean()), float(losses.mean())) for at, losses in stretches]
        judged = [
            (float(at), each["loss"]) for at, each in self.held_out.items() if math.isfinite(each["loss"])
        ]
        return _chart(trained, judged, int(steps[0]), int(steps[-1]))


def _chart(
    trained: list[tuple[float, float]], judged: list[tuple[float, float]], first: int, last: int
) -> str:
    left, right, top, bottom = 60, 540, 30, 230
    low, high = min(0, *(loss for _, loss in trained + judged)), max(loss for _, loss in trained + judged)

    def line(points: list[tuple[float, float]], colour: str, marks: str = "") -> str:
        across, up = (right - left) / (last - first), (bottom - top) / (high - low or 1)
        places = " ".join(
            f"{left + (x - first) * across:.1f},{bottom - (y - low) * up:.1f}" for x, y in points
        )
        return f'<polyline points="{places}" fill="none" stroke="{colour}" stroke-width="1.5" {marks}/>'

    def text(x: int, y: int, words: str, anchor: str = "end", colour: str = "#555") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    blue, orange = "#1c71d8", "#c64600"
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="560" height="260" style="font: 12px sans-serif">',
        f'<marker id="judged" overflow="visible"><circle r="2" fill="{orange}"/></marker>',
        '<rect width="560" height="260" fill="white"/>',
        f'<path d="M{left} {top}V{bottom}H{right}" fill="none" stroke="#999"/>',
        line(trained, blue),
        line(judged, orange, 'style="marker: url(#judged)"'),
        text(left - 6, top + 4, f"{high:.3g}") + text(left - 6, bottom + 4, f"{low:.3g}"),
        text(left, bottom + 18, f"step {first}", "start") + text(right, bottom + 18, str(last)),
        text(left, 18, "training loss", "start", blue),
        text(left + 100, 18, "held-out loss", "start", orange) if judged else "",
    ]
    return "".join(parts) + "</svg>"


def weight_notes(weights: Iterable[Weight], export_notes: Iterable[str]) -> list[str]:
    """What a user should hear before training. It fails if nothing would train."""
    guesses: dict[tuple[str, str], list[str]] = {}
    trained = []
    for weight in weights:
        if weight.is_guess:
            guesses.setdefault((weight.state, weight.reason), []).append(weight.label)
        if weight.state == "trained":
            trained.append(math.prod(weight.shape))
    if not trained:
        raise InvalidError("there is nothing to train: no parameter that the loss depends on is left")
    notes = list(export_notes)
    for (state, reason), labels in guesses.items():
        more = f" and {len(labels) - 6} more" if len(labels) > 6 else ""
        verdict = "trained" if state == "trained" else "tied" if state == "tied" else "kept fixed"
        notes.append(f"a guess: {', '.join(labels[:6])}{more} will be {verdict}: {reason}")
    return [*notes, f"training {len(trained)} weights ({sum(trained)} numbers)"]


class Listener:
    """Hears from a job, by these methods' names. If verbose, it prints notes and epochs."""

    def __init__(self, verbose: bool, on_step: Callable[[Progress], object] | None = None) -> None:
        self.verbose, self.on_step = verbose, on_step
        self.notes: list[str] = []
        self.loss: list[float] = []
        self.held_out: dict[int, dict[str, float]] = {}
        self._loss_sum, self._samples = 0.0, 0

    def note(self, line: str) -> None:
        self.notes.append(line)
        if line.startswith("warning: "):
            self.warn(line.removeprefix("warning: "))
        elif self.verbose:
            print(line, file=sys.stderr)

    def warn(self, line: str) -> None:
        warnings.warn(line, RuntimeWarning, stacklevel=2)

    def start(self, found: tuple[list[tuple[Any, ...]], list[str]]) -> None:
        for line in weight_notes(map(Weight._make, found[0]), found[1]):
            self.note(line)

    def step(self, fields: tuple[Any, ...]) -> None:
        now = Progress._make(fields)
        self.loss.append(now.loss)
        self._loss_sum += now.loss * now.samples
        self._samples += now.samples
        if now.held_out:
            self.held_out[now.step] = now.held_out
        ends_epoch = now.steps_per_epoch and now.step % now.steps_per_epoch == 0
        if self.verbose and (ends_epoch or now.held_out or now.step == now.total_steps):
            self._report(now)
        if self.on_step:
            self.on_step(now)

    def run(self, _: None) -> None:
        """After each run of a job that has no steps. Being called lets Python see Ctrl-C."""

    def end_epoch(self, step: int, figures: dict[str, float] | None) -> None:
        """Where that is known only after its last step."""
        if figures:
            self.held_out[step] = figures
        if self.verbose and self._samples:
            self._report(Progress(step, 0, 0, 0, math.nan, figures))

    def _report(self, now: Progress) -> None:
        total = f"/{now.total_steps}" if now.total_steps else ""
        figures = "".join(f"  held-out {name} {value:.4g}" for name, value in (now.held_out or {}).items())
        print(
            f"step {now.step}{total}  loss {self._loss_sum / max(self._samples, 1):.4g}{figures}",
            file=sys.stderr,
        )
        self._loss_sum, self._samples = 0.0, 0

    def history(self, model: Model, last_step: int, best_step: int = 0) -> History:
        first_step = last_step - len(self.loss) + 1
        return History(model, self.loss, self.held_out, first_step, best_step or None, self.notes)
