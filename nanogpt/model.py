"""A GPT, from the bottom up: positions, attention, the MLP, a block, the whole model.

Shapes are written with B for the batch, T for the tokens given, S for the tokens that they may
look at (T, plus those in the cache), C for the width, H for the heads and D = C / H.

`classic` is GPT-2, with its parameter names. `modern` learns faster with three changes: rotary
positions, an output layer of its own, and heads that start by looking nearby.
"""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nanogpt.config import GPTConfig

NEARBY_BIAS = 1.2  # what a modern model's queries and keys start with; see GPT.initialize
# Up to this many tokens, a CPU trains faster with attention written out than with torch's fused one.
SHORT_CONTEXT = {torch.float32: 128, torch.bfloat16: 512}


class KVCache:
    """The keys and values of the tokens read so far, so that a new token costs only its own."""

    def __init__(self, config: GPTConfig, batch_size: int = 1, device: torch.device | None = None) -> None:
        shape = (2, batch_size, config.n_head, config.block_size, config.head_size)
        self.layers = [torch.empty(shape, device=device).unbind() for _ in range(config.n_layer)]
        self.length = 0

    def extend(self, layer: int, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = self.layers[layer]
        end = self.length + k.size(2)
        keys[:, :, self.length : end], values[:, :, self.length : end] = k, v
        return keys[:, :, :end], values[:, :, :end]


@dataclass
class Recorder:
    """Collects each layer's attention, (B, H, T, S), during a forward pass."""

    silenced: tuple[tuple[int, int], ...] = ()  # (layer, head) pairs whose output is dropped
    scores: list[Tensor] = field(default_factory=list)  # before the mask
    weights: list[Tensor] = field(default_factory=list)  # after the softmax


def position_angles(length: int, size: int, slowest: float) -> Tensor:
    """A row of clocks for each position, from fast to slow: (length, size / 2) angles."""
    speeds = slowest ** (-torch.arange(0, size, 2, device="cpu") / size)
    return torch.outer(torch.arange(length, device="cpu"), speeds)


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    """Rotary positions: read pairs of channels as complex numbers, and turn each by its clock.

    The product of a turned query and a turned key depends on how far apart they are, not where.
    """
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).type_as(x)


def drop(x: Tensor, rate: float) -> Tensor:
    """Dropout: zero a random share of the values, and scale up the rest to keep their mean."""
    if rate == 0:
        return x
    if x.is_cpu:  # where this is three times as fast as torch's own
        return x * torch.rand(x.shape).ge_(rate).div_(1 - rate).type_as(x)
    return F.dropout(x, rate)


class CausalSelfAttention(nn.Module):
    """The only place where one position learns anything about another."""

    def __init__(self, config: GPTConfig, layer: int) -> None:
        super().__init__()
        self.config, self.layer = config, layer
        self.c_attn = nn.Linear(config.n_embd, 3 * config.n_embd, bias=config.bias or config.modern)
        self.c_proj = nn.Linear(config.n_embd, config.n_embd, bias=config.bias)

    def forward(
        self,
        x: Tensor,
        turns: Tensor | None = None,
        cache: KVCache | None = None,
        recorder: Recorder | None = None,
    ) -> Tensor:
        B, T, C = x.shape
        H, D = self.config.n_head, self.config.head_size
        # Each token asks a question (query), offers a label (key) and holds a message (value).
        q, k, v = (part.transpose(1, 2) for part in self.c_attn(x).view(B, T, 3, H, D).unbind(2))
        if turns is not None:
            q, k = rotate(q, turns), rotate(k, turns)  # (B, H, T, D)
        if cache is not None:
            k, v = cache.extend(self.layer, k, v)  # (B, H, S, D)
        S = k.size(2)
        masked = self.config.causal_mask and T > 1  # a lone newest token has no future to hide
        dropout = self.config.dropout if self.training and not self.config.modern else 0.0

        # The two branches compute the same thing. The fused one never builds the T x S table, which
        # pays, except when training on a CPU with a short context. It cannot mask behind a cache.
        short = self.training and x.is_cpu and SHORT_CONTEXT.get(v.dtype, 0) >= T
        if recorder or short or (masked and S > T):
            scores = (q / math.sqrt(D)) @ k.mT  # (B, H, T, S): how well each key answers each query
            future = scores.new_full((T, S), -math.inf).triu(diagonal=S - T + 1)
            weights = F.softmax(scores + future if masked else scores, dim=-1)  # each row sums to 1
            y = drop(weights, dropout) @ v  # (B, H, T, D): a weighted mean of the values
            if recorder:
                recorder.scores.append(scores)
                recorder.weights.append(weights)
                y[:, [head for layer, head in recorder.silenced if layer == self.layer]] = 0
        else:
            y = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, is_causal=masked)

        return self.c_proj(y.transpose(1, 2).reshape(B, T, C))  # the heads, side by side


class MLP(nn.Module):
    """Each position thinks on its own about what attention brought it."""

    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.c_fc = nn.Linear(config.n_embd, config.mlp_ratio * config.n_embd, bias=config.bias)
        # GPT-2's own weights were trained with an approximation of GELU, and need it still.
        self.gelu = nn.GELU(approximate="tanh" if config.activation == "gelu_tanh" else "none")
        self.c_proj = nn.Linear(config.mlp_ratio * config.n_embd, config.n_embd, bias=config.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.c_proj(self.gelu(self.c_fc(x)))


class Block(nn.Module):
    """Attention, then the MLP. Each adds to x (a residual), so gradients have a straight way back."""

    def __init__(self, config: GPTConfig, layer: int) -> None:
        super().__init__()
        self.dropout = config.dropout
        self.ln_1 = nn.LayerNorm(config.n_embd, bias=config.bias)
        self.attn = CausalSelfAttention(config, layer)
        self.ln_2 = nn.LayerNorm(config.n_embd, bias=config.bias)
        self.mlp = MLP(config)

    def forward(
        self, x: Tensor, turns: Tensor | None, cache: KVCache | None, recorder: Recorder | None
    ) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        x = x + drop(self.attn(self.ln_1(x), turns, cache, recorder), dropout)
        return x + drop(self.mlp(self.ln_2(x)), dropout)


class Transformer(nn.Module):
    """From tokens to a vector for each position that sums up the text so far."""

    clocks: Tensor

    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config = config
        self.wte = nn.Embedding(config.vocab_size, config.n_embd)
        if config.position == "learned":
            self.wpe = nn.Embedding(config.block_size, config.n_embd)
        elif config.position == "sinusoidal":
            angles = position_angles(config.block_size, config.n_embd, slowest=10_000)
            waves = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, : config.n_embd]
            # As loud as the token embeddings, or the waves would drown them.
            self.register_buffer("clocks", waves * (1 if config.modern else 0.04), persistent=False)
        elif config.position == "rotary":
            angles = position_angles(config.block_size, config.head_size, slowest=1_000)
            self.register_buffer("clocks", torch.stack([angles.cos(), angles.sin()], -1), persistent=False)
        self.h = nn.ModuleList(Block(config, layer) for layer in range(config.n_layer))
        self.ln_f = nn.LayerNorm(config.n_embd, bias=config.bias)

    def forward(self, idx: Tensor, cache: KVCache | None, recorder: Recorder | None) -> Tensor:
        start = cache.length if cache else 0
        end = start + idx.size(1)
        if end > self.config.block_size:
            raise ValueError(f"{end} tokens do not fit in a context of {self.config.block_size}")

        # Attention alone cannot tell the order of its tokens, so they are told where they stand.
        x, turns = self.wte(idx), None  # (B, T, C)
        if self.config.position == "learned":
            x = x + self.wpe.weight[start:end]
        elif self.config.position == "sinusoidal":
            x = x + self.clocks[start:end]
        elif self.config.position == "rotary":
            turns = torch.view_as_complex(self.clocks[start:end].float())

        x = drop(x, self.config.dropout if self.training else 0.0)
        for block in self.h:
            x = block(x, turns, cache, recorder)
        if cache:
            cache.length = end
        return self.ln_f(x)


class GPT(nn.Module):
    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config = config
        self.transformer = Transformer(config)
        self.lm_head = nn.Linear(config.n_embd, config.vocab_size, bias=config.modern)
        if not config.modern:
            self.lm_head.weight = self.transformer.wte.weight  # tied: one table reads and writes tokens
        self.initialize()

    @torch.no_grad()
    def initialize(self) -> None:
        config = self.config
        for name, module in self.named_modules():
            if isinstance(module, nn.Linear) and module.bias is not None:
                module.bias.zero_()
            if not isinstance(module, nn.Linear | nn.Embedding):
                continue
            if config.modern:  # signals of size 1 throughout
                std = 1.0 if isinstance(module, nn.Embedding) else 1 / math.sqrt(module.in_features)
            else:
                std = 0.02
            if name.endswith("c_proj"):  # 2 * n_layer of these add up in the residual stream
                std /= math.sqrt(2 * config.n_layer)
            module.weight.normal_(0, std)
        if config.modern:
            for name, bias in self.named_parameters():
                # Queries and keys that start alike match best where rotation parts them least: nearby.
                if name.endswith("c_attn.bias"):
                    bias[: 2 * config.n_embd] = NEARBY_BIAS
            self.lm_head.weight.zero_()  # the first guess favours no token

    def forward(
        self,
        idx: Tensor,
        targets: Tensor | None = None,
        *,
        cache: KVCache | None = None,
        recorder: Recorder | None = None,
        last_only: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Score every possible next token at each position of idx (B, T); with targets, also the loss."""
        x = self.transformer(idx, cache, recorder)
        logits = self.lm_head(x[:, -1:] if last_only else x)  # (B, T, vocab_size)
        if targets is None:
            return logits, None
        return logits, F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=-1)
