"""A trained model with its tokenizer: text in, text and pictures of attention out."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from nanogpt import builtin, hub
from nanogpt.attention import WINDOW, Attention, record_attention
from nanogpt.checkpoint import Checkpoint, read_checkpoint
from nanogpt.config import SamplingConfig, SplitConfig
from nanogpt.device import pick_device
from nanogpt.errors import UserError, explained
from nanogpt.evaluation import mean_loss
from nanogpt.runs import Run
from nanogpt.sampling import Choice, sample
from nanogpt.texts.reading import TextSource, open_text
from nanogpt.texts.splits import split_text
from nanogpt.texts.text import typed
from nanogpt.tokenizer import CharTokenizer, encode_known


@dataclass(frozen=True)
class Prompt:
    text: str
    tokens: list[int]
    unknown: str  # characters that the model never saw, and so reads the prompt without
    open_space: bool = False  # it ends in a space, which is left out of the tokens for the next one to bring


@dataclass(frozen=True)
class Score:
    loss: float  # in nats a token, over the whole text
    loss_per_character: float
    val_loss: float | None  # over the tenth that the model's own split would validate on
    tokens: int
    unknown: str
    damaged: int  # characters of the text that could not be decoded


class LanguageModel(Checkpoint):
    """Never changed by use, so threads can share one."""

    def read(self, prompt: str) -> Prompt:
        text = typed(prompt)
        # A subword begins with its space. In training, a space on its own came only before something odd.
        open_space = text.endswith(" ") and not isinstance(self.tokenizer, CharTokenizer)
        tokens, unknown = encode_known(self.tokenizer, text[:-1] if open_space else text)
        # Training windows begin anywhere. To keep the metre, the model must be told that a line begins here.
        begins_line = not len(tokens) or (self.info.short_lines and tokens[0] != self.info.start_token)
        start = [self.info.start_token] if begins_line else []
        return Prompt(text, start + tokens.tolist(), unknown, open_space)

    def allowed_after(self, prompt: Prompt) -> np.ndarray | None:
        """For each token, whether it may be the first after this prompt. None if any may."""
        return self._begins_with_space if prompt.open_space else None

    @cached_property
    def _begins_with_space(self) -> np.ndarray:
        pieces = map(self.tokenizer.piece, range(self.tokenizer.vocab_size))
        return np.array([piece.startswith(b" ") for piece in pieces])

    def spell(self, choices: Iterable[Choice], after: Prompt | None = None) -> Iterator[tuple[str, Choice]]:
        """Each token's text. A character split over tokens comes whole, with the last of them."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        shown_already = b" " if after and after.open_space else b""
        for choice in choices:
            yield decoder.decode(self.tokenizer.piece(choice.token).removeprefix(shown_already)), choice
            shown_already = b""

    def stream(self, prompt: str = "", **settings: Any) -> Iterator[str]:
        """Yield the prompt, then its continuation piece by piece. Settings: see SamplingConfig."""
        sampling, start = SamplingConfig(**settings), self.read(prompt)
        if start.text:
            yield start.text
        choices = sample(self.model, start.tokens, sampling, self.allowed_after(start))
        yield from (text for text, _ in self.spell(choices, start) if text)

    def generate(self, prompt: str = "", **settings: Any) -> str:
        return "".join(self.stream(prompt, **settings))

    def specimen(self, prompt: str = "", share: float = 1.0) -> str:
        """A few lines by which to judge the model, the same every time."""
        # A token of a large vocabulary says more, and takes longer to choose.
        length = 160 if self.tokenizer.vocab_size < 256 else 80
        return self.generate(prompt, max_new_tokens=int(length * share), seed=0).lstrip("\n")

    def attention(
        self, text: str, silenced: Iterable[tuple[int, int]] = (), window: int = WINDOW
    ) -> Attention:
        """Every head's attention on the end of a text, with any (layer, head) pairs switched off."""
        tokens, unknown = encode_known(self.tokenizer, typed(text))
        if not len(tokens):
            raise UserError("nothing_known" if unknown else "nothing_typed", characters=unknown)
        return record_attention(self, tokens.tolist(), unknown, tuple(silenced), window)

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
        loss = mean_loss(self.model, tokens)
        val_loss = mean_loss(self.model, val) if len(val) > 1 else None
        return Score(loss, loss * len(tokens) / characters, val_loss, len(tokens), unknown, opened.damaged)


def find_checkpoint(source: str | Path) -> Checkpoint:
    """A run folder's best model, a model file, a built-in name, or a GPT-2 in a folder or on the Hub."""
    path = Path(source)
    if source in builtin.MODELS and not (path.is_file() or Run(path).exists()):
        path = builtin.asset("models", str(source))
    if path.is_file():
        return read_checkpoint(path)
    if Run(path).exists():
        if not Run(path).model_file.is_file():
            raise UserError("no_model_yet", name=Run(path).record.name)
        return read_checkpoint(Run(path).model_file)
    if (path / "config.json").is_file() or hub.looks_like_name(str(source)):
        from nanogpt.pretrained import read_gpt2

        return read_gpt2(str(source))
    raise UserError(
        "no_such_model", name=str(source), builtin=", ".join(builtin.MODELS + builtin.GPT2_MODELS)
    )


def load(source: str | Path, device: str | None = None) -> LanguageModel:
    """Open a model for use. It is on the CPU unless `device` is given; "auto" suits it to its size."""
    with explained():
        found = find_checkpoint(source)
        # A CPU writes with a small model faster than a GPU can be asked to.
        on_cpu = device is None or (device == "auto" and not found.model.config.large)
        target = pick_device("cpu" if on_cpu else device, found.model.config.parameters)
        found.model.to(target)
        if target.type == "cpu":
            _store_by_columns(found.model)
    return LanguageModel(found.model, found.tokenizer, found.info)


def _store_by_columns(model: nn.Module) -> None:
    """The same matrices, laid out so that a CPU multiplies one token by them faster."""
    for module in model.modules():
        if isinstance(module, nn.Linear):
            module.weight.data = module.weight.data.T.contiguous().T
