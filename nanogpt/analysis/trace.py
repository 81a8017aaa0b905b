"""Every value of one forward pass, by the name of its point. docs/design.md lists the names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from nanogpt.checkpoint import Checkpoint
from nanogpt.recorder import Recorder
from nanogpt.support.drawn import Drawn


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Drawn, Mapping[str, np.ndarray]):
    """`trace["h.0.mlp"]` is [position, width]. Values inside attention begin with [head, position]."""

    drawn_as = "trace"

    source: Checkpoint
    tokens: list[int]
    labels: list[str]
    points: dict[str, np.ndarray]
    skipped: int  # tokens before the window
    unknown: str

    def __getitem__(self, name: str) -> np.ndarray:
        return self.points[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.points)

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"<Trace of {len(self.tokens)} tokens at {len(self)} points, from wte to lm_head>"

    def probabilities(self, position: int) -> np.ndarray:
        """Of each token, to follow this position."""
        return torch.from_numpy(self["lm_head"][position]).softmax(-1).numpy()

    def losses(self) -> np.ndarray:
        """-ln p of the true next token, at each position but the last."""
        logits, targets = torch.from_numpy(self["lm_head"][:-1]), torch.tensor(self.tokens[1:]).long()
        return torch.nn.functional.cross_entropy(logits, targets, reduction="none").numpy()


@torch.inference_mode()
def record_trace(source: Checkpoint, tokens: Sequence[int], window: int, unknown: str = "") -> Trace:
    """On the last `window` tokens."""
    shown, labels = source.last_tokens(tokens, window)
    recorder = Recorder()
    source.model(torch.tensor([shown], device=source.model.device), record=recorder)
    # Copies, because `wpe` is a view of the model's own weights.
    points = {name: value[0].detach().cpu().numpy().copy() for name, value in recorder.values.items()}
    return Trace(source, shown, labels, points, len(tokens) - len(shown), unknown)
