"""Where in a text the neurons of the MLPs fire most."""

from dataclasses import dataclass

import numpy as np
import torch

from nanogpt.data import Data
from nanogpt.model import GPT
from nanogpt.pairs import Examples
from nanogpt.recorder import Recorder

PASSAGES = 7
PASSAGE_TOKENS = 32
WORK = 1.2e10  # tokens read, times parameters: about half a second
FEWEST_TOKENS, MOST_TOKENS = 1024, 32_768


@dataclass(frozen=True)
class Survey:
    """Windows from all over a text, and which of them each neuron likes best."""

    windows: np.ndarray  # [window, position]
    favourites: np.ndarray  # [layer, neuron, rank]


def survey(model: GPT, data: Data) -> Survey:
    affordable = int(np.clip(WORK / model.config.parameters, FEWEST_TOKENS, MOST_TOKENS))
    size = min(PASSAGE_TOKENS, model.config.block_size)
    if isinstance(data, Examples):  # each starts its own window, as in training
        windows, _ = data.windows(np.arange(min(len(data), affordable // size)), size)
    else:
        size = min(size, len(data))
        starts = np.linspace(0, len(data) - size, min(affordable, len(data)) // size).astype(int)
        windows = data[starts[:, None] + np.arange(size)].astype(np.int64)

    count = len(windows)
    batches = np.array_split(windows, max(1, count // 16))
    peaks = torch.cat([_activations(model, batch).amax(dim=2) for batch in batches], dim=1)
    best = peaks.topk(min(PASSAGES, count), dim=1).indices  # (layer, rank, neuron)
    return Survey(windows, best.mT.cpu().numpy())


def favourite_passages(model: GPT, found: Survey, layer: int, neuron: int) -> tuple[np.ndarray, np.ndarray]:
    """Their tokens, and the neuron's output on each: both [passage, position]."""
    passages = found.windows[found.favourites[layer, neuron]]
    return passages, _activations(model, passages)[layer, :, :, neuron].cpu().numpy()


@torch.inference_mode()
def _activations(model: GPT, windows: np.ndarray) -> torch.Tensor:
    """After GELU: (layer, window, position, neuron)."""
    recorder = Recorder(keep=("mlp.gelu",))
    model(torch.from_numpy(windows).to(model.device), record=recorder, last_only=True)
    return torch.stack(recorder.by_layer("mlp.gelu"))
