"""Writes files/: small tokenizers of each family, with what Hugging Face's library makes of some hard texts.

Needs `tokenizers` (the files were made with 0.23.3) and `sentencepiece`.
"""

import io
import json
import tempfile
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

CORPUS = [
    "The weaver threads the loom, and the loom doesn't mind the weaving.",
    "Weaving 1234 threads: the warp, the weft, and the naïve café's 日本 cloth!",
    "I'll weave; they're weaving\0 again and again... aaaa",
]
TEXTS = [
    "",
    "The weaver's  threads don't mind 12345 looms...",
    " NAÏVE cafe\u0301, İ ΟΔΟΣ ﬁne ２½ 日本語 가\u11a7 \u1100\u1161 ",
    "a\tb\r\n\nc\0d\u00a0e\u180ef\u200bg\ufffd 👩‍👧 ▁ aaaaaaa",
    "<s>the <mask> loom</s> LOOM looms\u3000<mask>",
    "weavingweavingweavingweavingweavingweaving",
]
SPECIAL = ["<unk>", "<s>", "</s>", "<pad>"]
BYTES = [f"<0x{byte:02X}>" for byte in b"\t\n\r\xc2\xa0\xe8\xaa\x9e\xcc\x81"]
WORDS = r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def char_map() -> bytes:
    """SentencePiece's compiled form of a few rules."""
    rules = "FB01\t66 69\nFF12\t32\n65 301\tE9\nA0\t20\n9\t20\n200B\t\nD\t20\n"
    with tempfile.NamedTemporaryFile("w", suffix=".tsv") as file:
        file.write(rules)
        file.flush()
        normalizer = sentencepiece.SentencePieceNormalizer(rule_tsv=file.name)
    spec = io.BytesIO(normalizer.serialized_normalizer_spec())
    while True:  # to field 2 of the protobuf message; the fields before it are strings too
        tag, size, shift = spec.read(1)[0], 0, 0
        while (byte := spec.read(1)[0]) & 0x80:
            size, shift = size | (byte & 0x7F) << shift, shift + 7
        value = spec.read(size | byte << shift)
        if tag >> 3 == 2:
            return value


def train(model: Any, trainer: Any, model_fields: dict[str, Any] | None = None, **parts: Any) -> Tokenizer:
    tokenizer = Tokenizer(model)
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.train_from_iterator(CORPUS, trainer)
    document = json.loads(tokenizer.to_str())
    document["model"] |= model_fields or {}
    if document["model"].get("byte_fallback"):
        vocabulary = document["model"]["vocab"]
        if isinstance(vocabulary, list):
            vocabulary += [[name, 0.0] for name in BYTES]
        else:
            vocabulary |= {name: len(vocabulary) + i for i, name in enumerate(BYTES)}
    tokenizer = Tokenizer.from_str(json.dumps(document))
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, rstrip=True)])
    tokenizer.add_tokens([AddedToken("LOOM", single_word=True, normalized=True)])
    return tokenizer


def families() -> dict[str, Tokenizer]:
    usual = {"vocab_size": 80, "special_tokens": SPECIAL, "show_progress": False}
    template = processors.TemplateProcessing("$A </s>", "<s> $A </s> $B:1 </s>:2", [("<s>", 1), ("</s>", 2)])
    llama_decoders = [
        decoders.Replace("▁", " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", 1),
    ]
    return {
        "wordpiece": train(
            models.WordPiece(unk_token="<unk>", max_input_chars_per_word=40),
            trainers.WordPieceTrainer(**usual),
            normalizer=norm.BertNormalizer(),
            pre_tokenizer=pre.BertPreTokenizer(),
            post_processor=processors.BertProcessing(("</s>", 2), ("<s>", 1)),
            decoder=decoders.WordPiece(),
        ),
        "bytes": train(
            models.BPE(),
            trainers.BpeTrainer(**usual | {"vocab_size": 300}, initial_alphabet=pre.ByteLevel.alphabet()),
            pre_tokenizer=pre.Sequence([pre.Digits(True), pre.ByteLevel(add_prefix_space=True)]),
            post_processor=processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
            decoder=decoders.ByteLevel(),
        ),
        "split": train(
            models.BPE(unk_token="<unk>"),
            trainers.BpeTrainer(**usual),
            {"ignore_merges": True},
            normalizer=norm.NFC(),
            pre_tokenizer=pre.Sequence(
                [pre.Split(Regex(WORDS), "isolated"), pre.ByteLevel(False, use_regex=False)]
            ),
            post_processor=processors.Sequence([processors.ByteLevel(), template]),
            decoder=decoders.ByteLevel(),
        ),
        "fallback": train(
            models.BPE(unk_token="<unk>", fuse_unk=True),
            trainers.BpeTrainer(**usual),
            {"byte_fallback": True},
            normalizer=norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]),
            decoder=decoders.Sequence(llama_decoders),
        ),
        "suffix": train(
            models.BPE(unk_token="<unk>"),
            trainers.BpeTrainer(**usual, end_of_word_suffix="</w>"),
            normalizer=norm.Sequence([norm.Nmt(), norm.NFKD(), norm.StripAccents(), norm.Lowercase()]),
            pre_tokenizer=pre.Whitespace(),
            decoder=decoders.BPEDecoder(),
        ),
        "unigram": train(
            models.Unigram(),
            trainers.UnigramTrainer(**usual, unk_token="<unk>"),
            {"byte_fallback": True},
            normalizer=norm.Sequence([norm.Precompiled(char_map()), norm.Replace(Regex(" {2,}"), " ")]),
            pre_tokenizer=pre.Metaspace(prepend_scheme="first"),
            post_processor=template,
            decoder=decoders.Metaspace(),
        ),
        "words": train(
            models.WordLevel(unk_token="<unk>"),
            trainers.WordLevelTrainer(**usual),
            normalizer=norm.Sequence([norm.NFKC(), norm.Strip()]),
            pre_tokenizer=pre.Sequence([pre.CharDelimiterSplit(" "), pre.Punctuation("contiguous")]),
        ),
    }


def case(tokenizer: Tokenizer, text: str, pair: str | None, max_length: int, special: bool) -> dict[str, Any]:
    tokenizer.enable_truncation(max_length) if max_length else tokenizer.no_truncation()
    coded = tokenizer.encode(text, pair, add_special_tokens=special)
    asked = {"text": text, "pair": pair, "max_length": max_length, "special": special}
    decoded = tokenizer.decode(coded.ids, skip_special_tokens=not special)
    return asked | {"ids": coded.ids, "type_ids": coded.type_ids, "decoded": decoded}


def main() -> None:
    folder = Path(__file__).parent / "files"
    for name, tokenizer in families().items():
        (folder / f"{name}.json").write_text(tokenizer.to_str() + "\n")
        cases = [case(tokenizer, text, None, 0, True) for text in TEXTS]
        cases += [case(tokenizer, TEXTS[4], "the warp", 0, special) for special in (True, False)]
        cases += [case(tokenizer, TEXTS[1], pair, 13, True) for pair in (None, "the", TEXTS[1], TEXTS[2])]
        lines = (json.dumps(each, separators=(",", ":")) + "\n" for each in cases)
        (folder / f"{name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
