"""Writes resnet18.onnx, an ordinary export, and photos/, five classes of Fashion-MNIST as image files."""

import gzip
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

DATA = Path("/usr/share/datasets/fashion-mnist")
CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat"]  # labels 0 to 4
SIDE = 96


def export_model() -> None:
    network = timm.create_model("resnet18.a1_in1k", pretrained=True)
    network.register_forward_hook(lambda _module, _inputs, logits: logits.softmax(1))
    example = torch.zeros(1, 3, SIDE, SIDE)
    torch.onnx.export(
        network.eval(),
        (example,),
        "resnet18.onnx",
        input_names=["image"],
        output_names=["scores"],
        dynamo=False,
    )


def read_idx(name: str, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((DATA / name).read_bytes()), np.uint8, offset=header_bytes)


def write_images(source: str, folder: Path, per_class: int) -> None:
    images = read_idx(f"{source}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read_idx(f"{source}-labels-idx1-ubyte.gz", 8)
    for label, name in enumerate(CLASSES):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for i, pixels in enumerate(images[labels == label][:per_class]):
            Image.fromarray(pixels).save(folder / name / f"{i}.{'png' if i % 2 else 'jpg'}", quality=95)


export_model()
write_images("train", Path("photos/train"), 400)
write_images("t10k", Path("photos/test"), 300)
