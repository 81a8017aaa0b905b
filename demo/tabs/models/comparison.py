"""Several runs side by side: their curves, their results, a sample each, and the settings that differ."""

from demo.store import library, texts
from demo.store.entries import Entry
from demo.store.examples import examples_for
from demo.widgets.tab import Page, View
from nanogpt.config import RUN_SETTINGS
from nanogpt.figures.labels import visible
from nanogpt.figures.losses import comparison_chart
from nanogpt.runs.events import Finished, History
from nanogpt.runs.folder import differing_settings
from nanogpt.support.errors import UserError
from nanogpt.views import markup

MOST_COMPARED = 6


def suggested(page: Page, runs: list[Entry]) -> list[str]:
    """The user's chosen or latest run, with their others on the same text."""
    own = [entry for entry in runs if entry.own or entry.student]
    pool = own or runs
    first = next((entry for entry in pool if entry.id == page.chosen.model), pool[0])
    return [first.id, *(e.id for e in pool if e is not first and _text_of(e) == _text_of(first))][:3]


def render(page: Page, entries: list[Entry], titles: dict[str, str], prompt: str, by: str) -> View:
    runs = [(titles[entry.id], entry.run.record, entry.run.history()) for entry in entries if entry.run]
    if not runs:
        yield "comparison", markup.hint(page.say("compare.empty"))
        return
    yield "curves", comparison_chart(runs, "seconds" if by == "seconds" else "step", page.visitor.language)

    page.visitor.lab.limits.check("prompt", len(prompt))
    records = [record for _, record, _ in runs]
    rows: list[list[object]] = [
        [page.say("compare.sample"), *(_sample(page, entry, prompt) for entry in entries)],
        [page.say("compare.result"), *(_result(page, history) for _, _, history in runs)],
    ]
    if len({record.text.fingerprint for record in records}) > 1:
        rows.append(
            [page.say("models.text"), *(texts.shown_name(page.visitor, each.text.name) for each in records)]
        )
    if any(record.init_from for record in records):
        rows.append(
            [page.say("train.base"), *(each.init_from or page.say("train.scratch") for each in records)]
        )
    for name, values in differing_settings(records).items():
        if name not in ("steps", "seconds"):  # those are limits; the result says what it took
            title = page.say(f"setting.{name}" if name in RUN_SETTINGS else f"models.{name}")
            rows.append([title, *map(page.shown, values)])
    table = markup.table(["", *(name for name, _, _ in runs)], rows)
    yield "comparison", markup.hint(page.say("compare.how_to_read")) + table


def _text_of(entry: Entry) -> object:
    return entry.run and entry.run.record.text.fingerprint


def _sample(page: Page, entry: Entry, prompt: str) -> object:
    if entry.run and entry.run.record.model_class:  # which the page cannot build, so its last sample is shown
        return markup.join(markup.writing(sample.text) for sample in entry.run.history().samples[-1:])
    try:
        loaded = library.open_model(page.visitor, entry)
    except UserError as error:  # which spoils only its own column
        return markup.notice(page.visitor.explain(error))
    if loaded.lm.info.separator and not prompt.strip():
        prompt = examples_for(page.visitor, entry, "generate")[0]
    unknown = loaded.lm.read(prompt).unknown
    note = markup.notice(page.say("note.unknown", characters=visible(unknown))) if unknown else None
    known = "".join(character for character in prompt if character not in unknown)
    return markup.join([note, markup.writing(loaded.sample_text(known))])


def _result(page: Page, history: History) -> str:
    ending = history.ending
    if not isinstance(ending, Finished):
        return "–"
    return page.say("compare.figures" if ending.accuracy is None else "compare.accuracy", **vars(ending))
