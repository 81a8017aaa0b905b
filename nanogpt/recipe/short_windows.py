"""Training mostly on short windows. Attention costs with the square of their length, and most of what there
is to learn is nearby. Rotary positions know only distances, so it all carries over to the whole context."""

from torch import Tensor

from nanogpt.config import GPTConfig

SHORTEST, PARTS = 32, 4
LAST_SHARE = 0.12  # of a run, which is all on whole windows
WHOLE_EVERY = 16  # steps, so that the model can use its whole context whenever the run is stopped


def short_window(model: GPTConfig) -> int:
    """The context itself, for a model that cannot do with less."""
    window = max(SHORTEST, model.block_size // PARTS)
    return window if model.position == "rotary" and model.block_size % window == 0 else model.block_size


def mean_window(model: GPTConfig) -> int:
    whole = LAST_SHARE + 1 / WHOLE_EVERY
    return round(whole * model.block_size + (1 - whole) * short_window(model))


def cut_up(batch: Tensor, window: int, step: int, fraction: float) -> Tensor:
    """The same tokens, in more and shorter rows. `fraction` is how far along the run is."""
    stays_whole = step % WHOLE_EVERY == 0 or fraction > 1 - LAST_SHARE
    return batch if stays_whole else batch.reshape(-1, window)
