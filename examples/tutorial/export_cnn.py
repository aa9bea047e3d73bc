"""Writes cnn.onnx, an untrained classifier of 28x28 grey images whose pixels run from 0 to 255."""

import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.block1 = nn.Sequential(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        self.block2 = nn.Sequential(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        self.head = nn.Linear(32 * 7 * 7, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.head(self.block2(self.block1(image / 255)).flatten(1))


torch.manual_seed(0)
example = torch.zeros(1, 1, 28, 28)
torch.onnx.export(Classifier().eval(), (example,), "cnn.onnx", output_names=["logits"], external_data=False)
