"""A model, with all that is needed to use it: its tokenizer, and a little on where it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nanogpt.model import GPT
from nanogpt.pairs import ASK, IGNORED
from nanogpt.tokenizer import Tokenizer


@dataclass(frozen=True)
class ModelInfo:
    """Where a model came from. The weights work without it."""

    text: str = ""
    start_token: int = 0
    tokens_per_character: float = 1.0
    step: int = 0
    val_loss: float | None = None
    short_lines: bool = False
    split: str = "last"  # how its text was split, which `evaluate` follows
    shuffled: bool = False
    separator: str = ""  # only a model of pairs has one: what may be typed between question and answer
    accuracy: float | None = None  # on unseen questions, if they have right answers
    train_accuracy: float | None = None


@dataclass(frozen=True)
class Checkpoint:
    """What a model file holds."""

    model: GPT
    tokenizer: Tokenizer
    info: ModelInfo = field(default_factory=ModelInfo)

    def last_tokens(self, tokens: Sequence[int], window: int) -> tuple[list[int], list[str]]:
        """As many as both the window and the model's context hold, with a label for each."""
        count = min(len(tokens), window, self.model.config.block_size)
        # Three tokens more, in case the window starts inside a character.
        return list(tokens[-count:]), self.tokenizer.labels(tokens[-count - 3 :])[-count:]

    def targets(self, tokens: list[int]) -> list[int]:
        """What follows each token, where training would count that: for a model of pairs, in the answer."""
        ask = self.tokenizer.encode(ASK)[0] if self.info.separator else None
        first = tokens.index(ask) if ask is not None and ask in tokens else 0
        return [*[IGNORED] * first, *tokens[first + 1 :], IGNORED]
