"""A trained model with its tokenizer: text in, text and pictures of attention out."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from nanogpt.analysis.evaluation import estimate_loss
from nanogpt.analysis.trace import Trace, record_trace
from nanogpt.attention import WINDOW, Attention, Head, record_attention
from nanogpt.checkpoint import Checkpoint
from nanogpt.config import SamplingConfig, SplitConfig
from nanogpt.sampling import Context, sample
from nanogpt.support.errors import UserError, explained
from nanogpt.texts.reading import TextSource, open_text
from nanogpt.texts.splits import split_text
from nanogpt.texts.text import typed
from nanogpt.tokenizer import CharTokenizer, encode_known


@dataclass(frozen=True)
class Prompt:
    """A text as the model reads it."""

    text: str
    tokens: list[int]
    unknown: str  # characters that the model never saw, and so reads the prompt without
    trailing_space: bool = (
        False  # it ends in a space, which is left out of the tokens for the next one to bring
    )

    def require_known(self) -> None:
        if set(self.text) <= set(self.unknown):
            raise UserError("nothing_known" if self.text else "nothing_typed", characters=self.unknown)


@dataclass(frozen=True)
class Score:
    """How well a model predicts a text."""

    loss: float  # cross-entropy a token, over the whole text
    loss_per_character: float
    val_loss: float | None  # over the tenth that the model's own split would validate on
    tokens: int
    unknown: str
    damaged: int  # characters of the text that could not be decoded


class LanguageModel(Checkpoint):
    """Never changed by use, so threads can share one."""

    def read(self, prompt: str) -> Prompt:
        """How the model takes in a text, whether it is to go on with it or to show its attention."""
        text = typed(prompt)
        # A subword begins with its space. In training, a space on its own came only before something odd.
        trailing_space = text.endswith(" ") and not isinstance(self.tokenizer, CharTokenizer)
        ids, unknown = encode_known(self.tokenizer, text[:-1] if trailing_space else text)
        tokens = ids.tolist()
        # In verse or a list, the model counts from the start of the line, so it is told that one starts here.
        if not tokens or (self.info.short_lines and tokens[0] != self.info.start_token):
            tokens.insert(0, self.info.start_token)
        return Prompt(text, tokens, unknown, trailing_space)

    def context(self, prompt: Prompt, written: Iterable[int] = ()) -> Context:
        """Where the model stands after a prompt, and any tokens written since."""
        context = Context(
            self.model, prompt.tokens, self._begins_with_space if prompt.trailing_space else None
        )
        for token in written:
            context.append(token)
        return context

    def spell(self, prompt: Prompt, written: Iterable[int]) -> Iterator[str]:
        """Each written token's text. A character split over tokens comes whole, with the last of them."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        shown_already = b" " if prompt.trailing_space else b""
        for token in written:
            yield decoder.decode(self.tokenizer.piece(token).removeprefix(shown_already))
            shown_already = b""

    def stream(self, prompt: str = "", **settings: Any) -> Iterator[str]:
        """Yield the prompt, then its continuation piece by piece. Settings: see SamplingConfig."""
        sampling = SamplingConfig(**settings)
        start = self.read(prompt)
        if start.text:
            yield start.text
        written = (choice.token for choice in sample(self.context(start), sampling))
        yield from filter(None, self.spell(start, written))

    def generate(self, prompt: str = "", **settings: Any) -> str:
        return "".join(self.stream(prompt, **settings))

    def sample_text(self, prompt: str = "", share: float = 1.0) -> str:
        """A few lines by which to judge the model, the same every time."""
        # A token of a large vocabulary says more, and takes longer to choose.
        length = 160 if self.tokenizer.vocab_size < 256 else 80
        return self.generate(prompt, max_new_tokens=int(length * share), seed=0).lstrip("\n")

    def attention(self, text: str, silenced: Iterable[Head] = (), window: int = WINDOW) -> Attention:
        """Every head's attention on the end of a text, with any (layer, head) pairs switched off."""
        prompt = self.read(text)
        prompt.require_known()
        return record_attention(self, prompt.tokens, tuple(silenced), window, prompt.unknown)

    def trace(self, text: str, window: int = WINDOW) -> Trace:
        """Every value of the forward pass on the end of a text, by name: `trace(text)["h.0.mlp"]`."""
        prompt = self.read(text)
        prompt.require_known()
        return record_trace(self, prompt.tokens, window, prompt.unknown)

    def evaluate(self, text: TextSource, encoding: str | None = None, column: str | None = None) -> Score:
        with explained():
            opened = open_text(text, encoding, column)
        content = opened.content
        tokens, unknown = encode_known(self.tokenizer, content)
        if len(tokens) < 2:
            raise UserError("too_little_known")
        characters = len(content) - sum(map(content.count, unknown))
        split = split_text(content, SplitConfig(self.info.split, self.info.shuffled))
        val, _ = encode_known(self.tokenizer, split.val)
        loss = estimate_loss(self.model, tokens)
        val_loss = estimate_loss(self.model, val) if len(val) > 1 else None
        return Score(loss, loss * len(tokens) / characters, val_loss, len(tokens), unknown, opened.damaged)

    @cached_property
    def _begins_with_space(self) -> torch.Tensor:
        pieces = map(self.tokenizer.piece, range(self.tokenizer.vocab_size))
        return torch.tensor([piece.startswith(b" ") for piece in pieces])
