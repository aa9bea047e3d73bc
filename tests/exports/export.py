"""Exports modules in every way, and trains them in PyTorch: export.py FOLDER NAME..."""

import contextlib
import copy
import io
import logging
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import habits
import modules
import numpy as np
import torch
import torch.nn.functional as F
from parts import Case
from settings import RATE, STEPS, WAYS
from torch import Tensor, nn

CASES: dict[str, Callable[[], Case]] = {
    build.__name__: build
    for build in (
        modules.residual_cnn,
        modules.preactivation_cnn,
        modules.normalising_cnn,
        modules.vision_transformer,
        modules.fresh_vision_transformer,
        modules.layer_scaled_cnn,
        modules.published_vit,
        modules.tied_language_model,
        modules.published_gpt,
        modules.fresh_llama,
        modules.text_cnn,
        modules.recurrent_tagger,
        modules.sentence_pairs,
        modules.keyword_spotter,
        modules.gated_wave_net,
        modules.weight_normalised,
        modules.graph_convolution,
        modules.message_passing,
        modules.wide_and_deep,
        modules.zero_biases,
        modules.tied_autoencoder,
        modules.weighted_classes,
        modules.mixture_of_experts,
        modules.low_rank_adapters,
        habits.fresh_gemma,
        habits.fresh_bert,
        habits.relative_positions,
        habits.learned_start,
        habits.gated_residuals,
        habits.two_fresh_tokens,
        habits.twin_images,
        habits.plain_normalizations,
    )
}


def train(case: Case, labels: Tensor) -> nn.Module:
    """Dropout stays off, since no two programs draw the same masks."""
    module = copy.deepcopy(case.module)
    for part in module.modules():
        part.training = isinstance(part, nn.modules.batchnorm._BatchNorm)
    optimizer = torch.optim.SGD(module.parameters(), RATE)
    for _ in range(STEPS):
        optimizer.zero_grad()
        output = module(*case.inputs)
        (output if case.gives_loss else F.cross_entropy(output.flatten(0, -2), labels.flatten())).backward()
        optimizer.step()
    return module.eval()


def export(case: Case, names: list[str], path: Path, **options: Any) -> None:
    if case.has_free_batch and options["dynamo"]:
        batch = torch.export.Dim("batch")
        options["dynamic_shapes"] = (tuple({0: batch} for _ in names),)
    elif case.has_free_batch:
        options["dynamic_axes"] = {name: {0: "batch"} for name in names}
    with contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            copy.deepcopy(case.module).eval(),
            case.inputs,
            path,
            input_names=names,
            output_names=["out"],
            external_data=False,
            **options,
        )


def prepare(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    case = CASES[name]()
    before = case.module.eval()(*case.inputs).detach()
    labels = torch.zeros(1) if case.gives_loss else torch.randint(before.shape[-1], before.shape[:-1])
    feeds = {f"x{i}": x.numpy() for i, x in enumerate(case.inputs)}
    folder.mkdir(parents=True, exist_ok=True)
    for way, options in WAYS.items():
        try:
            export(case, list(feeds), folder / f"{way}.onnx", **options)
        except Exception as error:
            print(f"{name}, {way}: PyTorch cannot export it: {str(error).splitlines()[0]}", file=sys.stderr)
    np.savez(folder / "data.npz", **feeds, **({} if case.gives_loss else {"target": labels.numpy()}))
    np.savez(folder / "wanted.npz", before=before, after=train(case, labels)(*case.inputs).detach())


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    torch.backends.mha.set_fastpath_enabled(False)
    for name in sys.argv[2:] or CASES:
        if not Path(sys.argv[1], name, "wanted.npz").exists():
            prepare(name, Path(sys.argv[1], name))
