"""How much one visitor may ask for. Each limit is checked on the server, before any work."""

import math
from dataclasses import dataclass

from nanogpt.errors import UserError


@dataclass(frozen=True)
class Limits:
    """The defaults are for a machine of one's own."""

    text_mb: float = 100
    model_mb: float = 2000
    seconds: float = math.inf
    parameters: float = math.inf
    memory_mb: float = math.inf
    context: float = math.inf
    prompt: int = 20_000  # characters
    output: int = 3000  # tokens
    window: int = 128  # tokens in a heatmap
    queue: int = 10
    visitor_mb: float = math.inf
    total_mb: float = math.inf
    uploads_mb: float = math.inf  # in Gradio's cache, on their way in or out
    keep_hours: float = math.inf

    def check(self, name: str, asked: float) -> None:
        limit = getattr(self, name)
        if asked > limit:
            raise UserError(f"limit.{name}", asked=math.ceil(asked), limit=limit)


SHARED = Limits(
    text_mb=5,
    model_mb=20,
    seconds=60,  # with its margins, within the two minutes a day that ZeroGPU gives anyone
    parameters=4_000_000,
    memory_mb=500,
    context=256,
    prompt=2000,
    output=1000,
    window=64,
    queue=60,
    visitor_mb=150,
    total_mb=10_000,
    uploads_mb=2000,
    keep_hours=24,
)
