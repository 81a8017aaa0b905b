"""Two ways to tell a token where it stands without learning anything: waves, and rotation."""

import torch
from torch import Tensor


def position_angles(length: int, size: int, base: float) -> Tensor:
    """An angle for each position and each pair of channels, from fast to slow: (length, size / 2)."""
    frequencies = base ** (-torch.arange(0, size, 2, device="cpu") / size)
    return torch.outer(torch.arange(length, device="cpu"), frequencies)


def sinusoids(length: int, size: int) -> Tensor:
    """The first Transformer's table, to add to the embeddings: sin and cos in turn. (length, size)"""
    angles = position_angles(length, size, base=10_000)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :size]


def rotary_table(length: int, size: int) -> Tensor:
    """The cos and the sin of each angle: (length, size / 2, 2)."""
    angles = position_angles(length, size, base=1_000)  # not 10,000, since our contexts are short
    return torch.stack([angles.cos(), angles.sin()], dim=-1)


def rotate(x: Tensor, cos_sin: Tensor) -> Tensor:
    """Rotary positions (RoPE): turn each pair of channels by its angle, given as cos + i sin.

    The product of a turned query and a turned key depends on how far apart they are, not on where.
    """
    # A pair (a, b) becomes (a cos - b sin, a sin + b cos), which is the product (a + ib)(cos + i sin).
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    turned = pairs * cos_sin
    return torch.view_as_real(turned).flatten(-2).type_as(x)
