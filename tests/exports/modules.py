"""Small modules as people write them. Each function gives a module with a batch of its inputs."""

import math

import torch
import torch.nn.functional as F
from parts import BATCH, CLASSES, Case, Net, from_transformers, images, logits_of, pretrained, rows, tokens
from torch import Tensor, nn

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
