"""Models: everything that has been trained or uploaded, to compare, keep or throw away."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from demo import downloads, library, markup
from demo.charts.losses import comparison_chart
from demo.components import chart, panel
from demo.library import Entry
from demo.markup import tag
from demo.page import Page, label, labelled
from demo.settings_form import shown_value
from demo.visitors import Visitor
from nanogpt.config import RUN_SETTINGS
from nanogpt.runs.events import Finished, History
from nanogpt.runs.folder import differing_settings
from nanogpt.storage.model_file import read_description
from nanogpt.support.errors import UserError

MOST_COMPARED = 6


class ModelsTab:
    def __init__(self, page: Page) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                self.model = gr.Dropdown([], label=label("model"), filterable=False, elem_id="models-model")
                self.name = gr.Textbox(
                    label=label("models.name"),
                    max_lines=1,
                    max_length=library.LONGEST_NAME,
                    elem_id="models-name",
                )
                with gr.Row():
                    self.rename = gr.Button(label("models.rename"), size="md", min_width=70)
                    self.download = gr.Button(label("models.download"), size="md", min_width=70)
                    self.delete = gr.Button(label("models.delete"), size="md", min_width=70)
                self.question = panel("models-question")
                with gr.Row():
                    self.confirm = gr.Button(
                        label("models.confirm"), variant="stop", size="md", visible=False, min_width=70
                    )
                    self.keep = gr.Button(label("models.keep"), size="md", visible=False, min_width=70)
                self.open_run = gr.Button(label("models.open_run"), size="md")
                page.link("generate", loud=True)
                upload = gr.File(
                    label=label("models.upload"), height=100, elem_classes="drop", elem_id="models-upload"
                )
            with gr.Column(elem_classes="results"):
                self.table = panel("models-table")
                with gr.Accordion(label("compare.title"), open=False) as fold:
                    with gr.Row():
                        self.compared = gr.Dropdown(
                            [],
                            multiselect=True,
                            max_choices=MOST_COMPARED,
                            label=label("compare.runs"),
                            scale=3,
                            elem_id="compare-runs",
                        )
                        prompt = gr.Textbox(
                            label=label("generate.prompt"), max_lines=1, elem_id="compare-prompt"
                        )
                        by = gr.Radio(
                            labelled("axis", "step", "seconds"),
                            value="step",
                            label=label("compare.by"),
                            elem_id="compare-by",
                        )
                    comparison = [chart("compare-chart"), panel("compare-table")]

        view = [
            self.model,
            self.name,
            self.rename,
            self.download,
            self.delete,
            self.question,
            self.confirm,
            self.keep,
            self.open_run,
            self.table,
        ]
        changes = [
            page.on([*page.shown("models"), self.keep.click], self.show, [], view, name="show_models"),
            page.on(
                [self.rename.click, self.name.submit],
                self.give_name,
                [self.model, self.name],
                view,
                name="rename_model",
            ),
            page.on(
                self.confirm.click, self.remove, [self.model], view, name="delete_model", trigger_mode="once"
            ),
            page.on(upload.upload, self.upload, [upload], view, name="upload_model", slow=self.table),
        ]
        changes[-1].then(None, None, upload, js="() => null")
        page.on(self.model.input, self.choose, [self.model], view, name="choose_model")
        page.on(
            self.table.pick,
            lambda visitor, event: self.choose(visitor, event.value),
            [],
            view,
            name="pick_model",
        )
        page.on(self.delete.click, self.ask, [self.model], view, name="ask_to_delete")
        page.save_after(
            page.on(
                self.download.click,
                self.save,
                [self.model],
                [page.download],
                name="download_model",
                trigger_mode="once",
            )
        )
        opened = page.on(
            self.open_run.click,
            lambda visitor, model: visitor.remember(run=library.find(visitor, model).id),
            [self.model],
            name="open_run",
        )
        page.go_after(opened.success, "train")

        is_open = gr.Checkbox(False, visible=False)  # sampling from each run is not worth doing unseen
        unfolded = fold.expand(None, None, is_open, js="() => true")
        listed = page.on(
            [change.success for change in changes],
            self.list_runs,
            [self.compared],
            [self.compared],
            name="list_runs",
        )
        page.on(
            [unfolded.then, listed.success, self.compared.input, prompt.change, by.input],
            self.compare,
            [is_open, self.compared, prompt, by],
            comparison,
            name="compare",
        )

    def show(self, visitor: Visitor) -> dict[Any, Any]:
        entries = [entry for entry in library.entries(visitor) if not entry.needs_download]
        wanted = visitor.recall("model")
        chosen = next((entry for entry in entries if entry.id == wanted), None) or library.find(
            visitor, library.DEFAULT
        )
        header = [
            visitor.say(f"models.{column}")
            for column in ("name", "loss", "text", "parameters", "steps", "made")
        ]
        nothing_yet = None if entries[0].own else markup.hint(visitor.say("models.empty"))
        return {
            self.model: gr.update(
                choices=[(library.title(visitor, e), e.id) for e in entries], value=chosen.id
            ),
            self.name: gr.update(value=chosen.name, interactive=chosen.own),
            self.rename: gr.update(interactive=chosen.own),
            self.delete: gr.update(interactive=chosen.own),
            self.download: gr.update(interactive=chosen.file is not None),
            self.open_run: gr.update(visible=chosen.own and chosen.run is not None),
            self.table: markup.join(
                [markup.table(header, [_row(visitor, e, e.id == chosen.id) for e in entries]), nothing_yet]
            ),
        } | self.asking("")

    def asking(self, question: str) -> dict[Any, Any]:
        buttons = {button: gr.update(visible=bool(question)) for button in (self.confirm, self.keep)}
        return {self.question: markup.notice(question) if question else "", **buttons}

    def choose(self, visitor: Visitor, model_id: str) -> dict[Any, Any]:
        visitor.remember(model=library.find(visitor, model_id).id)
        return self.show(visitor)

    def give_name(self, visitor: Visitor, model_id: str, name: str) -> dict[Any, Any]:
        library.rename(library.find(visitor, model_id), name or "")
        return self.choose(visitor, model_id)

    def ask(self, visitor: Visitor, model_id: str) -> dict[Any, Any]:
        return self.asking(visitor.say("models.question", name=library.find(visitor, model_id).name))

    def remove(self, visitor: Visitor, model_id: str) -> dict[Any, Any]:
        library.delete(visitor, library.find(visitor, model_id))
        return self.show(visitor)

    def upload(self, visitor: Visitor, path: str | None) -> dict[Any, Any]:
        if not path:
            raise UserError("no_file")
        return self.choose(visitor, library.add_upload(visitor, Path(path)).id)

    def save(self, visitor: Visitor, model_id: str) -> str:
        entry = library.find(visitor, model_id)
        if entry.file is None:
            raise UserError("no_model_yet", name=entry.name)
        return downloads.offer(
            visitor, library.title(visitor, entry), ".safetensors", entry.file.read_bytes()
        )

    def list_runs(self, visitor: Visitor, compared: list[str] | None) -> Any:
        runs = {e.id: library.title(visitor, e) for e in library.entries(visitor) if e.run and e.ready}
        kept = [run_id for run_id in compared or [] if run_id in runs]
        twins = visitor.recall("masked"), visitor.recall("unmasked")  # they have a comparison of their own
        latest = [run_id for run_id in runs if run_id not in twins][:2]
        return gr.update(choices=[(name, run_id) for run_id, name in runs.items()], value=kept or latest)

    def compare(
        self, visitor: Visitor, is_open: bool, compared: list[str] | None, prompt: str, by: str
    ) -> tuple[str, str]:
        entries = [library.find(visitor, run_id) for run_id in (compared or [])[:MOST_COMPARED] if is_open]
        runs = [(library.title(visitor, e), e.run.record, e.run.history()) for e in entries if e.run]
        if not runs:
            return "", markup.hint(visitor.say("compare.empty"))
        visitor.lab.limits.check("prompt", len(prompt or ""))
        samples = [library.open_model(visitor, entry).lm.sample_text(prompt or "") for entry in entries]
        rows = [
            [visitor.say("compare.sample"), *map(markup.writing, samples)],
            [visitor.say("compare.result"), *(_result(visitor, history) for _, _, history in runs)],
        ]
        for name, values in differing_settings([record for _, record, _ in runs]).items():
            if name not in ("steps", "seconds"):  # those are limits; the result says what it took
                title = visitor.say(f"setting.{name}" if name in RUN_SETTINGS else f"models.{name}")
                rows.append([title, *(shown_value(visitor, value) for value in values)])
        table = markup.table(["", *(name for name, _, _ in runs)], rows)
        figure = comparison_chart(visitor, runs, "seconds" if by == "seconds" else "step")
        return figure, markup.join([markup.hint(visitor.say("compare.how_to_read")), table])


def _result(visitor: Visitor, history: History) -> str:
    ending = history.ending
    return visitor.say("compare.figures", **vars(ending)) if isinstance(ending, Finished) else "–"


def _row(visitor: Visitor, entry: Entry, chosen: bool) -> list[object]:
    name = tag(
        "button", "", library.title(visitor, entry), data_pick=entry.id, aria_pressed=str(chosen).lower()
    )
    record, facts = entry.run.record if entry.run else None, ["–"] * 4
    if record:
        facts[1:3] = record.text.name, f"{record.model.parameters:,}"
    with suppress(UserError, OSError):  # opening a damaged model says why; the list must still show
        if entry.file:
            config, info = read_description(entry.file)
            loss = "–" if info.val_loss is None else f"{info.val_loss * info.tokens_per_character:.3f}"
            facts = [loss, info.text, f"{config.parameters:,}", f"{info.step:,}"]
    if not entry.own:
        return [name, *facts, visitor.say("models.read_only")]
    return [
        name,
        *facts,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(record.created))
        if record
        else visitor.say("models.uploaded"),
    ]
