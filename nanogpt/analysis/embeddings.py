"""Which tokens a model treats alike: their nearest neighbours, and a flat map of them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nanogpt.model import GPT
from nanogpt.texts.baselines import token_counts

KEPT_NEAR = 6  # the map keeps about this many neighbours of each token close to it
ITERATIONS, NUDGES = 250, 40


@torch.inference_mode()
def similarities(model: GPT, token: int) -> np.ndarray:
    """The cosine between a token's embedding and each token's: 1 for the same direction, 0 for unrelated."""
    table = model.transformer.wte.weight
    lengths = table.norm(dim=1).clamp(min=1e-12)
    return (table @ table[token] / lengths / lengths[token]).cpu().numpy()


def nearest(cosines: np.ndarray, token: int, count: int) -> list[int]:
    return [other for other in np.argsort(-cosines)[: count + 1].tolist() if other != token][:count]


def commonest(text: np.ndarray, vocab_size: int, count: int) -> list[int]:
    return np.argsort(-token_counts(text, vocab_size), kind="stable")[:count].tolist()


@torch.inference_mode()
def flat_map(model: GPT, tokens: Sequence[int], like: np.ndarray | None = None) -> np.ndarray:
    """A point for each token, such that similar ones lie close (t-SNE): [token, 2].

    The first tokens start where they are on the map `like`, so that the two maps resemble each other.
    """
    rows = F.normalize(model.transformer.wte.weight[list(tokens)].cpu(), dim=1)
    wanted = _closeness(rows @ rows.T)
    points = torch.randn(len(tokens), 2, generator=torch.Generator().manual_seed(0)) / 100
    if like is not None:
        points[: len(like)] = torch.from_numpy(like)
    velocity = torch.zeros_like(points)
    for iteration in range(ITERATIONS):
        near = (1 + torch.cdist(points, points) ** 2).reciprocal().fill_diagonal_(0)
        # Pairs that are further apart than wanted attract, and the others repel. At first, groups must form.
        attraction = 4 if iteration < ITERATIONS / 4 else 1
        forces = (attraction * wanted - near / near.sum().clamp(min=1e-12)) * near
        pull = forces @ points - forces.sum(dim=1, keepdim=True) * points
        velocity = 0.8 * velocity + len(tokens) / 2 * pull
        points = points + velocity
    return points.numpy()


def spaced(points: np.ndarray, letters: int = 1) -> np.ndarray:
    """The map with its points nudged apart, until labels that many letters wide have room."""
    placed = torch.from_numpy((points - points.min(axis=0)) / np.ptp(points, axis=0).clip(min=1e-9))
    placed[:, 0] /= letters
    room = min(0.06, 0.75 / (len(points) * letters) ** 0.5)
    for _ in range(NUDGES):
        distances = torch.cdist(placed, placed).clamp(min=1e-4)
        pushes = ((room - distances).clamp(min=0) / distances).fill_diagonal_(0) / 3
        placed = placed + pushes.sum(dim=1, keepdim=True) * placed - pushes @ placed
    return placed.numpy()


def _closeness(cosines: Tensor) -> Tensor:
    """For each pair, a share that falls quickly with its rank among either token's neighbours."""
    ranks = cosines.argsort(dim=1, descending=True).argsort(dim=1)
    shares = (-ranks / KEPT_NEAR * 2).exp().fill_diagonal_(0)
    return (shares + shares.T) / (2 * shares.sum().clamp(min=1e-12))
