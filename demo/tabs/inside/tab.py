"""The Inside tab's actions and render."""

from collections.abc import Callable

import gradio as gr
from markupsafe import Markup

from demo.server.lab import Lab
from demo.store import texts
from demo.tabs.inside import embeddings, lens, neurons, step, walk
from demo.tabs.inside.scene import Scene, State, within
from demo.widgets.form import Form
from demo.widgets.model_menu import ModelTab, model_notes
from demo.widgets.moments import MOMENTS
from demo.widgets.picks import Pick
from demo.widgets.tab import Page, View, menu_of
from nanogpt.figures.labels import visible
from nanogpt.views import markup
from nanogpt.views.diagram import diagram, parameter_shares
from nanogpt.views.markup import chooser

VIEWS: dict[str, Callable[[Scene], View]] = {
    "walk": walk.render,
    "lens": lens.render,
    "embeddings": embeddings.render,
    "neurons": neurons.render,
    "step": step.render,
}
# The controls that only some views have.
SHOWN_IN = {
    "text": ("walk", "lens", "neurons"),
    "search": ("embeddings",),
    "neuron": ("neurons",),
    "another_batch": ("step",),
    "back": ("walk", "step"),
    "forward": ("walk", "step"),
    "rate": (),
    "corpus": (),
}


class InsideTab(ModelTab[State]):
    """A map of the model beside one stage of it, and four more views a click away."""

    name = "inside"
    state_type = State
    settable = (
        "view",
        "stage",
        "phase",
        "moment",
        "layer",
        "head",
        "token",
        "key",
        "search",
        "found",
        "rate",
        "batch",
    )
    linked = "text"
    default_model = "builtin/classic"

    def build(self, form: Form, lab: Lab) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                self.build_menu(form)
                form.textbox("text", "attention.text", lines=1, max_lines=3)
                form.panel("examples", self.use_example)
                form.textbox("search", "embeddings.search", max_lines=1, visible=False)
                form.menu("corpus", "inside.corpus", self.choose_text, visible=False)
                form.slider("moment", "attention.moment", 0, MOMENTS, 1)
                form.slider("neuron", "neurons.number", 0, 1, 1)
                form.button(self.another_batch, "inside.another_batch", visible=False, elem_classes="repeats")
                form.panel("diagram", self.pick)
            with gr.Column(elem_classes="results"):
                form.panel("refusal")
                form.segments("view", "attention.view", "inside.view", list(VIEWS))
                form.panel("tokens", self.pick)
                self.build_stage(form)
                form.theory()
                form.button(self.go_on, "next.experiments", elem_classes="onward")

    def build_stage(self, form: Form) -> None:
        with gr.Row(elem_id="inside-stage"):
            with gr.Column(elem_id="inside-main", min_width=300):
                with gr.Row(elem_classes="toolbar"):
                    form.panel("title")
                    form.button(self.back, "inside.back", size="md", elem_classes="repeats")
                    form.button(
                        self.forward, "inside.forward", size="md", variant="primary", elem_classes="repeats"
                    )
                form.slider("rate", "setting.learning_rate", 0, len(step.RATES) - 1, 1)
                form.panel("sentence")
                form.panel("choices", self.pick)
                form.chart("chart")
                form.chart("space", self.pick_point)
                form.panel("below")
            with gr.Column(elem_id="inside-aside", elem_classes="if-filled", min_width=220):
                form.panel("side_title")
                form.chart("side_chart")
                form.panel("side", self.pick)

    def pick(self, page: Page, state: State, value: str) -> None:
        """A click on the map or on a row of buttons: `kind:choice`."""
        kind, _, choice = value.partition(":")
        match kind:
            case "stage":
                state.stage, page.reveal = choice, "back"
                state.view = "step" if state.view == "step" else "walk"
            case "layer" | "head" | "neuron":
                setattr(state, kind, int(choice))
            case "token":
                state.token, state.key, state.neuron = (Scene(page, state).stamp, int(choice)), None, None
            case "key":
                state.key = Scene(page, state).stamp, int(choice)
            case "found":
                state.found = embeddings.stamp(Scene(page, state)), int(choice)
            case "favourites":
                state.view, state.neuron = "neurons", None

    def pick_point(self, page: Page, state: State, value: Pick) -> None:
        state.found = value.stamp, value.value

    def back(self, page: Page, state: State) -> None:
        _move(Scene(page, state), -1)

    def forward(self, page: Page, state: State) -> None:
        _move(Scene(page, state), 1)

    def another_batch(self, page: Page, state: State) -> None:
        state.batch += 1

    def go_on(self, page: Page, state: State) -> None:
        page.go("experiments")

    def render(self, page: Page, state: State) -> View:
        view = state.view if state.view in VIEWS else "walk"
        for control, views in SHOWN_IN.items():
            yield control, {"visible": view in views}
        for button in ("back", "forward"):
            yield button, {"interactive": False}  # unless there is a stage to show
        yield from self.render_menu(page, page.chosen.model)

        scene = Scene(page, state)
        yield "moment", _moment(scene)
        if view in ("embeddings", "neurons", "step") and not scene.own_text:
            yield "corpus", {"visible": True} | menu_of(page, texts.titles(page.visitor), page.chosen.text)
        if view in ("walk", "lens"):
            caption = page.say("inside.map", parameters=scene.config.parameters)
            stage = walk.current(scene) if view == "walk" else None
            yield (
                "diagram",
                diagram(
                    scene.config,
                    page.visitor.language,
                    caption,
                    parameter_shares(scene.model),
                    scene.layer,
                    stage,
                    with_stages=True,
                ),
            )
        if view in SHOWN_IN["text"]:
            yield "text", {"value": state.text_or(scene.examples)}
            yield "examples", markup.example_buttons(page.say("examples"), scene.examples)
            yield "tokens", _tokens(scene)
        yield from VIEWS[view](scene)


def _move(scene: Scene, by: int) -> None:
    scene.page.reveal = "back"
    if scene.state.view == "step":
        names = list(step.PHASES)
        scene.state.phase = names[within(names.index(step.current(scene)) + by, len(names))]
    else:
        names = list(walk.stages_of(scene.config))
        scene.state.stage = names[within(names.index(walk.current(scene)) + by, len(names))]


def _moment(scene: Scene) -> dict[str, object]:
    if not (scene.entry.run and scene.entry.run.snapshot_steps()):
        return {"visible": False}
    number = scene.loaded.lm.info.step
    key = (
        "inside.trained" if scene.loaded is scene.trained else "inside.at_step" if number else "inside.random"
    )
    return {"visible": True, "label": scene.say(key, step=number)}


def _tokens(scene: Scene) -> Markup:
    say, trace = scene.say, scene.trace
    notes = model_notes(scene.page, scene.config)
    if trace.unknown:
        notes.append(say("note.unknown", characters=visible(trace.unknown)))
    if trace.skipped:
        notes.append(say("inside.cropped", shown=len(trace.tokens), skipped=trace.skipped))
    labels = dict(enumerate(map(visible, trace.labels)))
    return markup.join(
        [*map(markup.notice, notes), chooser(say("inside.follow"), "token", labels, scene.position)]
    )
