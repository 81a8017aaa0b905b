"""A trained model with its tokenizer: text in, text and pictures of attention out."""

import codecs
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from nanogpt.analysis.accuracy import OnProgress, unwatched
from nanogpt.analysis.scoring import Score, score
from nanogpt.analysis.trace import Trace, record_trace
from nanogpt.attention import WINDOW, Attention, Head, record_attention
from nanogpt.checkpoint import Checkpoint
from nanogpt.config import SamplingConfig
from nanogpt.custom import class_name
from nanogpt.pairs import ARROW, ASK, END
from nanogpt.sampling import Context, sample, until
from nanogpt.support.drawn import Drawn
from nanogpt.support.errors import UserError, explained
from nanogpt.support.messages import say
from nanogpt.texts.reading import TextSource, open_text
from nanogpt.texts.text import typed
from nanogpt.tokenizer import CharTokenizer, encode_known


@dataclass(frozen=True)
class Prompt:
    """A text as the model reads it."""

    text: str
    tokens: list[int]
    unknown: str  # characters that the model never saw, and so reads the prompt without
    trailing_space: bool = False  # its last space is left out of the tokens, for the next one to bring
    separator: str = ""  # what stands in the text for the mark after a question

    def require_known(self) -> None:
        if set(self.text) <= set(self.unknown + self.separator):
            raise UserError("nothing_known" if self.unknown else "nothing_typed", characters=self.unknown)


class LanguageModel(Checkpoint, Drawn):
    """Never changed by use, so threads can share one."""

    drawn_as = "model"

    def __repr__(self) -> str:
        config = self.model.config
        shape = "{n_layer} layers, {n_head} heads, width {n_embd}, context {block_size}".format(
            **vars(config)
        )
        kind = class_name(self.model) or config.architecture
        return f"<LanguageModel: {kind}, {self.model.size:,} parameters, {shape}>"

    def read(self, prompt: str) -> Prompt:
        """How the model takes in a text, whether it is to go on with it or to show its attention."""
        text = typed(prompt)
        if self.info.separator:
            return self._read_question(text)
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
        allowed_first = self._begins_with_space if prompt.trailing_space else None
        context = Context(self.model, prompt.tokens, allowed_first, self.end_token)
        for token in written:
            context.append(token)
        return context

    def spell(self, prompt: Prompt, written: Iterable[int]) -> Iterator[str]:
        """Each written token's text. A character split over tokens comes whole, with the last of them."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        shown_already = b" " if prompt.trailing_space else b""
        for token in written:
            piece = self.tokenizer.piece(token)
            if self.info.separator:  # the marks are control characters, which cannot be printed
                piece = piece.replace(ASK.encode(), ARROW.encode()).replace(END.encode(), b"")
            yield decoder.decode(piece.removeprefix(shown_already))
            shown_already = b""

    def sampling(self, **settings: Any) -> SamplingConfig:
        """Where there is a right answer, the model gives its best unless a temperature is set."""
        usual: dict[str, Any] = {} if self.info.accuracy is None else {"temperature": 0}
        return SamplingConfig(**usual | settings)

    def stream(self, prompt: str = "", stop: str = "", **settings: Any) -> Iterator[str]:
        """Yield the prompt, then its continuation piece by piece, up to any `stop`. See SamplingConfig."""
        sampling, start = self.sampling(**settings), self.read(prompt)
        if start.text:
            yield start.text
        written = (choice.token for choice in sample(self.context(start), sampling))
        pieces = self.spell(start, written)
        yield from filter(None, until(stop, pieces) if stop else pieces)

    def answer(self, question: str) -> str:
        """The greedy answer alone. A model of plain text answers with the rest of the line."""
        question = str(question)  # which may be a number
        prompt = self.read(question)
        prompt.require_known()
        if prompt.unknown:  # the answer alone would not show that it is to another question
            warnings.warn(say("note.unknown", characters=repr(prompt.unknown)), stacklevel=2)
        stop = "" if self.info.separator else "\n"
        _, *pieces = self.stream(question, stop, temperature=0, max_new_tokens=self.longest_answer)
        return "".join(pieces)

    @property
    def longest_answer(self) -> int:
        """In tokens. A model that has not learned to end its answers is cut off there."""
        block_size = self.model.config.block_size
        return block_size if block_size < 128 else SamplingConfig.max_new_tokens

    def generate(self, prompt: str = "", **settings: Any) -> str:
        return "".join(self.stream(prompt, **settings))

    def sample_text(self, prompt: str = "", share: float = 1.0) -> str:
        """A few lines by which to judge the model, the same every time."""
        # A token of a large vocabulary says more, and takes longer to choose.
        length = 160 if self.tokenizer.vocab_size < 256 else 80
        if self.info.separator:
            length = min(length // 2, self.longest_answer)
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

    def evaluate(
        self,
        text: TextSource,
        encoding: str | None = None,
        column: str | None = None,
        separator: str | None = None,
        progress: OnProgress = unwatched,
    ) -> Score:
        with explained():
            opened = open_text(text, encoding, column, separator)
        return score(self, opened, progress)

    def _read_question(self, text: str) -> Prompt:
        """The separator may be left out, or be followed by the start of an answer."""
        separator = self.info.separator
        question, _, begun = text.partition(separator)
        question, begun = question.strip(), begun.lstrip()
        ids, unknown = encode_known(self.tokenizer, question + ASK + begun)
        shown = f" {separator} " if separator in (ARROW, ASK) else separator
        return Prompt(question + shown + begun, ids.tolist(), unknown, separator=shown)

    @cached_property
    def end_token(self) -> int | None:
        """With which a model of pairs ends an answer."""
        return self.tokenizer.encode(END)[0] if self.info.separator else None

    @cached_property
    def _begins_with_space(self) -> torch.Tensor:
        pieces = map(self.tokenizer.piece, range(self.tokenizer.vocab_size))
        return torch.tensor([piece.startswith(b" ") for piece in pieces])
