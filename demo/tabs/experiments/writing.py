"""The cards of the experiments on running text: each twin's writing, and how the unmasked one cheats."""

import re
from itertools import groupby

import numpy as np
from markupsafe import Markup

from demo.server.loaded import Loaded
from demo.store.trials import Trial
from demo.widgets.tab import Page, View
from nanogpt.analysis.copying import copied, copied_length
from nanogpt.analysis.heads import head_scores
from nanogpt.figures.heatmaps import heatmap
from nanogpt.figures.labels import visible
from nanogpt.figures.style import Figure
from nanogpt.recipe.auto import LARGE_VOCABULARY
from nanogpt.runs.folder import Run
from nanogpt.runs.measures import Results
from nanogpt.views import markup
from nanogpt.views.markup import tag

TEMPERATURE = 0.6  # cooler than usual, so that what a model knows stands out from chance
PICTURES = ("left", "right")


def render(page: Page, trial: Trial, losses: Results) -> View:
    runs = trial.runs
    first = next(iter(runs.values())).dataset()
    opening = first.tokenizer.decode(np.array(first.train[:14])).replace("\ufffd", "")
    prompt = opening[:3] if first.info.vocab_size > LARGE_VOCABULARY else opening[:8]
    models = {twin: page.visitor.lab.models.open(run.model_file) for twin, run in runs.items()}
    cards = []
    for twin, run in runs.items():
        note = markup.hint(page.say("experiments.copied")) if run.record.recites else ""
        score = page.say("experiments.loss", loss=losses[twin])
        cards.append(card(page, twin, score, _writing(models[twin], run, prompt) + note))
    yield "twins", tag("div", "twins", *cards)

    if not all(loaded.config.causal_mask for loaded in models.values()):
        yield "pictures", markup.hint(page.say("experiments.pictures"))
        for side, (twin, loaded) in zip(PICTURES, models.items(), strict=True):
            yield f"{side}_title", markup.heading(page.say(f"twin.{twin}"))
            yield side, _neighbour_head(loaded, opening, page.visitor.language)


def card(page: Page, twin: str, score: str, shown: Markup, can_keep: bool = True) -> Markup:
    keep = tag("button", "link", page.say("experiments.keep"), data_pick=twin) if can_keep else None
    return tag(
        "div",
        "",
        tag("header", "", tag("b", "", page.say(f"twin.{twin}")), tag("span", "", score), keep),
        shown,
    )


def _writing(loaded: Loaded, run: Run, prompt: str) -> Markup:
    """With whatever it copies from its training text marked."""

    def write() -> Markup:
        lm = loaded.lm
        length = 45 if lm.tokenizer.vocab_size > LARGE_VOCABULARY or not prompt.isascii() else 130
        text = lm.generate(prompt, max_new_tokens=length, temperature=TEMPERATURE, seed=0)[len(prompt) :]
        marks = np.zeros(len(text), dtype=bool)
        if run.record.recites:
            marks = copied(
                lm.tokenizer.encode(text), run.dataset().train, copied_length(lm.tokenizer.vocab_size)
            )
        stretches = groupby(zip(marks, text, strict=True), key=lambda pair: pair[0])
        spans = [
            tag("span", "copied" if mark else "", _compact("".join(character for _, character in stretch)))
            for mark, stretch in stretches
        ]
        return markup.writing(tag("b", "", prompt), *spans)

    return loaded.once(("writing", prompt), write)


def _compact(text: str) -> str:
    """A model that writes only spaces or line breaks must be seen to."""
    return re.sub(r"\s{3,}", lambda blanks: visible(blanks[0]), text).replace("\n\n", "\n")


def _neighbour_head(loaded: Loaded, text: str, language: str) -> Figure:
    """The head that looks hardest at the token before, or without the mask, at the token after."""
    scores = loaded.once("head scores", lambda: head_scores(loaded.lm))
    neighbour = scores["previous" if loaded.config.causal_mask else "next"]
    head = divmod(int(neighbour.argmax()), loaded.config.n_head)
    return heatmap(loaded.lm.attention(text), head, language=language, side=360)
