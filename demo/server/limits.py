"""How much one visitor may ask for. Each limit is checked on the server, before any work."""

import math
from dataclasses import dataclass, replace

from nanogpt.config import GPTConfig
from nanogpt.support.errors import UserError

COURSE_DAYS = 30  # for which --classroom keeps work: a weekly class may miss a week or two


@dataclass(frozen=True)
class Limits:
    """The defaults are for a machine of one's own."""

    text_mb: float = 100
    model_mb: float = 2000
    models_mb: float = 2000  # dropped together
    seconds: float = math.inf
    parameters: float = math.inf
    memory_mb: float = math.inf
    context: float = math.inf
    heads: float = math.inf  # over all layers: each is a picture to draw
    prompt: int = 20_000  # characters
    output: int = 3000  # tokens
    window: int = 128  # tokens in a heatmap
    queue: int = 10
    visitor_mb: float = math.inf
    total_mb: float = math.inf
    uploads_mb: float = math.inf  # in Gradio's cache, on their way in or out
    keep_days: float = math.inf

    def check(self, name: str, asked: float) -> None:
        limit = getattr(self, name)
        if asked > limit:
            raise UserError(f"limit.{name}", asked=math.ceil(asked), limit=limit)

    def check_model(self, model: GPTConfig) -> None:
        self.check("parameters", model.parameters)
        self.check("context", model.block_size)
        self.check("heads", model.n_layer * model.n_head)


SHARED = Limits(
    text_mb=5,
    model_mb=20,
    models_mb=150,
    seconds=60,  # with its margins, within the two minutes a day that ZeroGPU gives anyone
    parameters=4_000_000,
    memory_mb=500,
    context=256,
    heads=64,
    prompt=2000,
    output=1000,
    window=64,
    queue=60,
    visitor_mb=150,
    total_mb=10_000,
    uploads_mb=2000,
    keep_days=1,
)
# `auto` gives a GPU larger models and batches, and the memory that they take is the GPU's.
SHARED_GPU = replace(SHARED, parameters=8_000_000, model_mb=40, memory_mb=4000, visitor_mb=500)


def limits_for(shared: bool, device: str) -> Limits:
    return (SHARED_GPU if device == "cuda" else SHARED) if shared else Limits()
