"""The Models tab's state, actions and render."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

import gradio as gr

from demo.server.lab import Lab
from demo.server.uploads import Upload
from demo.store import library, texts, transfers
from demo.store.entries import Entry
from demo.tabs.models import comparison
from demo.widgets.form import Form
from demo.widgets.model_menu import ModelTab
from demo.widgets.numbers import read_number
from demo.widgets.tab import Page, TabState, View, choices_of
from nanogpt.config import chosen_settings
from nanogpt.storage.model_file import read_description
from nanogpt.support.errors import UserError
from nanogpt.views import markup
from nanogpt.views.markup import tag

COLUMNS = ("name", "loss", "text", "parameters", "steps", "made")


@dataclass
class State(TabState):
    """What is typed and opened on the Models tab."""

    names: dict[str, str] = field(default_factory=dict)  # by model: typed, but not yet given
    deleting: str | None = None  # the model that the user is being asked about
    comparing: bool = False
    compared: list[str] | None = None  # until the user chooses, a suggestion
    prompt: str = ""
    by: str = "step"
    heads: str = ""  # of a state dict that is about to be uploaded


class ModelsTab(ModelTab[State]):
    """The models themselves are in demo.store.library."""

    name = "models"
    state_type = State
    settable = ("comparing", "compared", "by")

    def build(self, form: Form, lab: Lab) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                self.build_menu(form)
                form.textbox(
                    "name",
                    "models.name",
                    action=self.type_name,
                    max_lines=1,
                    max_length=library.LONGEST_NAME,
                    elem_classes="submits",
                )
                with gr.Row():
                    form.button(self.rename, "models.rename", min_width=70, elem_classes="submit")
                    form.button(self.download, "models.download", min_width=70)
                    form.button(self.ask_to_delete, "models.delete", min_width=70)
                form.panel("question", self.delete)
                form.button(self.open_run, "models.open_run")
                form.button(self.go_on, "next.generate", variant="primary")
                form.panel("upload", self.upload)
                form.textbox(
                    "heads", "models.heads", hint="models.heads_hint", max_lines=1, visible=not lab.shared
                )
            with gr.Column(elem_classes="results"):
                form.panel("refusal")
                form.panel("table", self.choose_model)
                with form.fold("comparing", "compare.title"):
                    with gr.Row():
                        form.menu(
                            "compared",
                            "compare.runs",
                            multiselect=True,
                            filterable=True,
                            max_choices=comparison.MOST_COMPARED,
                            scale=3,
                        )
                        form.textbox("prompt", "generate.prompt", max_lines=1)
                        form.radio("by", "compare.by", "axis", ("step", "seconds"))
                    form.chart("curves")
                    form.panel("comparison")

    def type_name(self, page: Page, state: State, value: str) -> None:
        state.names[page.chosen.model] = value

    def rename(self, page: Page, state: State) -> None:
        entry = _chosen(page)
        library.rename(page.visitor, entry, state.names.get(entry.id, entry.name))
        state.names.pop(entry.id, None)

    def download(self, page: Page, state: State) -> None:
        page.download = transfers.download(page.visitor, _chosen(page))

    def ask_to_delete(self, page: Page, state: State) -> None:
        state.deleting = page.chosen.model

    def delete(self, page: Page, state: State, value: bool) -> None:
        confirmed, state.deleting = value and state.deleting == page.chosen.model, None
        if confirmed:
            library.delete(page.visitor, _chosen(page))
            page.choose(model=library.entries(page.visitor)[0].id)

    def upload(self, page: Page, state: State, value: Upload) -> None:
        """Of several, such as a class's homework, a bad one does not keep out the others."""
        heads = chosen_settings({"n_head": read_number("n_head", state.heads)}).get("n_head")
        errors = []
        for path in value.files(page.visitor.lab.limits, "model_mb", "models_mb"):
            try:
                page.choose(model=transfers.add_upload(page.visitor, path, page.chosen.text, heads).id)
            except UserError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def open_run(self, page: Page, state: State) -> None:
        page.choose(run=page.chosen.model)
        page.go("train")

    def go_on(self, page: Page, state: State) -> None:
        page.go("generate")

    def render(self, page: Page, state: State) -> View:
        visitor = page.visitor
        listed = [entry for entry in library.entries(visitor) if not entry.needs_download]
        titles = library.titles(visitor, listed)
        limits, words = visitor.lab.limits, "models.upload" if visitor.lab.shared else "models.upload_own"
        yield (
            "upload",
            markup.drop_zone(page.say(words), limits.model_mb, limits.models_mb),
        )
        rows = [_row(page, entry, titles[entry.id]) for entry in listed]
        nothing_yet = None if listed[0].own else markup.hint(page.say("models.empty"))
        yield (
            "table",
            markup.join([markup.table([page.say(f"models.{name}") for name in COLUMNS], rows), nothing_yet]),
        )

        if state.comparing:
            runs = {entry.id: entry for entry in listed if entry.run and entry.ready}
            wanted = (
                comparison.suggested(page, list(runs.values())) if state.compared is None else state.compared
            )
            compared = [run_id for run_id in wanted if run_id in runs][: comparison.MOST_COMPARED]
            yield (
                "compared",
                {"choices": choices_of({run_id: titles[run_id] for run_id in runs}), "value": compared},
            )
            yield from comparison.render(
                page, [runs[run_id] for run_id in compared], titles, state.prompt, state.by
            )

        yield from self.render_menu(page, page.chosen.model)
        entry = _chosen(page)
        renameable = entry.own and not entry.damage
        yield "name", {"value": state.names.get(entry.id, entry.name), "interactive": renameable}
        yield "rename", {"interactive": renameable}
        yield "download", {"interactive": entry.file is not None}
        yield "ask_to_delete", {"interactive": entry.own}
        yield "open_run", {"visible": entry.run is not None}
        if state.deleting == entry.id:
            question = page.say("models.question", name=entry.name)
            yield "question", markup.yes_or_no(question, page.say("models.confirm"), page.say("models.keep"))
        if entry.damage:
            raise entry.damage


def _chosen(page: Page) -> Entry:
    return library.find(page.visitor, page.chosen.model)


def _row(page: Page, entry: Entry, title: str) -> list[object]:
    record = entry.run.record if entry.run else None
    name = tag(
        "button", "", title, data_pick=entry.id, aria_pressed=str(entry.id == page.chosen.model).lower()
    )
    if record and record.init_from:
        name += tag("small", "", page.say("status.tuned", base=record.init_from))
    loss = text = parameters = step = "–"
    if record:
        text, parameters = record.text.name, f"{record.model.parameters:,}"
    with suppress(UserError, OSError):  # opening a damaged model says why; the list must still show
        if entry.file:
            config, info = read_description(entry.file)
            text, parameters, step = info.text, f"{config.parameters:,}", f"{info.step:,}"
            if info.val_loss is not None:
                loss = f"{info.val_loss * info.tokens_per_character:.3f}"
            if info.accuracy is not None:
                loss += " · " + page.say("experiments.unseen_right", accuracy=info.accuracy)
    return [name, loss, texts.shown_name(page.visitor, text), parameters, step, _made(page, entry)]


def _made(page: Page, entry: Entry) -> str:
    if not (entry.own or entry.student):
        return page.say("models.read_only")
    if entry.uploaded:
        return page.say("models.uploaded")
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.run.record.created)) if entry.run else "–"
