"""Fetches minilm.onnx as it is published, and writes four topics of Debian's fortunes as token arrays."""

import random
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FORTUNES = Path("/usr/share/games/fortunes")
TOPICS = ["computers", "politics", "science", "songs-poems"]
TOKENS, TRAIN_EACH, TEST_EACH = 48, 400, 200


def write_arrays(path: str, tokenizer: Tokenizer, texts_by_topic: list[list[str]]) -> None:
    encoded = tokenizer.encode_batch([text for texts in texts_by_topic for text in texts])
    np.savez(
        path,
        input_ids=[each.ids for each in encoded],
        attention_mask=[each.attention_mask for each in encoded],
        token_type_ids=[each.type_ids for each in encoded],
        target=[label for label, texts in enumerate(texts_by_topic) for _ in texts],
    )


def read_topic(topic: str) -> list[str]:
    texts = sorted({text.strip() for text in (FORTUNES / topic).read_text("utf-8").split("\n%\n")} - {""})
    return random.Random(0).sample(texts, TRAIN_EACH + TEST_EACH)


def main() -> None:
    shutil.copyfile(hf_hub_download(REPOSITORY, "onnx/model.onnx"), "minilm.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    topics = [read_topic(topic) for topic in TOPICS]
    write_arrays("train.npz", tokenizer, [texts[:TRAIN_EACH] for texts in topics])
    write_arrays("test.npz", tokenizer, [texts[TRAIN_EACH:] for texts in topics])
    Path("topics.txt").write_text("".join(f"{topic}\n" for topic in TOPICS))


main()
