"""Models of your own: our GPT with a part changed, or any module that returns (logits, loss)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nanogpt.config import GPTConfig
from nanogpt.model import GPT, MLP, CausalSelfAttention
from nanogpt.pairs import IGNORED
from nanogpt.recorder import Record, ignore
from nanogpt.support.errors import UserError

ModelClass = Callable[[GPTConfig], nn.Module]


class CustomGPT(GPT):
    """Our GPT with your parts in each block: `class MyGPT(CustomGPT): mlp = MyMLP`.

    A part is a subclass of ours. An MLP may also be any module built from a config that takes x alone.
    """

    mlp: ClassVar[Any] = MLP
    attention: ClassVar[type[CausalSelfAttention]] = CausalSelfAttention

    def __init__(self, config: GPTConfig) -> None:
        super().__init__(config)
        for name in dir(type(self)):  # a misspelt one would be ignored, and ours trained in its place
            value = getattr(type(self), name)
            is_part = isinstance(value, type) and issubclass(value, nn.Module)
            if isinstance(value, nn.Module) or (is_part and name not in ("mlp", "attention", "__class__")):
                raise UserError("unknown_part", name=name)
        if not issubclass(self.attention, CausalSelfAttention):
            raise UserError("foreign_attention", name=self.attention.__name__)
        for layer, block in enumerate(self.transformer.h):
            block.attn = self.attention(config, f"h.{layer}.attn")
            ours = issubclass(self.mlp, MLP)
            block.mlp = self.mlp(config, f"h.{layer}.mlp") if ours else PlainPart(self.mlp(config))
        self.init_weights()
        if config.modern:
            self.init_modern()


class PlainPart(nn.Module):
    """A part that knows nothing of named points. Its block still records what goes in and what comes out."""

    def __init__(self, part: nn.Module) -> None:
        super().__init__()
        self.part = part

    def forward(self, x: Tensor, record: Record) -> Tensor:
        return self.part(x)


class ForeignGPT(GPT):
    """Someone else's `forward(idx, targets=None)`, called as ours is. It has no cache and no named points."""

    has_cache = False

    def __init__(self, config: GPTConfig, module: nn.Module) -> None:
        nn.Module.__init__(self)  # none of GPT's own parts
        self.config, self.module = config, module

    def forward(
        self,
        idx: Tensor,
        targets: Tensor | None = None,
        *,
        record: Record = ignore,
        last_only: bool = False,
        **_: Any,
    ) -> tuple[Tensor, Tensor | None]:
        if record is not ignore:
            raise UserError("no_named_points", name=class_name(self))
        if last_only:
            return self._call(idx)[0][:, -1:], None
        # Without targets, nanoGPT scores only the last position. And few know of targets that do not count.
        logits, loss = self._call(idx, idx if targets is None else targets.clamp(min=0))
        if targets is None:
            return logits, None
        if not self.training or (targets == IGNORED).any():
            loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=IGNORED)
        return logits, loss

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def _call(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        output = self.module(*(part.contiguous() for part in batch))  # as .view() needs them
        if not (isinstance(output, tuple | list) and len(output) == 2):
            raise UserError("not_logits_and_loss", name=class_name(self))
        logits, loss = output
        return logits.reshape(len(batch[0]), -1, logits.size(-1)), loss


def build(config: GPTConfig, model_class: ModelClass | None = None) -> GPT:
    module = (model_class or GPT)(config)
    return module if isinstance(module, GPT) else ForeignGPT(config, module)


def require_class(model_class: object) -> None:
    if model_class is not None and (isinstance(model_class, nn.Module) or not callable(model_class)):
        raise UserError("not_a_class", kind=type(model_class).__name__)


def tried_out(config: GPTConfig, model_class: ModelClass | None) -> str:
    """The `class_name`, after one pass at full size, so that a mistake shows before there is a run."""
    if model_class is None:  # built small, only to see whether a part of ours has been patched
        with torch.random.fork_rng([]):
            return class_name(GPT(replace(config, vocab_size=2, n_layer=1, n_head=1, n_embd=2)))
    idx = torch.full((2, config.block_size), config.vocab_size - 1)
    try:
        model = build(config, model_class)
        logits, _ = model(idx, idx)
    except UserError:
        raise
    except Exception as error:  # whose traceback, into their own code, is printed above ours
        raise UserError("class_failed", reason=f"{type(error).__name__}: {error}", **vars(config)) from error
    if logits.shape != (*idx.shape, config.vocab_size):
        raise UserError("class_failed", reason=f"logits of shape {tuple(logits.shape)}", **vars(config))
    return class_name(model)


def is_foreign(model_class: ModelClass | None) -> bool:
    return model_class is not None and not (isinstance(model_class, type) and issubclass(model_class, GPT))


def class_name(model: GPT) -> str:
    """What a model needs beyond our code, to be built again: its class, or parts that were patched in."""
    own = type(model.module if isinstance(model, ForeignGPT) else model)
    if own is not GPT:
        return own.__name__
    kinds = {type(part) for part in model.modules()}
    patched = sorted(
        kind.__name__ for kind in kinds if not kind.__module__.startswith(("torch.", GPT.__module__))
    )
    return f"GPT with {', '.join(patched)}" if patched else ""
