"""The Inside tab's state, and the model, text and token that it stands for."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demo.server.loaded import Loaded
from demo.store import library, texts
from demo.store.examples import examples_for
from demo.widgets.model_menu import PromptState
from demo.widgets.moments import MOMENTS, snapshot_at
from demo.widgets.picks import stamp_of
from demo.widgets.tab import Page
from nanogpt.analysis.trace import Trace
from nanogpt.data import Data
from nanogpt.figures.labels import token_label, visible
from nanogpt.pairs import ASK, END, Examples, pairs_in, written
from nanogpt.support.errors import UserError
from nanogpt.texts.dataset import Dataset
from nanogpt.tokenizer import encode_known

WINDOW = 64  # tokens
BORROWED_TOKENS = 100_000  # of a text that the model was not trained on


@dataclass
class State(PromptState):
    """What is being looked at. A choice of token carries the stamp of what it was made for."""

    view: str = "walk"
    moment: int = MOMENTS
    token: tuple[int, int] | None = None
    stage: str = "embedding"
    layer: int | None = None  # until one is chosen, the first in which attention has something to show
    head: int | None = None  # until one is chosen, the one that looks most sharply
    key: tuple[int, int] | None = None  # the token that a score is worked out for
    search: str = ""
    found: tuple[int, int] | None = None  # a token clicked on the map of embeddings
    neuron: int | None = None  # until one is chosen, the one that fires most
    phase: str = "batch"  # of the step
    batch: int = 0
    rate: int = 2  # a place among step.RATES


@dataclass(frozen=True)
class Corpus:
    """A long text in the model's tokens, to draw passages and batches from."""

    name: str
    fingerprint: str
    tokens: np.ndarray
    data: Data  # the same, as training takes it


class Scene:
    """One render's model, with choices that fit it. The forward pass is made only if a view asks for it."""

    def __init__(self, page: Page, state: State) -> None:
        self.page, self.state, self.say = page, state, page.say
        self.entry = library.find(page.visitor, page.chosen.model)
        self.trained = library.open_model(page.visitor, self.entry)
        # The last stop is the kept model itself, which every other tab uses.
        snapshot = snapshot_at(page.visitor, self.entry, state.moment) if state.moment < MOMENTS else None
        self.loaded: Loaded = snapshot or self.trained
        self.model, self.config = self.loaded.lm.model, self.loaded.config
        self.examples = examples_for(page.visitor, self.entry, "attention")

    @cached_property
    def trace(self) -> Trace:
        text, limits = self.state.text_or(self.examples), self.page.visitor.lab.limits
        limits.check("prompt", len(text))
        prompt = self.loaded.lm.read(text)
        prompt.require_known()
        return self.loaded.trace(tuple(prompt.tokens), min(WINDOW, limits.window), prompt.unknown)

    @cached_property
    def stamp(self) -> int:
        return stamp_of(self.trace.labels)

    @cached_property
    def position(self) -> int:
        """Of the token that is followed: at first, the last that has a letter or a digit to guess."""
        labels, chosen = self.trace.labels, self.state.token
        if chosen and chosen[0] == self.stamp:
            return within(chosen[1], len(labels))
        if labels[-1] == ASK:  # a question alone: what matters is how its answer starts
            return len(labels) - 1
        return max((place for place, label in enumerate(labels[1:]) if label.strip().isalnum()), default=0)

    @cached_property
    def layer(self) -> int:
        if self.state.layer is not None:
            return within(self.state.layer, self.config.n_layer)
        broad = [layer for (layer, _), label in self.trained.head_labels.items() if label.kind == "broad"]
        return next(
            (each for each in range(self.config.n_layer) if broad.count(each) < self.config.n_head), 0
        )

    @cached_property
    def head(self) -> int:
        if self.state.head is not None:
            return within(self.state.head, self.config.n_head)
        # The first token is left out: a head with nothing to find rests there.
        strongest = self.trace[f"h.{self.layer}.attn.weights"][..., 1:].max(axis=-1, initial=0)
        return int(strongest.mean(axis=-1).argmax())

    def striking_neurons(self) -> list[int]:
        """Those first that fire most on this token beyond their mean on the text: some are always on."""
        outputs = self.trace[f"h.{self.layer}.mlp.gelu"]
        return np.argsort(outputs.mean(axis=0) - outputs[self.position], kind="stable").tolist()

    @property
    def token(self) -> str:
        return visible(self.trace.labels[self.position])

    def at(self, name: str) -> np.ndarray:
        """The followed token's values at a named point, in which h.* is the chosen layer."""
        return self.trace[name.replace("*", str(self.layer))][..., self.position, :]

    def name_of(self, token: int) -> str:
        return visible(self.loaded.lm.tokenizer.labels([token])[0])

    def labels_of(self, tokens: Iterable[int]) -> list[str]:
        """For a figure."""
        return [token_label(self.loaded.lm.tokenizer.labels([token])[0]) for token in tokens]

    @cached_property
    def own_text(self) -> Dataset | None:
        return library.training_text(self.page.visitor, self.entry)

    @cached_property
    def corpus(self) -> Corpus:
        """The model's training text, or for one that came without, the chosen text."""
        dataset = self.own_text or texts.open_dataset(self.page.visitor, self.page.chosen.text)
        name, fingerprint = texts.shown_name(self.page.visitor, dataset.info.name), dataset.info.fingerprint
        if self.own_text:
            return Corpus(name, fingerprint, dataset.train, dataset.for_training(dataset.train))

        lm = self.trained.lm

        def encoded() -> np.ndarray:
            content = dataset.tokenizer.decode(np.array(dataset.train[:BORROWED_TOKENS]))
            if lm.info.separator:  # a model of pairs reads whole pairs, and nothing else
                content = written(pairs_in(content)) if dataset.info.pairs else ""
            tokens, unknown = encode_known(lm.tokenizer, content)
            if len(tokens) < 2 or sum(map(content.count, unknown)) > len(content) / 2:
                raise UserError("foreign_text", name=name)
            return tokens

        tokens = self.trained.once(("tokens", fingerprint), encoded)
        data = Examples.marked(tokens, *lm.tokenizer.encode(ASK + END)) if lm.info.separator else tokens
        return Corpus(name, fingerprint, tokens, data)


def within(number: int, count: int) -> int:
    return max(0, min(int(number), count - 1))
