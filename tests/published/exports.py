"""Exports the models that the hub has only as PyTorch weights: exports.py NAME FILE."""

import sys
from collections.abc import Sequence

import torch
import transformers


class CachedDecoder(torch.nn.Module):
    """A language model whose key-value cache is plain inputs and outputs."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(input_ids=ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


class Transcriber(torch.nn.Module):
    """Whisper's encoder and decoder in one graph."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = transformers.WhisperForConditionalGeneration.from_pretrained(name)

    def forward(self, features: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        mask = torch.ones_like(ids)
        return self.model(
            features, decoder_input_ids=ids, decoder_attention_mask=mask, use_cache=False
        ).logits


def cache_names(prefix: str, layers: int) -> Sequence[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def export_distilgpt2(path: str) -> None:
    decoder = CachedDecoder("distilbert/distilgpt2").eval()
    config = decoder.model.config
    past, present = cache_names("past_key_values", config.n_layer), cache_names("present", config.n_layer)
    cache = [torch.zeros(1, config.n_head, 5, config.n_embd // config.n_head) for _ in past]
    torch.onnx.export(
        decoder,
        (torch.ones(1, 3, dtype=torch.int64), torch.ones(1, 8, dtype=torch.int64), *cache),
        path,
        input_names=["input_ids", "attention_mask", *past],
        output_names=["logits", *present],
        dynamic_axes={"input_ids": {1: "tokens"}, "attention_mask": {1: "total"}, "logits": {1: "tokens"}}
        | {name: {2: "past"} for name in past}
        | {name: {2: "total"} for name in present},
        opset_version=17,
        dynamo=False,
    )


def export_whisper(path: str) -> None:
    torch.onnx.export(
        Transcriber("openai/whisper-tiny").eval(),
        (torch.zeros(1, 80, 3000), torch.ones(1, 4, dtype=torch.int64)),
        path,
        input_names=["input_features", "decoder_input_ids"],
        output_names=["logits"],
        dynamic_axes={"decoder_input_ids": {1: "tokens"}, "logits": {1: "tokens"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    {"distilgpt2": export_distilgpt2, "whisper": export_whisper}[sys.argv[1]](sys.argv[2])
