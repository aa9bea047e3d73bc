"""Writes mlp.onnx, an untrained classifier, and the Wisconsin breast cancer data as two tables."""

import csv

import torch
from sklearn.datasets import load_breast_cancer
from torch import nn


def write_table(path: str, is_for_testing: bool) -> None:
    data = load_breast_cancer()
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["sample", *data.feature_names, "diagnosis"])
        for index, (numbers, label) in enumerate(zip(data.data, data.target, strict=True)):
            if (index % 4 == 0) == is_for_testing:
                writer.writerow([f"s{index}", *numbers, data.target_names[label]])


def main() -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(30, 16), nn.ReLU(), nn.Linear(16, 2))
    torch.onnx.export(model.eval(), (torch.zeros(1, 30),), "mlp.onnx", external_data=False)
    write_table("tumours-train.csv", is_for_testing=False)
    write_table("tumours-test.csv", is_for_testing=True)


main()
