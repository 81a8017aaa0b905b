"""Telling what kind of head a head is, from what it looks at in probe texts."""

from dataclasses import dataclass

import numpy as np
import torch

from nanogpt.checkpoint import Checkpoint
from nanogpt.config import SamplingConfig
from nanogpt.model import GPT
from nanogpt.recorder import Recorder
from nanogpt.sampling import Context, sample

PROBE_LENGTH = 64


@dataclass(frozen=True)
class HeadLabel:
    """A head's kind, and how clearly it is of that kind."""

    kind: str  # a key of CLEAR_SCORE
    score: float


# The score from which a head is called by a name. Where several fit, the first wins.
CLEAR_SCORE = {"induction": 0.4, "previous": 0.5, "next": 0.5, "first": 0.7, "broad": 0.9}


def label_heads(source: Checkpoint) -> dict[tuple[int, int], HeadLabel]:
    """Name the (layer, head) pairs that clearly do one known thing."""
    labels: dict[tuple[int, int], HeadLabel] = {}
    for kind, scores in head_scores(source).items():
        for layer, head in np.argwhere(scores >= CLEAR_SCORE[kind]).tolist():
            labels.setdefault((layer, head), HeadLabel(kind, float(scores[layer, head])))
    return labels


def best_head(labels: dict[tuple[int, int], HeadLabel]) -> tuple[int, int]:
    """The one with the most to teach."""
    interest = {"next": 3, "induction": 2, "previous": 1}
    return max(
        labels, key=lambda head: (interest.get(labels[head].kind, 0), labels[head].score), default=(0, 0)
    )


def head_scores(source: Checkpoint) -> dict[str, np.ndarray]:
    """For each kind of head, a [layer, head] table of scores from 0 to 1.

    They are measured on probes, not on the user's text, so a label belongs to the head. `broad` is
    the entropy of a row as a share of the most it can be. The others are the mean weight on one key.
    """
    model, config = source.model, source.model.config
    length = min(PROBE_LENGTH, config.block_size)
    if length < 8:
        return {}
    repeated = _repeated_probe(config.vocab_size, length)
    # A model with a small vocabulary knows one kind of text, so its own writing is the fair probe.
    # A large model takes too long to write, and behaves on random tokens as it does elsewhere.
    if not config.large:
        writing = SamplingConfig(max_new_tokens=2 * length, temperature=1.0, seed=0)
        choices = sample(Context(model, [source.info.start_token]), writing)
        usual = np.reshape([choice.token for choice in choices], (2, length))
    else:
        usual = repeated
    on_repeated = _weights(model, repeated)
    weights = on_repeated if usual is repeated else _weights(model, usual)  # [layer, row, head, query, key]

    later = np.arange(length // 4, length - 1)  # early queries have too few keys to tell anything
    rows = weights[..., later, :]
    entropy = -(rows * np.log(rows + 1e-12)).sum(-1) / np.log(later + 1 if config.causal_mask else length)
    return {
        "induction": np.maximum(_induction(on_repeated, repeated), _induction(weights, usual)),
        "previous": weights[..., later, later - 1].mean((1, 3)),
        "next": weights[..., later, later + 1].mean((1, 3)),
        "first": weights[..., later, 0].mean((1, 3)),
        "broad": entropy.mean((1, 3)),
    }


def _repeated_probe(vocab_size: int, length: int) -> np.ndarray:
    """Random tokens said twice or more, at two periods, so that no fixed distance scores well."""
    rng = np.random.default_rng(0)
    periods = (min(vocab_size, length // 2), min(vocab_size, length // 3))
    return np.stack([np.resize(rng.permutation(vocab_size)[:period], length) for period in periods])


def _induction(weights: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Where the last two tokens have occurred before, the weight on what followed them then."""
    same = tokens[:, :, None] == tokens[:, None, :]  # [row, query, key]
    followers = np.zeros_like(same)
    followers[:, 1:, 2:] = same[:, 1:, 1:-1] & same[:, :-1, :-2]
    followers = np.tril(followers, -2)
    queries = followers.any(-1).sum()
    if queries < 8:
        return np.zeros((weights.shape[0], weights.shape[2]))
    # A text that says one thing over and over would let any head score: count only beyond chance.
    by_chance = (followers.sum(-1) / np.arange(1, tokens.shape[1] + 1)).sum() / queries
    return (np.einsum("lrhqk,rqk->lh", weights, followers) / queries - by_chance).clip(0) / (1 - by_chance)


@torch.inference_mode()
def _weights(model: GPT, tokens: np.ndarray) -> np.ndarray:
    recorder = Recorder(keep=("attn.weights",))
    model(torch.tensor(tokens, device=model.device), record=recorder, last_only=True)
    return torch.stack(recorder.by_layer("attn.weights")).cpu().numpy()
