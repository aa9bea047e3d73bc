"""Texts and adapters, on a model whose logits follow from the last letter alone."""

import json
from pathlib import Path

import numpy as np
import pytest
import weft
from models import model, numbers

TABLE, HIDDEN, HEAD = numbers(4, 6, seed=1), numbers(6, 6, seed=2), numbers(6, 4, seed=3)
BIGRAM = """(int64[n,t] input_ids) => (float[n,t,4] logits) {
    x = Gather(table, input_ids)
    h = MatMul(x, hidden)
    logits = MatMul(h, head)
}"""


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    base = tmp_path / "base"
    base.mkdir()
    (base / "model.onnx").write_bytes(model(BIGRAM, table=TABLE, hidden=HIDDEN, head=HEAD))
    vocabulary = {"type": "BPE", "merges": [], "vocab": {letter: i for i, letter in enumerate("abcd")}}
    (base / "tokenizer.json").write_text(json.dumps({"model": vocabulary}))
    (tmp_path / "text.txt").write_text("abcd" * 8 + "a")
    return tmp_path


def test_perplexity_is_that_of_the_next_letter(folder: Path) -> None:
    logits = TABLE @ HIDDEN @ HEAD
    loss = np.mean(np.log(np.exp(logits).sum(1)) - logits[range(4), [1, 2, 3, 0]])
    figures = weft.evaluate(folder / "base", weft.Text(folder / "text.txt", sequence=8), verbose=False)
    assert figures["perplexity"] == pytest.approx(np.exp(loss), rel=1e-4)


def test_an_adapter_and_the_merged_model_agree(folder: Path) -> None:
    base, text = weft.Model(folder / "base"), weft.Text(folder / "text.txt", sequence=8)
    history = weft.train(
        base.with_lora(4),
        text,
        steps=60,
        lr=0.05,
        save=folder / "tuned",
        save_adapter=folder / "lora",
        verbose=False,
    )
    for tuned in history.model, base.with_adapter(folder / "lora"):
        (logits,) = weft.InferenceSession(tuned).run(None, {"input_ids": np.array([[0, 1, 2, 3]])})
        assert logits.argmax(-1).tolist() == [[1, 2, 3, 0]]
        assert weft.evaluate(tuned, text, verbose=False)["perplexity"] < 1.1
    assert json.loads((folder / "lora/adapter_config.json").read_text())["target_modules"] == ["hidden"]


def test_refusals(folder: Path) -> None:
    with pytest.raises(weft.InvalidError, match="matches no linear layer"):
        weft.Model(folder / "base").with_lora(2, layers="q_proj")
    with pytest.raises(weft.InvalidError, match="is no adapter"):
        weft.Model(folder / "base").with_adapter(folder)
