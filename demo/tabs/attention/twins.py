"""Why the mask? Two models trained alike, except that one may see the future."""

from functools import lru_cache

import gradio as gr
from markupsafe import Markup

from demo.server.loaded import Loaded
from demo.store import library, orders, texts
from demo.store.library import TWINS
from demo.store.orders import Order
from demo.widgets import markup
from demo.widgets.form import Action, Form
from demo.widgets.markup import tag
from demo.widgets.run_status import RunStatus
from demo.widgets.tab import Page, View
from nanogpt.analysis.heads import head_scores
from nanogpt.figures.heatmaps import heatmap
from nanogpt.figures.labels import visible
from nanogpt.figures.losses import comparison_chart
from nanogpt.figures.style import Figure

# By steps, on one text, so that the lesson comes out the same on any machine under any load.
SETTINGS = {"steps": 200, "block_size": 32, "batch_size": 16, "n_layer": 2, "n_embd": 48}
SENTENCE = "To be, or not"


def build(form: Form, train: Action, stop: Action) -> None:
    with form.fold("twins", "twins.title"):
        form.prose("idea", "twins.idea")
        with gr.Row():
            form.button(train, "twins.train", scale=0, elem_classes="onward")
            form.button(stop, "stop", scale=0, visible=False)
        form.panel("twins_status")
        with gr.Row():
            with gr.Column(min_width=280):
                form.chart("curves")
            for twin in TWINS:
                with gr.Column(min_width=280):
                    form.panel(f"{twin}_title")
                    form.chart(twin)
                    form.panel(f"{twin}_writing")


def start(page: Page) -> None:
    visitor = page.visitor
    if visitor.lab.jobs.job_of(visitor.folder):  # a second click, or a run that the render names
        return
    for entry in library.unfinished_twins(visitor):
        library.delete(visitor, entry)
    name = page.say("twins.name")
    wanted = [
        Order(texts.DEFAULT, settings=SETTINGS | {"causal_mask": twin == "masked"}, name=name)
        for twin in TWINS
    ]
    runs = orders.place(visitor, *wanted)
    visitor.remember(**{twin: library.id_of(run) for twin, run in zip(TWINS, runs, strict=True)})


def render(page: Page) -> View:
    visitor, entries = page.visitor, library.twins(page.visitor)
    pair = [RunStatus(visitor, entry.run) for entry in entries if entry.run]
    job, active = visitor.lab.jobs.job_of(visitor.folder), any(each.active for each in pair)
    yield "train_twins", {"interactive": job is None}
    yield "stop_twins", {"visible": active}
    if job:
        page.again_in = 1.0
    if job and not active:
        yield "twins_status", markup.notice(page.say("train.going_on"))
        return
    if len(pair) < len(TWINS):
        return

    curves = [
        (page.say(f"twins.{twin}"), each.run.record, each.history)
        for twin, each in zip(TWINS, pair, strict=True)
    ]
    yield "curves", comparison_chart(curves, "step", visitor.language, height=360)
    if unfinished := [each for each in pair if not each.history.finished]:
        yield "twins_status", unfinished[0].line()
        return
    yield "twins_status", tag("p", "verdict", page.say("twins.moral"))
    for twin, entry in zip(TWINS, entries, strict=True):
        loaded = library.open_model(visitor, entry)
        picture, writing = _portrait(loaded, visitor.language)
        yield f"{twin}_title", markup.heading(page.say(f"twins.{twin}_writes", loss=loaded.lm.info.val_loss))
        yield twin, picture
        yield f"{twin}_writing", writing


@lru_cache(maxsize=64)
def _portrait(loaded: Loaded, language: str) -> tuple[Figure, Markup]:
    """The head that looks hardest at its neighbour, and a sample of the twin's writing."""
    lm = loaded.lm
    scores = head_scores(lm)["previous" if loaded.config.causal_mask else "next"]
    head = divmod(int(scores.argmax()), loaded.config.n_head)
    sample = lm.generate(SENTENCE, max_new_tokens=120, seed=0).replace("\n", visible("\n"))
    return heatmap(lm.attention(SENTENCE), head, language=language, side=310), markup.writing(sample)
