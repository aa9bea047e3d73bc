"""Modules with habits that exporters fold, merge or drop."""

import torch
import torch.nn.functional as F
from parts import BATCH, CLASSES, Case, Net, from_transformers, images, logits_of, rows, tokens
from torch import Tensor, nn


def fresh_gemma() -> Case:
    """Its normalizations scale by 1 + weight, and its output layer is the embedding."""
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "head_dim": 8}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    inner = from_transformers("GemmaForCausalLM", "GemmaConfig", vocab_size=30, **sizes, **heads)
    return Case(logits_of(inner, use_cache=False), (tokens(),))


def fresh_bert() -> Case:
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    inner = from_transformers("BertForMaskedLM", "BertConfig", vocab_size=30, initializer_range=0.3, **sizes)
    module = Net(lambda net, ids: net.inner(ids, attention_mask=ids > 0).logits, inner=inner)
    return Case(module, (tokens(),))


def relative_positions() -> Case:
    def forward(net: Net, x: Tensor) -> Tensor:
        scores = net.query(x) @ x.transpose(1, 2) + net.table[net.distance]
        return net.head((scores.softmax(-1) @ x).mean(1))

    module = Net(
        forward,
        query=nn.Linear(4, 4),
        table=nn.Parameter(torch.randn(9)),
        distance=torch.arange(5)[:, None] - torch.arange(5) + 4,
        head=nn.Linear(4, CLASSES),
    )
    return Case(module, (torch.randn(BATCH, 5, 4),))


def learned_start() -> Case:
    def forward(net: Net, x: Tensor) -> Tensor:
        start = net.start.expand(-1, x.shape[0], -1).contiguous()
        return net.head(net.gru(x, start)[1][0] * -net.decay.exp())

    module = Net(
        forward,
        start=nn.Parameter(torch.zeros(1, 1, 5)),
        decay=nn.Parameter(torch.zeros(5)),
        gru=nn.GRU(3, 5, batch_first=True),
        head=nn.Linear(5, CLASSES),
    )
    return Case(module, (torch.randn(BATCH, 4, 3),))


def gated_residuals() -> Case:
    """Gates that start at 0 and at 1, which an exporter takes for no operation."""

    def block() -> nn.Module:
        return Net(
            lambda net, x: net.keep * x + net.gate.tanh() * net.layer(x),
            keep=nn.Parameter(torch.ones(10)),
            gate=nn.Parameter(torch.zeros(1)),
            layer=nn.Linear(10, 10),
        )

    return Case(nn.Sequential(block(), block(), nn.Linear(10, CLASSES)), (rows(),))


def two_fresh_tokens() -> Case:
    def forward(net: Net, x: Tensor) -> Tensor:
        extra = [token.expand(x.shape[0], -1, -1) for token in (net.first, net.second)]
        return net.head(torch.cat([*extra, x], 1).flatten(1))

    first, second = nn.Parameter(torch.zeros(1, 1, 4)), nn.Parameter(torch.zeros(1, 1, 4))
    module = Net(forward, first=first, second=second, head=nn.Linear(20, CLASSES))
    return Case(module, (torch.randn(BATCH, 3, 4),))


def twin_images() -> Case:
    """One tower with fresh normalizations, called twice."""
    tower = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.GroupNorm(4, 4), nn.PReLU(4), nn.BatchNorm2d(4), nn.Flatten()
    )
    module = Net(
        lambda net, a, b: net.head(net.tower(a) - net.tower(b)), tower=tower, head=nn.Linear(144, CLASSES)
    )
    return Case(module, (images(), images()))


def plain_normalizations() -> Case:
    def forward(net: Net, x: Tensor) -> Tensor:
        x = net.plain(net.first(x).tanh())
        x = F.layer_norm(x, (10,)) * net.gain.float() + net.shift
        return net.head(net.last(x) * 2.0 * net.factor)

    module = Net(
        forward,
        first=nn.Linear(10, 10),
        plain=nn.BatchNorm1d(10, affine=False),
        gain=nn.Parameter(torch.ones(10)),
        shift=nn.Parameter(torch.zeros(10)),
        last=nn.LayerNorm(10, bias=False),
        factor=nn.Parameter(torch.tensor(2.0)),
        head=nn.Linear(10, CLASSES),
    )
    return Case(module, (rows(),), has_free_batch=True)
