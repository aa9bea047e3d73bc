"""Seeded random abuse. Each call gives the right answer or raises, and the interpreter lives to say so."""

import contextlib
import functools
import gc
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import weft
from models import LINEAR, B, W, model, numbers
from numpy.testing import assert_allclose

REFUSALS = (weft.Error, TypeError, ValueError, OverflowError, LookupError, AttributeError)
DTYPES = [
    "f4",
    "f4",
    "f4",
    ">f4",
    "f8",
    "f2",
    "i8",
    "u1",
    "?",
    "c8",
    "U3",
    "S2",
    "O",
    "M8[s]",
    "V4",
    "g",
    "i2,i2",
]
MIXED = model("""(float[n,4] x, string[k] t, seq(float[m]) s) => (float[n,4] y, string[k] u, float[l] c) {
    y = Neg(x)
    u = StringConcat(t, t)
    c = ConcatFromSequence<axis = 0>(s)
}""")
Liar = type("Liar", (np.ndarray,), {"dtype": np.dtype("f4"), "__array_struct__": None})


def odd_array(dice: random.Random) -> Any:
    rank = dice.choice([0, 1, 1, 2, 2, 2, 2, 3, 14])
    shape = [dice.choice([0, 1, 2, 4, 4, 4] if rank < 5 else [1]) for _ in range(rank)]
    array = np.asarray(numbers(*shape, seed=dice.randrange(99))).clip(0).astype(dice.choice(DTYPES[:13]))
    changes: list[Callable[[Any], Any]] = [
        lambda a: a,
        lambda a: a.T,
        lambda a: np.flip(a),
        lambda a: np.broadcast_to(a, (3, *a.shape)),
        lambda a: np.repeat(a[..., None], 2, -1)[..., 1],
        lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
        lambda a: np.zeros(a.shape, dice.choice(DTYPES)),
        lambda a: a.view(Liar),
        lambda a: a.tolist(),
    ]
    for change in dice.choices(changes, k=dice.randrange(3)):
        with contextlib.suppress(*REFUSALS):
            array = change(array)
    return array


def odd_value(dice: random.Random, depth: int = 0) -> Any:
    kind = dice.random()
    if kind < 0.7:
        return odd_array(dice)
    if kind < 0.85 and depth < 2:
        return [odd_value(dice, depth + 1) for _ in range(dice.randrange(3))]
    return dice.choice([None, 0, -1, 2**70, 1.5, "a\0b", "\ud800", b"\xff", object(), {}, {1: 2}, (), print])


@pytest.mark.parametrize("seed", range(4))
def test_any_input_is_answered_rightly_or_refused(seed: int) -> None:
    dice, session, answered = random.Random(seed), weft.InferenceSession(MIXED), 0
    for _ in range(1500):
        feed: dict[Any, Any] = {"x": numbers(2, 4), "t": ["a"], "s": [numbers(2)]}
        feed[dice.choice(["x", "x", "x", "t", "s", 3])] = odd_value(dice)
        try:
            y, _, _ = session.run(None, feed)
        except REFUSALS:
            continue
        assert_allclose(y, -np.asarray(feed["x"], np.float32))
        answered += 1
    assert answered > 50


@pytest.mark.parametrize("seed", range(2))
def test_any_training_data_or_keyword_is_taken_or_refused(seed: int) -> None:
    dice, trainer = random.Random(seed), weft.Trainer(LINEAR, threads=1, gradients=True)
    keywords = (
        "loss optimizer lr batch accumulate seed holdout validation freeze tie clip_norm schedule".split()
    )
    x, labels = numbers(4, 4), np.arange(4) % 3
    train: Any = functools.partial(weft.train, LINEAR, verbose=False, threads=1)
    calls: list[Callable[[Any], object]] = [
        lambda odd: trainer.step(odd, labels),
        lambda odd: trainer.step(x, odd),
        lambda odd: trainer.evaluate(odd, odd),
        lambda odd: trainer.gradients,
        lambda odd: trainer.weights.__setitem__("weight", odd),
        lambda odd: train(odd, labels),
        lambda odd: train(x, odd),
        lambda odd: train(odd),
        lambda odd: train(x, labels, **{dice.choice(keywords): odd}),
        lambda odd: weft.evaluate(LINEAR, x, odd, threads=1),
        lambda odd: weft.Model(odd),
    ]
    for _ in range(1000):
        with contextlib.suppress(*REFUSALS):
            dice.choice(calls)(odd_value(dice))
    trainer.weights["weight"], trainer.weights["bias"] = W, B
    assert trainer.evaluate(x, labels) == weft.Trainer(LINEAR).evaluate(x, labels)


@pytest.mark.parametrize("seed", range(20))
def test_objects_may_be_deleted_in_any_order(seed: int) -> None:
    x, labels = numbers(3000, 4), np.arange(3000) % 3
    loaded = weft.Model(LINEAR)
    session, trainer = weft.InferenceSession(loaded), weft.Trainer(loaded)
    mixed = weft.InferenceSession(MIXED)
    feed = {"x": x, "t": ["a"], "s": [[1]]}
    expected = x @ W.T + B
    uses: list[tuple[Any, Callable[[Any], object]]] = [
        (loaded, lambda it: it.to_bytes() == LINEAR),
        (session, lambda it: np.allclose(it.run(None, {"x": x})[0], expected, atol=1e-5)),
        (session.run(None, {"x": x})[0], lambda it: np.allclose(it, expected, atol=1e-5)),
        (session.get_inputs(), lambda it: it[0].name == "x"),
        (mixed._select(("u",)).program, lambda it: weft._core.run(it, feed, None)[0][0] == "aa"),
        (mixed, lambda it: it.run(["c"], feed) == [1]),
        (trainer, lambda it: it.step(x, labels) > 0),
        (trainer.weights, lambda it: it["bias"].shape == (3,)),
        (trainer.model(), lambda it: np.allclose(weft.Trainer(it).weights["weight"], W)),
    ]
    del loaded, session, trainer, mixed
    random.Random(seed).shuffle(uses)
    while uses:
        uses.pop()
        gc.collect(0)
        assert all(use(it) for it, use in uses)


def test_calls_keep_no_references() -> None:
    session, x = weft.InferenceSession(MIXED), numbers(3000, 4)

    def work() -> tuple[int, int]:
        for _ in range(300):
            session.run(None, {"x": x, "t": ["a"], "s": [x[0]]})
            with contextlib.suppress(weft.Error):
                session.run(["y"], {"x": x, "t": [1], "s": []})
        gc.collect()
        return sys.getrefcount(x), sys.getallocatedblocks()

    (references, blocks), after = work(), work()
    assert after[0] == references
    assert after[1] < blocks + 100
