"""The cards of the experiments on pairs: questions with the model's answers, or one request to two models."""

from functools import partial

from markupsafe import Markup

from demo.server.loaded import Loaded
from demo.store import library
from demo.store.trials import Trial
from demo.tabs.experiments.writing import card
from demo.widgets.tab import Page, View
from nanogpt.figures.labels import visible
from nanogpt.pairs import ASK, END, Pair
from nanogpt.runs.folder import Run
from nanogpt.runs.measures import Results, longer_sums
from nanogpt.texts.requests import BASES, obeys
from nanogpt.views import markup
from nanogpt.views.markup import tag

LONGEST_REQUEST = 100


def render(page: Page, trial: Trial, results: Results) -> View:
    runs, cards = trial.runs, []
    count = 2 if len(runs) > 2 else 4
    for twin, run in runs.items():
        loaded = page.visitor.lab.models.open(run.model_file)
        score = page.say("experiments.unseen_right", accuracy=results[f"{twin}_right"])
        cards.append(card(page, twin, score, _answers(page, loaded, run.dataset().unseen_pairs[:count])))
    if "longer_right" in results:
        score = page.say("models.accuracy", accuracy=results["longer_right"])
        cards.append(
            card(page, "longer", score, _answers(page, loaded, longer_sums()[:count]), can_keep=False)
        )
    yield "twins", tag("div", "twins", *cards)


def render_chat(page: Page, trial: Trial, results: Results, typed: str | None) -> View:
    visitor, run = page.visitor, trial.runs["tuned"]
    request = _first_request(run) if typed is None else typed[:LONGEST_REQUEST]
    yield "request", {"visible": True, "value": request if typed is None else typed}
    base = library.open_model(visitor, library.find(visitor, f"builtin/{BASES[run.record.text.name]}"))
    cards = []
    for twin, loaded in (("base", base), ("tuned", visitor.lab.models.open(run.model_file))):
        score = page.say("experiments.obeys", share=results[f"{twin}_obeys"])
        cards.append(card(page, twin, score, _reply(page, loaded, request.strip()), can_keep=twin == "tuned"))
    yield "twins", tag("div", "twins", *cards)
    yield (
        "pictures",
        markup.hint(page.say("experiments.template"))
        + tag("p", "sentence", page.say("experiments.assistants")),
    )


def _answers(page: Page, loaded: Loaded, pairs: list[Pair]) -> Markup:
    lines = []
    for question, right in pairs:
        answer = loaded.once(("answer", question), loaded.lm.answer, question)
        should_be = page.say("experiments.should_be", answer=right)
        correction = None if answer == right else tag("small", "", " ", should_be)
        asked = tag("b", "", loaded.lm.read(question).text)
        lines.append(
            tag(
                "div",
                "",
                "✓ " if answer == right else "✗ ",
                asked,
                answer or tag("small", "", page.say("experiments.no_answer")),
                correction,
            )
        )
    return markup.writing(*lines)


def _first_request(run: Run) -> str:
    return run.dataset().unseen_pairs[0][0]


def _reply(page: Page, loaded: Loaded, request: str) -> Markup:
    """All that the model read and wrote, with the marks of the template left in."""
    lm = loaded.lm
    prompt = lm.read(request)
    prompt.require_known()
    if lm.info.separator:
        answer = loaded.once(("answer", request), lm.answer, request)
        writing = markup.writing(tag("b", "", request + visible(ASK)), answer, tag("b", "", visible(END)))
    else:
        length = 70 if request.isascii() else 30
        write = partial(lm.generate, request, max_new_tokens=length, temperature=0.6, seed=0)
        answer = loaded.once(("reply", request), write).removeprefix(prompt.text)
        writing = markup.writing(tag("b", "", request), answer.replace("\n\n", "\n"))
    obeyed = obeys(request, answer)
    verdict = (
        "experiments.unchecked"
        if obeyed is None
        else "experiments.obeyed"
        if obeyed
        else "experiments.ignored"
    )
    unknown = (
        markup.notice(page.say("note.unknown", characters=visible(prompt.unknown)))
        if prompt.unknown
        else None
    )
    return markup.join([writing, markup.hint(page.say(verdict)), unknown])
