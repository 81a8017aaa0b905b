"""What the Generate tab adds for a model of pairs: whether a question is new, and what it gets wrong."""

from markupsafe import Markup

from demo.server.loaded import Loaded
from demo.widgets.tab import Page
from nanogpt.pairs import ASK, END
from nanogpt.runs.judging import Mistake, wrong_answers
from nanogpt.texts.dataset import Dataset
from nanogpt.views import markup
from nanogpt.views.markup import tag

TABS = ("attention", "inside")


def provenance(page: Page, loaded: Loaded, dataset: Dataset, written: str) -> Markup:
    """A right answer shows understanding only if the question was not trained on."""
    question, _, answer = map(str.strip, written.partition(loaded.lm.info.separator))
    seen, given = loaded.once(("given", question), _given, dataset, question)
    words = [page.say("answers.seen" if seen else "answers.unseen")]
    if given and dataset.info.has_right_answers:
        words.append(page.say("answers.right" if answer == given else "answers.wrong", answer=given))
    return markup.hint(" ".join(words))


def mistakes(page: Page, loaded: Loaded, dataset: Dataset) -> tuple[list[Mistake], int, int]:
    return loaded.once("mistakes", page.visitor.chore, wrong_answers, loaded.lm, dataset)


def table(page: Page, loaded: Loaded, dataset: Dataset) -> Markup:
    shown, wrong, asked = mistakes(page, loaded, dataset)
    if not wrong:
        return markup.heading(page.say("answers.none_wrong", asked=asked))
    rows = []
    for place, mistake in enumerate(shown):
        links = [tag("button", "", page.say(f"tab.{tab}"), data_pick=f"{tab}:{place}") for tab in TABS]
        rows.append([*mistake, Markup(" · ").join(links)])
    header = [page.say(key) for key in ("pairs.question", "answers.its", "answers.given", "answers.look")]
    return markup.heading(page.say("answers.some_wrong", wrong=wrong, asked=asked)) + markup.table(
        header, rows
    )


def _given(dataset: Dataset, question: str) -> tuple[bool, str | None]:
    """Whether the question is in the training split, and its answer if either split has one."""
    for seen, tokens in ((True, dataset.train), (False, dataset.val)):
        _, found, rest = (END + dataset.tokenizer.decode(tokens)).partition(END + question + ASK)
        if found:
            return seen, rest[: rest.index(END)]
    return False, None
