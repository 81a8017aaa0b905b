"""The Attention tab's state, and the forward pass that it stands for."""

from dataclasses import dataclass, field
from functools import lru_cache

import torch

from demo.server.loaded import Loaded
from demo.store import library
from demo.store.examples import examples_for
from demo.widgets.model_menu import PromptState
from demo.widgets.moments import MOMENTS, snapshot_at
from demo.widgets.picks import stamp_of
from demo.widgets.tab import Page
from nanogpt import GPT, GPTConfig, LanguageModel
from nanogpt.analysis.heads import best_head
from nanogpt.attention import Attention, Head
from nanogpt.texts.text import typed
from nanogpt.tokenizer import CharTokenizer

UNTRAINED = "untrained"
UNTRAINED_EXAMPLES = ["hello", "寻寻觅觅，冷冷清清"]


@dataclass
class Sent:
    """A text from Generate, as the tokens that were written."""

    model: str
    text: str
    tokens: list[int]
    seen: int  # how many of the last ones the model had in view


@dataclass
class Focus:
    """The head that is shown and those that are off. They hold for one model."""

    model: str
    head: Head
    silenced: list[Head] = field(default_factory=list)


@dataclass
class State(PromptState):
    """What is being looked at. Each choice names what it was made for, and lapses if that changes."""

    view: str = "heatmap"
    moment: int = MOMENTS
    untrained_over: str | None = None  # the untrained model is shown for as long as this one stays chosen
    sent: Sent | None = None
    focus: Focus | None = None
    query: tuple[int, int] | None = None  # the stamp of a text, and a place in it


@dataclass(frozen=True)
class Scene:
    """Everything that the tab and its export show, from one model on one set of tokens."""

    name: str
    loaded: Loaded
    focus: Focus
    query: int
    stamp: int
    whole: Attention
    seen: Attention  # with the silenced heads off
    step: int | None  # of the snapshot that is shown, if one is
    cropped: bool  # the model could see more than fits in a heatmap
    question: str  # what a model of pairs is asked, for a sample


def model_id(page: Page, state: State) -> str:
    return UNTRAINED if state.untrained_over == page.chosen.model else page.chosen.model


def examples(page: Page, state: State) -> list[str]:
    if model_id(page, state) == UNTRAINED:
        return UNTRAINED_EXAMPLES
    return examples_for(page.visitor, library.find(page.visitor, page.chosen.model), "attention")


def scene_of(page: Page, state: State) -> Scene:
    visitor, limits = page.visitor, page.visitor.lab.limits
    model, text, step = model_id(page, state), state.text_or(examples(page, state)), None
    sent = state.sent if state.sent and (state.sent.model, state.sent.text) == (model, text) else None
    limits.check("prompt", 0 if sent else len(text))

    if model == UNTRAINED:
        name = page.say("model.untrained")
        loaded = trained = _untrained("".join(sorted({" ", *typed(text)})))
    else:
        entry = library.find(visitor, model)
        name = library.title(visitor, entry)
        loaded = trained = library.open_model(visitor, entry)
        if state.view == "time" and (snapshot := snapshot_at(visitor, entry, state.moment)):
            loaded, step = snapshot, snapshot.lm.info.step

    prompt = loaded.lm.read(text)
    tokens, in_view = (sent.tokens, max(1, sent.seen)) if sent else (prompt.tokens, loaded.config.block_size)
    if not sent:
        prompt.require_known()
    window, focus = min(in_view, limits.window), state.focus
    if focus is None or focus.model != model:
        focus = Focus(model, best_head(trained.head_labels))
    whole = loaded.attention(tuple(tokens), (), window, prompt.unknown)
    seen = (
        loaded.attention(tuple(tokens), tuple(focus.silenced), window, prompt.unknown)
        if focus.silenced
        else whole
    )

    stamp, last = stamp_of(model, seen.tokens), len(seen.tokens) - 1
    query = min(max(0, state.query[1]), last) if state.query and state.query[0] == stamp else last
    cropped, separator = window < min(in_view, len(tokens)), loaded.lm.info.separator
    question = text.partition(separator)[0] if separator else ""
    return Scene(name, loaded, focus, query, stamp, whole, seen, step, cropped, question)


@lru_cache(maxsize=4)
def _untrained(characters: str) -> Loaded:
    """Random weights, with a vocabulary made for the text, so that any text shows the mask."""
    model = GPT(GPTConfig(len(characters), n_layer=2, n_embd=32, block_size=128)).eval()
    rng = torch.Generator().manual_seed(0)  # the same picture each time
    for weight in model.parameters():
        if weight.dim() == 2:
            torch.nn.init.normal_(weight, std=0.15, generator=rng)
    return Loaded(LanguageModel(model, CharTokenizer(characters)))
