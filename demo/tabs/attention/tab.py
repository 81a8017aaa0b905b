"""The Attention tab's actions and render."""

import gradio as gr

from demo.server.lab import Lab
from demo.store import downloads
from demo.tabs.attention import panels
from demo.tabs.attention.scene import UNTRAINED, State, examples, model_id, scene_of
from demo.widgets.form import Form
from demo.widgets.model_menu import ModelTab
from demo.widgets.moments import MOMENTS
from demo.widgets.picks import Pick, stamped
from demo.widgets.tab import Page, View
from nanogpt.figures.heatmaps import heatmap, three_steps
from nanogpt.views import markup
from nanogpt.views.explorer import explorer_html
from nanogpt.views.heads import head_grid, head_name


class AttentionTab(ModelTab[State]):
    """A grid of all heads, one of them large, and what one token makes of it."""

    name = "attention"
    state_type = State
    settable = ("view", "moment", "untrained_over", "focus", "query")
    linked = "text"

    def build(self, form: Form, lab: Lab) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                self.build_menu(form)
                form.textbox("text", "attention.text", lines=2, max_lines=4)
                form.panel("examples", self.use_example)
                form.panel("grid", self.pick_head)
            with gr.Column(elem_classes="results"):
                form.panel("refusal")
                with gr.Row(elem_classes="toolbar"):
                    form.panel("title")
                    form.segments("view", "attention.view", "view", ("heatmap", "steps", "time"))
                with gr.Row(elem_id="attention-stage"):
                    with gr.Column(elem_id="attention-picture", min_width=300):
                        form.chart("chart", self.pick_row)
                        form.panel("caption")
                    with gr.Column(elem_id="attention-side", min_width=260):
                        form.slider("moment", "attention.moment", 0, MOMENTS, 1)
                        form.checkbox("off", "attention.switch_off", self.switch_head)
                        form.panel("reading", self.pick_token)
                        form.button(self.save, "attention.save", size="sm", elem_classes="quiet")
                form.theory()
                form.button(self.go_on, "next.inside", elem_classes="onward")

    def choose_model(self, page: Page, state: State, value: str) -> None:
        state.untrained_over = page.chosen.model if value == UNTRAINED else None
        if value != UNTRAINED:
            super().choose_model(page, state, value)

    def pick_head(self, page: Page, state: State, value: str) -> None:
        scene = scene_of(page, state)
        layer, head = map(int, value.split("."))
        if layer < scene.loaded.config.n_layer and head < scene.loaded.config.n_head:  # not another model's
            state.focus = scene.focus
            state.focus.head = layer, head
            page.reveal = "grid"  # on a phone, the heatmap is under it

    def pick_token(self, page: Page, state: State, value: int) -> None:
        state.query = scene_of(page, state).stamp, value

    def pick_row(self, page: Page, state: State, value: Pick) -> None:
        state.query = value.stamp, value.value

    def switch_head(self, page: Page, state: State, value: bool) -> None:
        focus = state.focus = scene_of(page, state).focus
        focus.silenced = [head for head in focus.silenced if head != focus.head]
        if value:
            focus.silenced.append(focus.head)

    def save(self, page: Page, state: State) -> None:
        scene = scene_of(page, state)
        title = panels.full_name(page, scene)
        view, caption = panels.view_of(page, scene), panels.caption(page, scene, "heatmap")
        document = page.visitor.chore(explorer_html, view, title, scene.focus.head, caption)
        page.download = downloads.offer(page.visitor, title, ".html", document.encode())

    def go_on(self, page: Page, state: State) -> None:
        page.go("inside", **({"text": state.text} if state.text else {}))

    def render(self, page: Page, state: State) -> View:
        yield "moment", {"visible": state.view == "time"}
        yield from self.render_menu(page, model_id(page, state), {UNTRAINED: page.say("model.untrained")})
        offered = examples(page, state)
        yield "text", {"value": state.text_or(offered)}
        yield "examples", markup.example_buttons(page.say("examples"), offered)

        scene, language = scene_of(page, state), page.visitor.language
        head, view = scene.focus.head, panels.view_of(page, scene)
        if state.view == "steps":
            figure = three_steps(scene.seen, head, language)
        else:
            figure = heatmap(scene.seen, head, scene.query, language)
        yield "chart", stamped(figure, scene.stamp)
        yield "grid", head_grid(view)
        yield "title", markup.heading(head_name(view, head)) + panels.chosen_mark(head)
        yield "caption", panels.caption(page, scene, state.view)
        yield "reading", panels.side(page, scene)
        yield "off", {"value": head in scene.focus.silenced}
