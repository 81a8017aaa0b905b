"""The model menu, with GPT-2's download and the example texts."""

from dataclasses import dataclass

from demo.server.fetching import Fetch
from demo.store import library
from demo.widgets.form import Form
from demo.widgets.tab import Page, Tab, TabState, View, menu_of
from nanogpt.config import GPTConfig
from nanogpt.support.errors import UserError
from nanogpt.views import markup


@dataclass
class PromptState(TabState):
    """A text for the model to read. Only an example gives way to another model's; what is typed stays."""

    text: str | None = None
    example: int = 0

    def text_or(self, examples: list[str]) -> str:
        return examples[self.example % len(examples)] if self.text is None else self.text


class ModelTab[State: TabState](Tab[State]):
    """A tab that works on the chosen model."""

    def build_menu(self, form: Form) -> None:
        form.menu("model", "model", self.choose_model)
        form.button(self.fetch, "model.download", visible=False)
        form.panel("fetching")

    def choose_model(self, page: Page, state: State, value: str) -> None:
        page.choose(model=library.find(page.visitor, value).id)

    def use_example(self, page: Page, state: PromptState, value: int) -> None:
        state.text, state.example = None, value

    def fetch(self, page: Page, state: State) -> None:
        entry, fetches = library.find(page.visitor, page.chosen.model), page.visitor.lab.fetches
        name = str(entry.source)
        if entry.needs_download and not (name in fetches and fetches[name].thread.is_alive()):
            fetches[name] = Fetch(name)

    def render_menu(self, page: Page, chosen: str, more: dict[str, str] | None = None) -> View:
        listed = library.entries(page.visitor)
        offered = {entry.id for entry in listed if entry.ready or entry.id == chosen}
        titles = {key: title for key, title in library.titles(page.visitor, listed).items() if key in offered}
        yield "model", menu_of(page, titles | (more or {}), chosen)

        wanted = [entry for entry in listed if entry.id == chosen and entry.needs_download]
        fetch = page.visitor.lab.fetches.get(str(wanted[0].source)) if wanted else None
        fetching = fetch is not None and fetch.thread.is_alive()
        yield "fetch", {"visible": bool(wanted) and not fetching}
        if fetch and fetching:
            page.again_in = 0.5
            yield "fetching", markup.progress_bar(fetch.done_mb / max(1, fetch.total_mb))
            raise UserError("fetching", done=fetch.done_mb, total=fetch.total_mb)
        if fetch and fetch.error:
            raise fetch.error


def model_notes(page: Page, config: GPTConfig) -> list[str]:
    """What has been taken out of a model, which whoever looks at it has to know."""
    keys = [] if config.causal_mask else ["note.unmasked"]
    if config.without != "nothing":
        keys.append(f"note.without_{config.without}")
    return [page.say(key) for key in keys]
