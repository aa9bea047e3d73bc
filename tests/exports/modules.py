"""Small modules as people write them. Each function gives a module with a batch of its inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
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


# ---- Vision ----


def residual_cnn() -> Case:
    def unit(channels: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(channels, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8))

    def forward(net: Net, x: Tensor) -> Tensor:
        x = net.stem(x).relu()
        return net.head((x + net.block(x)).relu().mean((2, 3)))

    module = Net(forward, stem=unit(3), block=unit(8), head=nn.Linear(8, CLASSES))
    return Case(pretrained(module), (images(),), has_free_batch=True)


def preactivation_cnn() -> Case:
    layers = [p for _ in range(2) for p in (nn.BatchNorm2d(3), nn.PReLU(), nn.Conv2d(3, 3, 3), nn.PReLU())]
    return Case(nn.Sequential(*layers, nn.Flatten(), nn.Linear(48, CLASSES)), (images(),))


def normalising_cnn() -> Case:
    body = nn.Sequential(
        nn.Conv2d(3, 6, 3, bias=False),
        nn.InstanceNorm2d(6),
        nn.ReLU(),
        nn.ConvTranspose2d(6, 6, 2, bias=False),
        nn.InstanceNorm2d(6, affine=True),
        nn.Upsample(scale_factor=2.0),
        nn.Flatten(),
        nn.Linear(6 * 14 * 14, CLASSES),
    )
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 1, 3, 1, 1)
    module = Net(lambda net, x: net.body((x - net.mean) / net.std), mean=mean, std=std, body=body)
    return Case(module, (images(),), has_free_batch=True)


def vision_transformer(has_free_batch: bool = False) -> Case:
    def forward(net: Net, x: Tensor) -> Tensor:
        patches = net.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([net.token.expand(x.shape[0], -1, -1), patches], 1) + net.places
        return net.head(net.encoder(x)[:, 0])

    module = Net(
        forward,
        patches=nn.Conv2d(3, 8, 4, stride=4),
        token=nn.Parameter(torch.randn(1, 1, 8)),
        places=nn.Parameter(torch.zeros(1, 5, 8)),
        encoder=nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True), 2),
        head=nn.Linear(8, CLASSES),
    )
    return Case(module if has_free_batch else pretrained(module), (images(),), has_free_batch)


def fresh_vision_transformer() -> Case:
    return vision_transformer(has_free_batch=True)


def layer_scaled_cnn() -> Case:
    def block(net: Net, x: Tensor) -> Tensor:
        y = net.mix(F.gelu(net.norm(net.depthwise(x).permute(0, 2, 3, 1))))
        return x + (net.gamma * y).permute(0, 3, 1, 2)

    blocks = [
        Net(
            block,
            depthwise=nn.Conv2d(6, 6, 3, padding=1, groups=6),
            norm=nn.LayerNorm(6),
            mix=nn.Linear(6, 6),
            gamma=nn.Parameter(torch.full((6,), 0.1)),
        )
        for _ in range(2)
    ]
    layers = [nn.Conv2d(3, 6, 2, stride=2), *blocks, nn.Flatten(), nn.Linear(96, CLASSES)]
    return Case(nn.Sequential(*layers), (images(),))


def published_vit() -> Case:
    inner = from_transformers(
        "ViTForImageClassification",
        "ViTConfig",
        image_size=8,
        patch_size=4,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        num_labels=CLASSES,
    )
    return Case(logits_of(pretrained(inner)), (images(),))


# ---- Text ----


def tied_language_model() -> Case:
    def forward(net: Net, ids: Tensor) -> Tensor:
        x = net.words(ids) * math.sqrt(8) + net.waves[: ids.shape[1]]
        scores = net.query(x) @ net.key(x).transpose(1, 2) / math.sqrt(8)
        return net.head(net.norm(x + scores.masked_fill(net.mask == 0, -math.inf).softmax(-1) @ x))

    angles = torch.arange(9.0)[:, None] * torch.exp(torch.arange(0, 8, 2) * -math.log(10000) / 8)
    module = Net(
        forward,
        words=nn.Embedding(30, 8),
        waves=torch.stack([angles.sin(), angles.cos()], -1).flatten(1),
        mask=torch.ones(5, 5).tril(),
        query=nn.Linear(8, 8, bias=False),
        key=nn.Linear(8, 8, bias=False),
        norm=nn.LayerNorm(8),
        head=nn.Linear(8, 30, bias=False),
    )
    module.head.weight = module.words.weight
    return Case(module, (tokens(),), has_free_batch=True)


def published_gpt() -> Case:
    inner = from_transformers(
        "GPT2LMHeadModel", "GPT2Config", vocab_size=30, n_positions=8, n_embd=8, n_layer=2, n_head=2
    )
    module = logits_of(pretrained(inner), use_cache=False)
    return Case(module, (tokens(),))


def fresh_llama() -> Case:
    inner = from_transformers(
        "LlamaForCausalLM",
        "LlamaConfig",
        vocab_size=30,
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.2,
    )
    return Case(logits_of(inner, use_cache=False), (tokens(),))


def text_cnn() -> Case:
    def forward(net: Net, ids: Tensor) -> Tensor:
        x = net.words(ids).transpose(1, 2)
        return net.head(net.drop(torch.cat([conv(x).relu().amax(2) for conv in net.convs], 1)))

    convs = nn.ModuleList(nn.Conv1d(8, 5, width) for width in (2, 3))
    module = Net(
        forward, words=nn.Embedding(30, 8), convs=convs, drop=nn.Dropout(), head=nn.Linear(10, CLASSES)
    )
    return Case(module, (tokens(),), has_free_batch=True)


def recurrent_tagger() -> Case:
    module = Net(
        lambda net, ids: net.head(net.gru(net.words(ids))[0]),
        words=nn.Embedding(30, 6),
        gru=nn.GRU(6, 5, num_layers=2, bidirectional=True, batch_first=True),
        head=nn.Linear(10, CLASSES),
    )
    return Case(module, (tokens(),))


def sentence_pairs() -> Case:
    def forward(net: Net, left: Tensor, right: Tensor) -> Tensor:
        left, right = (F.normalize(net.encoder(side).mean(1), dim=-1) for side in (left, right))
        return F.cross_entropy(net.scale.exp() * left @ right.T, torch.arange(left.shape[0]))

    encoder = nn.Sequential(nn.Embedding(30, 8), nn.LayerNorm(8), nn.Linear(8, 8), nn.LayerNorm(8))
    module = Net(forward, encoder=encoder, scale=nn.Parameter(torch.tensor(1.5)))
    return Case(module, (tokens(), tokens()), gives_loss=True)


# ---- Audio ----


def keyword_spotter() -> Case:
    def forward(net: Net, wave: Tensor) -> Tensor:
        power = F.conv1d(wave[:, None] * 0.5, net.basis, stride=8).square().transpose(1, 2)
        return net.head(net.lstm((power @ net.filters + 1.0).log())[0][:, -1])

    module = Net(
        forward,
        basis=torch.cos(torch.arange(9.0)[:, None, None] * torch.arange(16) * math.pi / 8),
        filters=(1 - (torch.arange(9.0)[:, None] - torch.arange(1, 9, 2)).abs() / 2).relu(),
        lstm=nn.LSTM(4, 6, batch_first=True),
        head=nn.Linear(6, CLASSES),
    )
    return Case(module, (torch.randn(BATCH, 40),))


def gated_wave_net() -> Case:
    def forward(net: Net, x: Tensor) -> Tensor:
        x = net.first(x)
        x = x + (net.alpha * x).sin().square() / net.alpha
        return net.head((net.filter(x).tanh() * net.gate(x).sigmoid()).mean(2))

    module = Net(
        forward,
        first=nn.Conv1d(1, 6, 3),
        alpha=nn.Parameter(torch.ones(1, 6, 1)),
        filter=nn.Conv1d(6, 6, 2, dilation=2),
        gate=nn.Conv1d(6, 6, 2, dilation=2),
        head=nn.Linear(6, CLASSES),
    )
    return Case(pretrained(module), (torch.randn(BATCH, 1, 16),), has_free_batch=True)


def weight_normalised() -> Case:
    conv = nn.utils.parametrizations.weight_norm(nn.Conv1d(1, 4, 5, stride=4))
    module = nn.Sequential(conv, nn.ELU(), nn.Flatten(), nn.Linear(12, CLASSES))
    return Case(module, (torch.randn(BATCH, 1, 16),))


# ---- Graphs ----


def graph_convolution() -> Case:
    def forward(net: Net, x: Tensor) -> Tensor:
        return net.second(net.adjacency @ net.first(net.adjacency @ x).relu())

    links = (torch.rand(7, 7) < 0.4) + torch.eye(7)
    adjacency = links / links.sum(1, keepdim=True)
    module = Net(forward, adjacency=adjacency, first=nn.Linear(5, 8), second=nn.Linear(8, CLASSES))
    return Case(module, (torch.randn(BATCH, 7, 5),), has_free_batch=True)


def message_passing() -> Case:
    def forward(net: Net, x: Tensor, links: Tensor) -> Tensor:
        for _ in range(3):
            x = net.norm(net.update((1 + net.eps) * x + links @ x).tanh())
        return net.head(x.sum(1))

    module = Net(
        forward,
        eps=nn.Parameter(torch.tensor([0.1])),
        update=nn.Linear(5, 5),
        norm=nn.LayerNorm(5),
        head=nn.Linear(5, CLASSES),
    )
    return Case(module, (torch.randn(BATCH, 7, 5), (torch.rand(BATCH, 7, 7) < 0.3).float()))


# ---- Tables ----


def wide_and_deep() -> Case:
    def forward(net: Net, x: Tensor, kinds: Tensor) -> Tensor:
        embedded = [table(kinds[:, i]) for i, table in enumerate(net.tables)]
        return net.wide(x) + net.deep(torch.cat([net.norm(x), *embedded], 1))

    module = Net(
        forward,
        tables=nn.ModuleList(nn.Embedding(30, 3) for _ in range(2)),
        norm=nn.BatchNorm1d(10),
        wide=nn.Linear(10, CLASSES),
        deep=nn.Sequential(nn.Linear(16, 10), nn.ReLU(), nn.BatchNorm1d(10), nn.Linear(10, CLASSES)),
    )
    return Case(module, (rows(), tokens()), has_free_batch=True)


def zero_biases() -> Case:
    layers = [nn.Linear(10, 8), nn.Linear(8, 8), nn.Linear(8, CLASSES)]
    for layer in layers:
        nn.init.zeros_(layer.bias)
    return Case(nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2]), (rows(),))


def tied_autoencoder() -> Case:
    def forward(net: Net, x: Tensor) -> Tensor:
        rebuilt = F.linear(net.encoder(x).tanh(), net.encoder.weight.t(), net.offset)
        return ((rebuilt - x).square() * net.importance).mean()

    offset = nn.Parameter(torch.randn(10))
    module = Net(forward, encoder=nn.Linear(10, 4), offset=offset, importance=torch.rand(10))
    return Case(module, (rows(),), has_free_batch=True, gives_loss=True)


def weighted_classes() -> Case:
    def forward(net: Net, x: Tensor, labels: Tensor) -> Tensor:
        return net.criterion(net.body(x * torch.linspace(0.5, 2, 10)), labels)

    body = nn.Sequential(nn.Linear(10, 8), nn.RMSNorm(8), nn.GELU(), nn.Linear(8, CLASSES))
    module = Net(forward, body=body, criterion=nn.CrossEntropyLoss(torch.tensor([1.0, 3.0, 0.5, 2.0])))
    return Case(module, (rows(), torch.randint(CLASSES, (BATCH,))), gives_loss=True)


def mixture_of_experts() -> Case:
    def forward(net: Net, x: Tensor) -> Tensor:
        answers = torch.einsum("bi,eio->beo", x, net.experts) + net.offsets
        return (answers * (net.router(x) / net.temperature).softmax(-1)[..., None]).sum(1)

    module = Net(
        forward,
        experts=nn.Parameter(torch.randn(3, 10, CLASSES)),
        offsets=nn.Parameter(torch.randn(3, CLASSES)),
        router=nn.Linear(10, 3),
        temperature=torch.tensor(2.0),
    )
    return Case(module, (rows(),), has_free_batch=True)


def low_rank_adapters() -> Case:
    def adapted() -> nn.Module:
        up = nn.Linear(2, 10, bias=False)
        nn.init.zeros_(up.weight)
        return Net(
            lambda net, x: (net.base(x) + 2 * net.up(net.down(x))).tanh(),
            base=nn.Linear(10, 10),
            down=nn.Linear(10, 2, bias=False),
            up=up,
        )

    return Case(nn.Sequential(adapted(), adapted(), nn.Linear(10, CLASSES)), (torch.randn(BATCH, 3, 10),))


# ---- Architectures with habits of their own ----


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
    tower = nn.Sequential(nn.Conv2d(3, 4, 3), nn.GroupNorm(4, 4), nn.PReLU(4), nn.BatchNorm2d(4), nn.Flatten())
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


CASES: dict[str, Callable[[], Case]] = {
    build.__name__: build
    for build in (
        residual_cnn,
        preactivation_cnn,
        normalising_cnn,
        vision_transformer,
        fresh_vision_transformer,
        layer_scaled_cnn,
        published_vit,
        tied_language_model,
        published_gpt,
        fresh_llama,
        text_cnn,
        recurrent_tagger,
        sentence_pairs,
        keyword_spotter,
        gated_wave_net,
        weight_normalised,
        graph_convolution,
        message_passing,
        wide_and_deep,
        zero_biases,
        tied_autoencoder,
        weighted_classes,
        mixture_of_experts,
        low_rank_adapters,
        fresh_gemma,
        fresh_bert,
        relative_positions,
        learned_start,
        gated_residuals,
        two_fresh_tokens,
        twin_images,
        plain_normalizations,
    )
}
