import pathlib
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pytest
import weft
from models import LINEAR, Array, B, W, model, numbers
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

X = numbers(96, 4)
LABELS = X[:, :3].argmax(1)
BATCHES = [(X[first : first + 32], LABELS[first : first + 32]) for first in (0, 32, 64)]


def cross_entropy(weight: Array, bias: Array, x: Array, labels: Array) -> tuple[float, Array, Array]:
    """The loss and its two gradients."""
    shares = np.exp(x @ weight.T + bias)
    shares /= shares.sum(1, keepdims=True)
    errors = (shares - np.eye(3)[labels]) / len(x)
    return -np.log(shares[range(len(x)), labels]).mean(), errors.T @ x, errors.sum(0)


def descend(rates: list[float]) -> tuple[list[float], Array]:
    weight, bias, losses = W, B, []
    for step, rate in enumerate(rates):
        loss, of_weight, of_bias = cross_entropy(weight, bias, *BATCHES[step % 3])
        weight, bias = weight - rate * of_weight, bias - rate * of_bias
        losses.append(loss)
    return losses, weight


def weight_of(model: Any) -> Array:
    return weft.Trainer(model).weights["weight"]


@pytest.mark.parametrize("form", ["arrays", "float64", "dict", "paths", "archive", "list", "generator"])
def test_every_form_of_data_trains_alike(form: str, tmp_path: pathlib.Path) -> None:
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", LABELS)
    np.savez(tmp_path / "all.npz", x=X, target=LABELS)
    forms: dict[str, tuple[Any, Any]] = {
        "arrays": (X, LABELS),
        "float64": (np.asfortranarray(X, np.float64), LABELS.astype(np.uint8)),
        "dict": ({"x": X}, LABELS.tolist()),
        "paths": ({"x": tmp_path / "x.npy"}, str(tmp_path / "y.npy")),
        "archive": (tmp_path / "all.npz", None),
        "list": ([[x.astype(np.float64), y.astype(np.int32)] for x, y in BATCHES], None),
        "generator": (({"x": x, "target": y} for x, y in BATCHES * 9), None),
    }
    history = weft.train(
        LINEAR, *forms[form], optimizer="sgd", lr=0.5, steps=4, schedule="linear", shuffle=False
    )
    losses, weight = descend([0.5, 0.375, 0.25, 0.125])
    assert_allclose(history.loss, losses, rtol=1e-5)
    assert_allclose(weight_of(history.model), weight, atol=1e-5)


def test_the_best_model_is_kept() -> None:
    wrong = (X, (LABELS + 1) % 3)
    history = weft.train(LINEAR, X, LABELS, lr=0.3, epochs=50, validation=wrong, patience=2)
    best = min(figures["loss"] for figures in history.held_out.values())
    assert len(history.loss) < 150 and history.best_step
    assert history.held_out[history.best_step]["loss"] == best
    assert weft.evaluate(history.model, *wrong)["loss"] == pytest.approx(best)
    assert len(ElementTree.fromstring(history._repr_svg_() or "").findall("{*}polyline")) == 2


class Stream:
    def __iter__(self) -> Iterator[Any]:
        return iter(BATCHES)


def test_batches_of_unknown_number_are_judged_each_epoch() -> None:
    history = weft.train(LINEAR, Stream(), epochs=2, validation=Stream())
    assert list(history.held_out) == [3, 6]
    assert history.held_out[6]["loss"] == pytest.approx(weft.evaluate(history.model, X, LABELS)["loss"])


@pytest.mark.parametrize("data", [(X, LABELS), (BATCHES,)])
def test_an_interrupted_job_resumes(data: Any, tmp_path: pathlib.Path) -> None:
    def interrupt(progress: weft.Progress) -> None:
        if progress.step == 4:
            raise KeyboardInterrupt

    save = tmp_path / "trained.onnx"
    with pytest.raises(KeyboardInterrupt):
        weft.train(LINEAR, *data, epochs=3, save=save, on_step=interrupt)
    history = weft.train(LINEAR, *data, epochs=3, save=save, resume=True)
    assert (history.first_step, len(history.loss), list(tmp_path.iterdir())) == (5, 5, [save])
    assert_array_equal(weight_of(save), weight_of(weft.train(LINEAR, *data, epochs=3).model))


def test_a_table(tmp_path: pathlib.Path) -> None:
    rows = [",".join([*map(str, x), "abc"[label]]) for x, label in zip(X, LABELS, strict=True)]
    (tmp_path / "t.csv").write_text("\n".join(["p,q,r,s,kind", *rows]))
    history = weft.train(LINEAR, weft.Table(tmp_path / "t.csv", target="kind"), shuffle=False)
    assert_allclose(history.loss, weft.train(LINEAR, X, LABELS, shuffle=False).loss, rtol=1e-5)


def test_a_folder_of_images(tmp_path: pathlib.Path) -> None:
    for name, colour in (("a", (255, 0, 0)), ("b", (0, 255, 0)), ("c", (0, 0, 255))):
        (tmp_path / name).mkdir()
        Image.new("RGB", (5, 5), colour).save(tmp_path / name / "0.png")
    means = model("(float[n,3,4,4] x) => (float[n,3] y) { p = GlobalAveragePool(x)\n y = Flatten(p) }")
    figures = weft.evaluate(means, weft.Images(tmp_path, white=2, mean=0, std=0.5))
    assert figures["loss"] == pytest.approx(np.log(1 + 2 * np.exp(-4)), rel=1e-4)


@pytest.mark.parametrize(
    "data, keywords, message",
    [
        ((X, LABELS[:50]), {}, "50 samples"),
        ((X, LABELS + 0.5), {}, "target|label"),
        (({"z": X}, LABELS), {}, "'z'"),
        ((X, LABELS), {"optimizer": "adm"}, "adamw"),
        ((X, LABELS), {"freeze": "*"}, "nothing to train"),
        ((X, LABELS), {"epochs": -1}, "epochs must be"),
        ((X * np.nan, LABELS), {}, "NaN"),
        ((BATCHES,), {"batch": 8}, "batch needs arrays"),
        ((iter(BATCHES),), {"epochs": 2}, "only once"),
        ((iter(BATCHES),), {"steps": 4}, "run out"),
        ((BATCHES,), {"save": "/nowhere/m.onnx"}, "nowhere"),
    ],
)
def test_a_mistake_is_named(data: Any, keywords: Any, message: str) -> None:
    with pytest.raises(weft.Error, match=message):
        weft.train(LINEAR, *data, **keywords)


@pytest.mark.parametrize("scale", [None, 8])
def test_stepping_by_hand(scale: float | None) -> None:
    trainer = weft.Trainer(LINEAR, optimizer=weft.Optimizer("sgd", loss_scale=scale), gradients=True)
    loss, of_weight, of_bias = cross_entropy(W, B, X, LABELS)
    accuracy = ((X @ W.T + B).argmax(1) == LABELS).mean()
    assert trainer.evaluate(X, LABELS) == pytest.approx({"loss": loss, "accuracy": accuracy})
    trainer.lr = 0.5
    assert trainer.step(X, LABELS) == pytest.approx(loss)
    assert_allclose(trainer.gradients["weight"], of_weight, atol=1e-6)
    assert_allclose(trainer.weights["bias"], B - 0.5 * of_bias, atol=1e-6)
    trainer.weights["bias"] = [1, 2, 3]
    assert trainer.weights["bias"].tolist() == [1, 2, 3]
    with pytest.raises(weft.InvalidError, match=r"float32\[3, 4\]"):
        trainer.weights["weight"] = W.T


def test_a_checkpoint_holds_the_optimizer(tmp_path: pathlib.Path) -> None:
    first, second = weft.Trainer(LINEAR), weft.Trainer(LINEAR)
    first.step(*BATCHES[0])
    first.save_checkpoint(tmp_path / "c")
    second.load_checkpoint(tmp_path / "c")
    assert first.step(*BATCHES[1]) == second.step(*BATCHES[1]) and second.steps == 2
    assert_array_equal(first.weights["weight"], second.weights["weight"])


def test_loss_settings_and_a_new_head() -> None:
    weighted = weft.Loss(class_weights=[0, 1, 0])
    ones = LABELS == 1
    expected = cross_entropy(W, B, X[ones], LABELS[ones])[0]
    assert weft.evaluate(LINEAR, X, LABELS, loss=weighted)["loss"] == pytest.approx(expected)
    assert weft.Trainer(weft.Model(LINEAR).with_new_head(5)).weights["head.bias"].shape == (5,)


def test_a_loss_scale_that_never_fits_is_a_failure() -> None:
    """The gradient is 2e36, and float32 ends at 3.4e38, so neither 512 nor 256 fits."""
    line = model("(float[n,1] x) => (float[n,1] y) { y = MatMul(x, w) }", w=np.ones((1, 1), np.float32))
    x, y = np.full((1, 1), 1e18, np.float32), np.zeros((1, 1), np.float32)
    optimizer = weft.Optimizer("sgd", loss_scale=512, auto_loss_scale=True)
    trainer = weft.Trainer(line, "mse", optimizer, lr=1e-37)
    for _ in range(2):
        trainer.step(x, y)
    assert (trainer.skipped, trainer.weights["w"].item()) == (2, 1)
    for data, target in (x, y), ([(x, y)], None):
        with pytest.raises(weft.CheckFailedError, match="2 of 2 updates were skipped"):
            weft.train(line, data, target, loss="mse", optimizer=optimizer, lr=1e-37, steps=2)
