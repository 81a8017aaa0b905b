"""A GPT, from the bottom up: attention, the MLP, a block, the whole model.

Shapes are written with B for the batch, T for the tokens, C for the width, H for the heads and D = C / H.

`classic` is GPT-2, with its parameter names. `modern` learns faster: it has rotary positions, an output
layer of its own, other initial weights, and no dropout inside attention. Writing is in sampling.py.

Three arguments are not in the tutorials, and can be read past:
- `record(name, x)` returns x, unless a caller or an experiment wants to keep or edit it (recorder.py).
- `cache` holds the keys and values of earlier tokens while the model writes.
- `cos_sin` holds the angles of rotary positions, and is None with any other kind.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nanogpt.config import GPTConfig
from nanogpt.positions import rotary_table, rotate, sinusoids
from nanogpt.recorder import Record, ignore, take_out
from nanogpt.speed.kernels import dropout, fast_attention
from nanogpt.speed.kv_cache import KVCache

NEARBY_BIAS = 1.2  # what a modern model's queries and keys start with; see GPT.init_modern
FAST_ATTENTION = True  # where nothing is recorded, a kernel gets the result of `attention` sooner


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, p: float, record: Record, name: str) -> Tensor:
    """softmax(q kᵀ / √D) v, with the future masked out. p is the rate of dropout.

    To experiment with this function or the mask, set FAST_ATTENTION to False.
    """
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))  # (B, H, T, T): how well a key answers a query
    scores = record(f"{name}.scores", scores)
    scores = scores.masked_fill(mask == 0, -math.inf)  # softmax turns -inf into exactly 0
    scores = record(f"{name}.masked", scores)
    weights = record(f"{name}.weights", F.softmax(scores, dim=-1))  # each row sums to 1
    return dropout(weights, p) @ v  # (B, H, T, D): a weighted mean of the values


class CausalSelfAttention(nn.Module):
    """The only place where one position learns anything about another."""

    def __init__(self, config: GPTConfig, name: str) -> None:
        super().__init__()
        self.config = config
        self.name = name
        self.c_attn = nn.Linear(config.n_embd, 3 * config.n_embd, bias=config.bias or config.modern)
        self.c_proj = nn.Linear(config.n_embd, config.n_embd, bias=config.bias)

    def forward(self, x: Tensor, cos_sin: Tensor | None, cache: KVCache | None, record: Record) -> Tensor:
        config, name = self.config, self.name
        B, T, C = x.shape
        H, D = config.n_head, config.head_size

        # Each token asks a question (query), offers a label (key) and holds a message (value).
        qkv = self.c_attn(x)  # (B, T, 3 * C)
        q, k, v = qkv.view(B, T, 3, H, D).unbind(dim=2)  # split in three, and each into heads
        q = record(f"{name}.q", q.transpose(1, 2))  # (B, H, T, D)
        k = record(f"{name}.k", k.transpose(1, 2))
        v = record(f"{name}.v", v.transpose(1, 2))
        if cos_sin is not None:
            q = record(f"{name}.q_rotated", rotate(q, cos_sin))
            k = record(f"{name}.k_rotated", rotate(k, cos_sin))
        if cache is not None:
            k, v = cache.extend(name, k, v)

        y = record(f"{name}.heads", self.attend(q, k, v, record))
        y = record(f"{name}.merged", y.transpose(1, 2).reshape(B, T, C))  # the heads, side by side
        return self.c_proj(y)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, record: Record) -> Tensor:
        p = self.config.dropout if self.training and not self.config.modern else 0.0
        if FAST_ATTENTION and record is ignore and type(self) is CausalSelfAttention:  # and not a subclass
            return fast_attention(q, k, v, self.config.causal_mask, p)
        return attention(q, k, v, self.mask(q.size(2), k.size(2), q.device), p, record, self.name)

    def mask(self, queries: int, keys: int, device: torch.device) -> Tensor:
        """The causal mask: 1 where a query may look. That is itself and the past, a lower triangle."""
        everything = torch.ones(queries, keys, device=device)
        if not self.config.causal_mask:
            return everything
        return everything.tril(diagonal=keys - queries)  # keys from the cache all lie in the past


class MLP(nn.Module):
    """Each position thinks on its own about what attention brought it."""

    def __init__(self, config: GPTConfig, name: str) -> None:
        super().__init__()
        self.name = name
        self.c_fc = nn.Linear(config.n_embd, config.mlp_ratio * config.n_embd, bias=config.bias)
        # GPT-2's own weights were trained with an approximation of GELU, and need it still.
        self.gelu = nn.GELU(approximate="tanh" if config.activation == "gelu_tanh" else "none")
        self.c_proj = nn.Linear(config.mlp_ratio * config.n_embd, config.n_embd, bias=config.bias)

    def forward(self, x: Tensor, record: Record) -> Tensor:
        x = record(f"{self.name}.c_fc", self.c_fc(x))  # up
        x = record(f"{self.name}.gelu", self.gelu(x))
        return self.c_proj(x)  # and down again


class Block(nn.Module):
    """Attention, then the MLP. Each adds to x (a residual), so gradients have a straight way back."""

    def __init__(self, config: GPTConfig, name: str) -> None:
        super().__init__()
        self.config = config
        self.name = name
        self.ln_1 = nn.LayerNorm(config.n_embd, bias=config.bias)
        self.attn = CausalSelfAttention(config, f"{name}.attn")
        self.ln_2 = nn.LayerNorm(config.n_embd, bias=config.bias)
        self.mlp = MLP(config, f"{name}.mlp")

    def forward(self, x: Tensor, cos_sin: Tensor | None, cache: KVCache | None, record: Record) -> Tensor:
        name = self.name
        p = self.config.dropout if self.training else 0.0

        y = record(f"{name}.ln_1", self.ln_1(x))
        y = record(f"{name}.attn", self.attn(y, cos_sin, cache, record))
        x = record(f"{name}.mid", x + dropout(y, p))

        y = record(f"{name}.ln_2", self.ln_2(x))
        y = record(f"{name}.mlp", self.mlp(y, record))
        return record(name, x + dropout(y, p))


class Transformer(nn.Module):
    """From tokens to a vector for each position that sums up the text so far."""

    waves: Tensor
    cos_sin: Tensor

    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config = config
        self.wte = nn.Embedding(config.vocab_size, config.n_embd)
        if config.position == "learned":
            self.wpe = nn.Embedding(config.block_size, config.n_embd)
        elif config.position == "sinusoidal":
            scale = 1 if config.modern else 0.04  # about the token embeddings' size, not to drown them
            waves = scale * sinusoids(config.block_size, config.n_embd)
            self.register_buffer("waves", waves, persistent=False)
        elif config.position == "rotary":
            self.register_buffer(
                "cos_sin", rotary_table(config.block_size, config.head_size), persistent=False
            )
        self.h = nn.ModuleList(Block(config, f"h.{layer}") for layer in range(config.n_layer))
        self.ln_f = nn.LayerNorm(config.n_embd, bias=config.bias)

    def forward(self, idx: Tensor, cache: KVCache | None, record: Record) -> Tensor:
        config = self.config
        start = cache.length if cache else 0
        end = start + idx.size(1)
        if end > config.block_size:
            raise ValueError(f"{end} tokens do not fit in a context of {config.block_size}")

        x = record("wte", self.wte(idx))  # (B, T, C)

        # Attention alone cannot tell the order of its tokens, so they are told where they stand.
        cos_sin = None
        if config.position == "learned":
            x = x + record("wpe", self.wpe.weight[None, start:end])
        elif config.position == "sinusoidal":
            x = x + record("wpe", self.waves[None, start:end])
        elif config.position == "rotary":
            cos_sin = torch.view_as_complex(self.cos_sin[start:end])
        x = record("drop", dropout(x, config.dropout if self.training else 0.0))

        for block in self.h:
            x = block(x, cos_sin, cache, record)
        if cache:
            cache.length = end
        return record("ln_f", self.ln_f(x))


class GPT(nn.Module):
    """The transformer, and a last layer that turns each vector into a score for every token."""

    has_cache = True

    def __init__(self, config: GPTConfig) -> None:
        super().__init__()
        self.config = config
        self.transformer = Transformer(config)
        self.lm_head = nn.Linear(config.n_embd, config.vocab_size, bias=config.modern)
        if not config.modern:
            self.lm_head.weight = self.transformer.wte.weight  # tied: one table reads and writes tokens
        self.init_weights()
        if config.modern:
            self.init_modern()

    def forward(
        self,
        idx: Tensor,
        targets: Tensor | None = None,
        *,
        cache: KVCache | None = None,
        record: Record = ignore,
        last_only: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Score every possible next token at each position of idx (B, T); with targets, also the loss."""
        x = self.transformer(idx, cache, take_out(self.config.without, record))
        if last_only:  # to write, only the last position's guess is needed
            x = x[:, -1:]
        logits = record("lm_head", self.lm_head(x))  # (B, T, vocab_size)
        if targets is None:
            return logits, None
        loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=-1)
        return logits, loss

    @property
    def device(self) -> torch.device:
        return self.lm_head.weight.device

    @property
    def size(self) -> int:
        return sum(weight.numel() for weight in self.parameters())

    @torch.no_grad()
    def init_weights(self) -> None:
        """Small random weights favour no token, so an untrained model's loss is ln(vocab_size)."""
        for name, module in self.named_modules():
            if isinstance(module, nn.Linear):
                std = 1 / math.sqrt(module.in_features) if self.config.modern else 0.02
                if name.endswith("c_proj"):  # 2 * n_layer of these add up in the residual stream
                    std /= math.sqrt(2 * self.config.n_layer)
                module.weight.normal_(0, std)
                if module.bias is not None:
                    module.bias.zero_()
            elif isinstance(module, nn.Embedding):
                module.weight.normal_(0, 1.0 if self.config.modern else 0.02)

    @torch.no_grad()
    def init_modern(self) -> None:
        self.lm_head.weight.mul_(0.01)  # so that the first logits are all near 0
        for name, bias in self.named_parameters():
            # With equal biases in q and k, rotary positions make nearby tokens score higher at first.
            if name.endswith("c_attn.bias"):
                bias[: 2 * self.config.n_embd] = NEARBY_BIAS
