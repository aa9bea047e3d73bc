"""Text from a decoder whose likeliest next letter follows from the sum of all letters so far."""

import json
from pathlib import Path

import numpy as np
import pytest
import weft
from models import model

LETTERS = "abcdefg"


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    graph = """(int64[b,n] input_ids, int64[b,past] past_0) => (float[b,n,7] logits, int64[b,t] present_0) {
        present_0 = Concat<axis = 1>(past_0, input_ids)
        before = ReduceSum(past_0, axes)
        own = CumSum(input_ids, one)
        sums = Add(before, own)
        rest = Mod(sums, seven)
        logits = Gather(table, rest)
    }"""
    numbers = {"axes": np.array([1]), "one": np.array(1), "seven": np.array(7)}
    table = np.roll(np.eye(7, dtype=np.float32), 1, axis=1)
    (tmp_path / "model.onnx").write_bytes(model(graph, table=table, **numbers))
    vocabulary = {"type": "BPE", "merges": [], "vocab": {letter: i for i, letter in enumerate(LETTERS)}}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": vocabulary, "decoder": {"type": "Fuse"}}))
    (tmp_path / "config.json").write_text('{"n_positions": 12, "eos_token_id": 5}')
    return tmp_path


def following(text: str, count: int) -> str:
    for _ in range(count):
        text += LETTERS[(sum(map(LETTERS.index, text)) + 1) % 7]
    return text[-count:]


def test_answers_follow_their_own_prompts(folder: Path) -> None:
    generator = weft.Generator(folder, model=folder / "model.onnx", threads=1)
    for prompt in "bc", "bcd", "bb", "g":
        assert generator.generate(prompt, max_tokens=5, temperature=0, ignore_eos=True) == following(
            prompt, 5
        )
        assert generator.prompt_tokens == [LETTERS.index(letter) for letter in prompt]
    assert list(generator.stream([1, 2], max_tokens=2, top_k=1)) == list(following("bc", 2))


@pytest.mark.parametrize(
    ("prompt", "stop_tokens", "text", "ending"),
    [("e", [], "f", "stop"), ("a", ["c"], "bc", "stop"), ("a", [], following("a", 11), "context")],
)
def test_endings(folder: Path, prompt: str, stop_tokens: list[str], text: str, ending: str) -> None:
    generator = weft.Generator(folder)
    assert generator.generate(prompt, temperature=0, stop_tokens=stop_tokens) == text
    assert generator.ending == ending
    assert generator.tokens == [LETTERS.index(letter) for letter in text]


def test_refusals(folder: Path) -> None:
    generator = weft.Generator(folder)
    with pytest.raises(weft.InvalidError, match="leaves no room"):
        generator.generate("a" * 12)
    with pytest.raises(weft.InvalidError, match="temperature"):
        generator.generate("abc", temperature=-1)
    assert generator.tokens == []
    with pytest.raises(TypeError, match="not bytes"):
        generator.generate(b"\1\2")
    stale = generator.stream("a")
    generator.generate("b")
    with pytest.raises(weft.InvalidError, match="another prompt"):
        next(stale)
