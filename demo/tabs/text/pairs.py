"""Questions and answers on the Text tab: the offer to read a text as pairs, and a preview of them."""

from markupsafe import Markup

from demo.store import texts
from demo.widgets import markup
from demo.widgets.markup import tag
from demo.widgets.tab import Page
from nanogpt.figures.labels import visible
from nanogpt.pairs import ASK, END
from nanogpt.texts.dataset import Dataset, PairsInfo
from nanogpt.texts.pairing import BOTH

AS_PAIRS = BOTH  # a pick that is no column's name
LONGEST_CELL, LONGEST_PART = 200, 40  # characters in the table, and in the example


def columns_of(page: Page, dataset: Dataset) -> list[str]:
    """The two that were read as pairs, if the files are here to be read again."""
    column = dataset.info.column
    readable = (
        dataset.info.pairs and column.count(BOTH) == 1 and texts.originals(page.visitor, page.chosen.text)
    )
    return column.split(BOTH) if readable else []


def offer(page: Page, dataset: Dataset) -> Markup:
    """The other way to read this text, if there is one."""
    if separator := dataset.info.likely_separator:
        button = tag("button", "link", page.say("pairs.accept"), data_pick=AS_PAIRS)
        return tag("p", "notice", page.say("pairs.offer", separator=visible(separator)), " ", button)
    buttons = [tag("button", "link", column, data_pick=column) for column in columns_of(page, dataset)]
    return (
        tag("p", "hint", page.say("pairs.or_text"), " ", Markup(" · ").join(buttons)) if buttons else Markup()
    )


def tiles(dataset: Dataset, pairs: PairsInfo) -> dict[str, str]:
    return {
        "pairs": f"{pairs.train + pairs.val:,}",
        "vocabulary": f"{dataset.info.vocab_size:,}",
        "split": f"{pairs.train:,} / {pairs.val:,}",
    }


def preview(page: Page, dataset: Dataset) -> Markup:
    rows = [[markup.writing(_cut(cell, LONGEST_CELL)) for cell in pair] for pair in dataset.first_pairs]
    table = markup.table([page.say("pairs.question"), page.say("pairs.answer")], rows)
    return table + markup.hint(page.say("pairs.split"))


def example(page: Page, dataset: Dataset) -> Markup:
    """The first pair as tokens, with those marked that count in the loss."""
    question, answer = min(dataset.first_pairs, key=lambda pair: max(LONGEST_PART, *map(len, pair)))
    chips = []
    for part, style in ((question[-LONGEST_PART:] + ASK, ""), (answer[-LONGEST_PART:] + END, "counted")):
        ids = dataset.tokenizer.encode(part)
        labelled = zip(dataset.tokenizer.labels(ids), ids, strict=True)
        chips += [tag("span", style, visible(label), tag("small", "", number)) for label, number in labelled]
    words = [markup.heading(page.say("pairs.example")), markup.hint(page.say("pairs.counted"))]
    return markup.join([*words, tag("div", "ids", *chips)])


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"
