"""The tutorial's two fine-tunings in PyTorch, and weft's saved models in ONNX Runtime.

Run it in the folder that has the tutorial's files."""

import argparse
import csv
import json
import resource
import subprocess
import time
from typing import Any

import numpy as np
import onnxruntime
import timm
import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import datasets, transforms

BATCH, TOKENS = 32, 48
TOKEN_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


class Topics(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
        self.encoder.embeddings.requires_grad_(False)
        self.head = nn.Linear(384, 4)

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        tokens = self.encoder(ids, attention_mask=mask, token_type_ids=types).last_hidden_state
        return self.head((tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


def resnet() -> nn.Module:
    """With batch normalisation folded, as it is in the export."""
    model = fuse(timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=5).eval())
    for name, weight in model.named_parameters():
        weight.requires_grad_(name.startswith(("layer3", "layer4", "fc")))
    return model


def photos(part: str) -> Any:
    flips = [transforms.RandomHorizontalFlip()] if part == "train" else []
    normalise = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    steps = [transforms.Resize(96), *flips, transforms.ToTensor(), normalise]
    return datasets.ImageFolder(f"photos/{part}", transforms.Compose(steps))


def token_arrays(part: str) -> dict[str, Any]:
    with open(f"{part}.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    tokenizer = Tokenizer.from_file("tokenizer.json")
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    coded = tokenizer.encode_batch([row["text"] for row in rows])
    return {
        "input_ids": np.array([each.ids for each in coded]),
        "attention_mask": np.array([each.attention_mask for each in coded]),
        "token_type_ids": np.array([each.type_ids for each in coded]),
        "target": np.unique([row["topic"] for row in rows], return_inverse=True)[1],
    }


def fortunes(part: str) -> TensorDataset:
    arrays = token_arrays(part)
    return TensorDataset(*(torch.from_numpy(arrays[name]) for name in [*TOKEN_INPUTS, "target"]))


def train(model: nn.Module, data: Dataset, epochs: int, rate: float) -> None:
    model.eval()  # the exports have no dropout
    batches = DataLoader(data, BATCH, shuffle=True)
    optimizer = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(batches))
    for _ in range(epochs):
        for *inputs, labels in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(*inputs), labels).backward()
            optimizer.step()
            schedule.step()


@torch.no_grad()
def accuracy(model: nn.Module, data: Dataset) -> float:
    hits = [model(*inputs).argmax(1) == labels for *inputs, labels in DataLoader(data, BATCH)]
    return torch.cat(hits).float().mean().item()


def peak_mib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def fine_tune(task: str, seed: int) -> None:
    torch.manual_seed(seed)
    transformers.BertModel.config_class()  # transformers imports lazily
    imports_mib = peak_mib()
    model, data, epochs, rate = (
        (resnet(), photos, 2, 2e-4) if task == "photos" else (Topics(), fortunes, 1, 2e-4)
    )
    start = time.perf_counter()
    train(model, data("train"), epochs, rate)
    seconds = time.perf_counter() - start
    print(f"{seconds:.1f} s, {peak_mib()} MiB of which imports take {imports_mib}")
    print(f"held-out accuracy {accuracy(model, data('test')):.2%}")


def weft(*arguments: str) -> str:
    return subprocess.run(["weft", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def check_saved_models() -> None:
    session, images = onnxruntime.InferenceSession("tuned.onnx"), photos("test")
    printed = json.loads(weft("run", "tuned.onnx", "--input", "photos/test", "--top", "1", "--json"))
    ours = {image["path"]: image["top"][0]["index"] for image in printed["images"]}
    same = sum(
        session.run(None, {"image": pixels[None].numpy()})[0].argmax() == ours[path]
        for (pixels, _), (path, _) in zip(images, images.samples, strict=True)
    )
    print(f"tuned.onnx: the same class for {same} of {len(images)} images")

    arrays = token_arrays("test")
    weft("run", "sorter.onnx", "--input", "test.csv", "--output", "logits.npz")
    logits = np.load("logits.npz")["logits"]
    (theirs,) = onnxruntime.InferenceSession("sorter.onnx").run(
        None, {name: arrays[name] for name in TOKEN_INPUTS}
    )
    same = (logits.argmax(1) == theirs.argmax(1)).sum()
    print(f"sorter.onnx: the same class for {same} of {len(logits)} texts")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["photos", "fortunes", "saved"])
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    if flags.task == "saved":
        check_saved_models()
    else:
        fine_tune(flags.task, flags.seed)
