"""What each head looked at while the model read a text. Attention itself is in model.py."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from nanogpt.analysis.heads import HeadLabel, label_heads
from nanogpt.checkpoint import Checkpoint
from nanogpt.recorder import Recorder, switch_off
from nanogpt.support.drawn import Drawn
from nanogpt.support.errors import UserError

__all__ = ["WINDOW", "Attention", "Head", "HeadLabel", "label_heads", "record_attention"]

WINDOW = 256  # tokens; the tables grow with its square
PREDICTIONS = 8  # kept for each position

Head = tuple[int, int]  # layer, head


@dataclass(frozen=True, repr=False)
class Attention(Drawn):
    """One forward pass, seen from inside."""

    drawn_as = "attention"

    source: Checkpoint
    tokens: list[int]
    labels: list[str]
    scores: np.ndarray  # [layer, head, query, key], scaled, before the mask
    weights: np.ndarray  # [layer, head, query, key], after the mask and the softmax
    causal_mask: bool
    predicted: np.ndarray  # [position, rank]: the likeliest next tokens
    probabilities: np.ndarray  # [position, rank]
    loss: float | None  # on this text; none if no token of it is a target
    skipped: int  # tokens before the window
    unknown: str

    def __repr__(self) -> str:
        return f"<Attention: weights and scores of shape {self.weights.shape}, [layer, head, query, key]>"


@torch.inference_mode()
def record_attention(
    source: Checkpoint, tokens: Sequence[int], silenced: Sequence[Head], window: int, unknown: str = ""
) -> Attention:
    """On the last `window` tokens, with the `silenced` heads switched off."""
    model, config = source.model, source.model.config
    for layer, head in silenced:
        if layer not in range(config.n_layer) or head not in range(config.n_head):
            raise UserError("no_such_head", layer=layer, head=head)
    shown, labels = source.last_tokens(tokens, window)

    recorder = Recorder(keep=("attn.scores", "attn.weights"), edits=switch_off(silenced))
    idx = torch.tensor([shown], device=model.device)
    targets = torch.tensor([source.targets(shown)], device=model.device)
    logits, loss = model(idx, targets, record=recorder)
    best = logits[0].softmax(-1).topk(min(PREDICTIONS, config.vocab_size))
    return Attention(
        source=source,
        tokens=shown,
        labels=labels,
        scores=torch.cat(recorder.by_layer("attn.scores")).cpu().numpy(),
        weights=torch.cat(recorder.by_layer("attn.weights")).cpu().numpy(),
        causal_mask=config.causal_mask,
        predicted=best.indices.cpu().numpy(),
        probabilities=best.values.cpu().numpy(),
        loss=loss.item() if (targets >= 0).any() else None,
        skipped=len(tokens) - len(shown),
        unknown=unknown,
    )
