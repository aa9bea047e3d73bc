"""Texts and adapters, on a model whose logits follow from the last letter alone."""

import copy
import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import weft
from models import model, numbers, proto
from numpy.typing import NDArray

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
    loss = next_letter_loss(TABLE @ HIDDEN @ HEAD)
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


def next_letter_loss(logits: NDArray[Any]) -> float:
    return float(np.mean(np.log(np.exp(logits).sum(1)) - logits[range(4), [1, 2, 3, 0]]))


def test_what_is_made_of_a_model_keeps_its_tokenizer(folder: Path) -> None:
    base, text = weft.Model(folder / "base"), weft.Text(folder / "text.txt", sequence=8)
    made = [weft.train(base, text, steps=1, lr=0, save=to).model for to in (None, folder / "alone.onnx")]
    for each in *made, weft.Trainer(base, "next-token").model(), pickle.loads(pickle.dumps(base)):
        assert weft.evaluate(each, text)["loss"] == pytest.approx(next_letter_loss(TABLE @ HIDDEN @ HEAD))


def test_no_copy_merges_adapters_unasked(folder: Path) -> None:
    adapted = weft.Model(folder / "base").with_lora(2)
    for each in copy.copy(adapted), copy.deepcopy(adapted):
        assert list(weft.Trainer(each, "next-token").weights) == [
            "hidden.lora_A.weight",
            "hidden.lora_B.weight",
        ]
    with pytest.raises(weft.InvalidError, match="would merge"):
        pickle.dumps(adapted)


def test_adapters_are_merged_before_quantizing(folder: Path) -> None:
    result = weft.quantize(weft.Model(folder / "base").with_lora(2), to="float16")
    assert b"lora" not in result.model.to_bytes()


def test_a_held_out_path_is_read_as_the_text_is(folder: Path) -> None:
    vocabulary = {"type": "BPE", "merges": [], "vocab": {letter: i for i, letter in enumerate("dcba")}}
    (folder / "other.json").write_text(json.dumps({"model": vocabulary}))
    (folder / "held.txt").write_text("dcba" * 4 + "d")
    text = weft.Text(folder / "text.txt", sequence=8, tokenizer=folder / "other.json")
    history = weft.train(folder / "base", text, steps=1, lr=0, validation=folder / "held.txt")
    assert history.held_out[1]["loss"] == pytest.approx(next_letter_loss(TABLE @ HIDDEN @ HEAD))


def test_a_job_spares_what_it_reads(folder: Path) -> None:
    base, text = weft.Model(folder / "base"), weft.Text(folder / "text.txt", sequence=8)
    with pytest.raises(weft.InvalidError, match="would overwrite"):
        weft.train(base, text, save=folder / "base/../text.txt")
    lora = folder / "lora"
    weft.train(base.with_lora(2), text, save_adapter=lora)
    with pytest.raises(weft.InvalidError, match="cannot replace"):
        weft.train(base.with_adapter(lora), text, validation=text, keep_best="loss", save_adapter=lora)


def test_a_layer_keeps_its_recorded_name_when_quantized_and_tuned() -> None:
    """As PyTorch's default exporter writes a Linear: only metadata names it, and its weight is folded."""
    graph = "(float[n,64] x) => (float[n,64] y) { p = MatMul(x, val_1) y = Add(p, bias) }"
    message = proto(graph, val_1=numbers(64, 64), bias=numbers(64))
    signature = "p_w: PARAMETER target='net.fc.weight'\np_b: PARAMETER target='bias'"
    message.graph.metadata_props.add(key="pkg.torch.export.ExportedProgram.graph_signature", value=signature)
    call = "%linear = call_function[target=torch.ops.aten.linear.default](args = (%x, %p_w, %p_b))"
    for node in message.graph.node:
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'net', 'net.fc', 'linear']")
        node.metadata_props.add(key="pkg.torch.onnx.fx_node", value=call)
    for form in "int4", "float16":
        narrow = weft.quantize(message, to=form).model
        for stem in "lora", "lora2":
            trainer = weft.Trainer(narrow.with_lora(2, layers="fc"), "mse")
            assert list(trainer.weights) == [f"fc.{stem}_A.weight", f"fc.{stem}_B.weight"]
            narrow = trainer.model()
