"""What the modules are made from."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

BATCH, CLASSES = 6, 4


@dataclass
class Case:
    module: nn.Module
    inputs: tuple[Tensor, ...]
    has_free_batch: bool = False
    gives_loss: bool = False  # or else logits


class Net(nn.Module):
    """A module from a function and the parts that it uses. A plain tensor becomes a buffer."""

    def __init__(self, function: Callable[..., Tensor], **parts: nn.Module | Tensor) -> None:
        super().__init__()
        self.function = function
        for name, part in parts.items():
            if isinstance(part, nn.Module | nn.Parameter):
                setattr(self, name, part)
            else:
                self.register_buffer(name, part)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(self, *inputs)


def pretrained(module: nn.Module) -> nn.Module:
    """No two tensors of a trained module are equal, and none is uniform."""
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
        for name, buffer in module.named_buffers():
            if "running" in name:
                buffer += 0.2 * torch.rand_like(buffer)
    return module


def from_transformers(architecture: str, config: str, **options: object) -> nn.Module:
    import transformers

    inner = getattr(transformers, architecture)(getattr(transformers, config)(**options))
    for part in inner.modules():
        if isinstance(part, nn.Embedding):
            part.padding_idx = None  # ONNX cannot say it
    return inner


def logits_of(inner: nn.Module, **options: object) -> nn.Module:
    return Net(lambda net, x: net.inner(x, **options).logits, inner=inner)


def images() -> Tensor:
    return torch.randn(BATCH, 3, 8, 8)


def tokens() -> Tensor:
    return torch.randint(1, 30, (BATCH, 5))


def rows() -> Tensor:
    return torch.randn(BATCH, 10)
