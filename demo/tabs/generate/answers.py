"""What the Generate tab adds for a model of pairs: whether a question is new, and what it gets wrong."""

from functools import partial

from markupsafe import Markup

from demo.server.loaded import Loaded
from demo.widgets.tab import Page
from nanogpt.analysis.accuracy import FINAL_EXAMPLES, mark
from nanogpt.language_model import LanguageModel
from nanogpt.pairs import ASK, END, pairs_in
from nanogpt.texts.dataset import Dataset
from nanogpt.views import markup
from nanogpt.views.markup import tag

SHOWN = 8
TABS = ("attention", "inside")

Mistake = tuple[str, str, str]  # the question, the model's answer, and the right one


def provenance(page: Page, loaded: Loaded, dataset: Dataset, written: str) -> Markup:
    """A right answer shows understanding only if the question was not trained on."""
    question, _, answer = map(str.strip, written.partition(loaded.lm.info.separator))
    seen, given = loaded.once(("given", question), partial(_given, dataset, question))
    words = [page.say("answers.seen" if seen else "answers.unseen")]
    if given and dataset.info.has_right_answers:
        words.append(page.say("answers.right" if answer == given else "answers.wrong", answer=given))
    return markup.hint(" ".join(words))


def mistakes(loaded: Loaded, dataset: Dataset) -> tuple[list[Mistake], int, int]:
    """A few among the unseen questions, how many there are, and how many questions were asked."""
    return loaded.once("mistakes", partial(_mistakes, loaded.lm, dataset))


def table(page: Page, loaded: Loaded, dataset: Dataset) -> Markup:
    shown, wrong, asked = mistakes(loaded, dataset)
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


def _mistakes(lm: LanguageModel, dataset: Dataset) -> tuple[list[Mistake], int, int]:
    examples, large = dataset.examples(dataset.val), lm.model.config.large
    marks = mark(lm.model, examples, FINAL_EXAMPLES // 20 if large else FINAL_EXAMPLES)
    wrong, shown = sorted(marks.rows[~marks.right].tolist()), []
    for row in wrong[: SHOWN // 2 if large else SHOWN]:
        ((question, right),) = pairs_in(
            lm.tokenizer.decode(examples.tokens[examples.starts[row] : examples.stops[row]])
        )
        shown.append((question, lm.answer(question), right))
    return shown, len(wrong), len(marks.rows)
