"""What the fast recipe lets a new classic model know before its first step. Training may undo all of it."""

import torch

from nanogpt.model import GPT
from nanogpt.positions import position_angles

POSITION_SIZE = 0.06  # three times the token embeddings, so that position wins the first matches
QUERY_SIZE = 2.0


@torch.no_grad()
def give_head_start(model: GPT) -> None:
    """That neighbours matter most, which takes random positions hundreds of steps to find out.

    Positions start as waves, and keys as copies of the queries, so that nearby tokens match.
    """
    config = model.config
    if config.modern or config.position != "learned":
        return
    width, weights = config.n_embd, dict(model.named_parameters())
    angles = position_angles(config.block_size, width, base=30)
    waves = torch.cat([angles.sin(), angles.cos()], dim=1)[:, :width]
    weights["transformer.wpe.weight"].copy_(POSITION_SIZE * waves)
    for layer in range(config.n_layer):
        queries, keys, _ = weights[f"transformer.h.{layer}.attn.c_attn.weight"].split(width)
        keys.copy_(queries.mul_(QUERY_SIZE))
