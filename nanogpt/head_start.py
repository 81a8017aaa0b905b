"""What the fast recipe lets a new model know before its first step. Training is free to undo all of it."""

import torch

from nanogpt.config import TrainConfig
from nanogpt.model import GPT, position_angles

POSITION_SIZE = 0.06  # three times the token embeddings, so that position wins the first matches
QUERY_SIZE = 2.0


def wants_head_start(config: TrainConfig) -> bool:
    """The AdamW presets start just as the tutorials and nanoGPT do."""
    return config.optimizer == "muon"


@torch.no_grad()
def give_head_start(model: GPT) -> None:
    """That neighbours matter most, which takes random positions hundreds of steps to find out.

    Positions start as waves, and keys as copies of the queries, so that nearby tokens match.
    """
    config = model.config
    if config.modern or config.position != "learned":
        return
    width, weights = config.n_embd, dict(model.named_parameters())
    angles = position_angles(config.block_size, width, slowest=30)
    waves = torch.cat([angles.sin(), angles.cos()], dim=1)[:, :width]
    weights["transformer.wpe.weight"].copy_(POSITION_SIZE * waves)
    for layer in range(config.n_layer):
        queries, keys, _ = weights[f"transformer.h.{layer}.attn.c_attn.weight"].split(width)
        keys.copy_(queries.mul_(QUERY_SIZE))
