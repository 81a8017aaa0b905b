"""What a finished trial shows: a conclusion worked out from its losses, and each twin's writing."""

import re
from itertools import groupby

import numpy as np
from markupsafe import Markup

from demo.server.loaded import Loaded
from demo.store.trials import Trial
from demo.widgets import markup
from demo.widgets.markup import tag
from demo.widgets.tab import Page, View
from nanogpt.analysis.copying import copied, copied_length
from nanogpt.analysis.heads import head_scores
from nanogpt.figures.heatmaps import heatmap
from nanogpt.figures.labels import visible
from nanogpt.figures.style import Figure
from nanogpt.recipe.auto import LARGE_VOCABULARY
from nanogpt.runs.experiments import CLEAR, EXPERIMENTS, Losses, losses_of
from nanogpt.runs.folder import Run

ALIKE = "alike"  # the guess that no twin will be clearly better
TEMPERATURE = 0.6  # cooler than usual, so that what a model knows stands out from chance
PICTURES = ("left", "right")


def render(page: Page, trial: Trial, guess: str | None) -> View:
    experiment, runs = EXPERIMENTS[trial.experiment], trial.runs
    losses = losses_of(runs)
    conclusion = f"experiment.{trial.experiment}.so" if experiment.holds(losses) else "experiments.unclear"
    judged = tag("b", "", _judged(page, guess, _winner(losses, list(runs))), " ") if guess else None
    yield "status", tag("p", "verdict", judged, page.say(conclusion, **losses))

    first = next(iter(runs.values())).dataset()
    opening = first.tokenizer.decode(np.array(first.train[:14])).replace("\ufffd", "")
    prompt = opening[:3] if first.info.vocab_size > LARGE_VOCABULARY else opening[:8]
    models = {twin: page.visitor.lab.models.open(run.model_file) for twin, run in runs.items()}
    cards = [_card(page, twin, losses[twin], _writing(models[twin], runs[twin], prompt)) for twin in runs]
    yield "twins", tag("div", "twins", *cards)

    if not all(loaded.config.causal_mask for loaded in models.values()):
        yield "pictures", markup.hint(page.say("experiments.pictures"))
        for side, (twin, loaded) in zip(PICTURES, models.items(), strict=True):
            yield f"{side}_title", markup.heading(page.say(f"twin.{twin}"))
            yield side, _neighbour_head(loaded, opening, page.visitor.language)


def _winner(losses: Losses, twins: list[str]) -> str:
    best, second, *_ = sorted(twins, key=losses.__getitem__)
    return best if losses[second] - losses[best] > CLEAR else ALIKE


def _judged(page: Page, guess: str, winner: str) -> str:
    return page.say("experiments.right" if guess == winner else "experiments.wrong")


def _card(page: Page, twin: str, loss: float, writing: Markup) -> Markup:
    title = [tag("b", "", page.say(f"twin.{twin}")), tag("span", "", page.say("experiments.loss", loss=loss))]
    look = tag("button", "link", page.say("experiments.keep"), data_pick=twin)
    note = markup.hint(page.say("experiments.copied")) if 'class="copied"' in writing else None
    return tag("div", "", tag("header", "", *title, look), writing, note)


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
