"""Questions and answers on the Text tab: the offer to read a text as pairs, and a preview of them."""

from markupsafe import Markup

from demo.store import texts
from demo.widgets.tab import Page
from nanogpt.figures.labels import visible
from nanogpt.pairs import ASK, END
from nanogpt.texts.dataset import Dataset, PairsInfo
from nanogpt.texts.pairing import BOTH
from nanogpt.texts.tables import FIRST_TWO
from nanogpt.views import markup
from nanogpt.views.markup import tag

AS_PAIRS = BOTH  # a pick that is no column's name
ASK_AGAIN = BOTH * 2  # nor is this, so reading with it asks which is meant
LONGEST_CELL, LONGEST_PART = 200, 40  # characters in the table, and in the example


def other_columns(page: Page, dataset: Dataset) -> dict[str, str]:
    """The other ways to read a table that is still here: a value of `--column`, and its words."""
    info, files = dataset.info, texts.originals(page.visitor, page.chosen.text)
    if not files or not info.column:
        return {}
    if not info.pairs or info.column.count(BOTH) != 1:
        first_two = {FIRST_TWO: page.say("pairs.first_two")} if info.column in ("1", "2") else {}
        return first_two | {ASK_AGAIN: page.say("pairs.other_field")}
    ways = {column: page.say("pairs.as_text", column=column) for column in info.column.split(BOTH)}
    first_row = BOTH.join(dataset.first_pairs[0])
    if info.column == FIRST_TWO and first_row.count(BOTH) == 1:
        ways[first_row] = page.say("pairs.is_header")
    elif info.column != FIRST_TWO and files[0].suffix.lower() in (".csv", ".tsv"):
        ways[FIRST_TWO] = page.say("pairs.no_header")
    return ways


def offer(page: Page, dataset: Dataset) -> Markup:
    if separator := dataset.info.likely_separator:
        button = tag("button", "link", page.say("pairs.accept"), data_pick=AS_PAIRS)
        line = "".join(dataset.opening(LONGEST_CELL)).strip().partition("\n")[0]
        question, answer = (_cut(part.strip(), LONGEST_PART) for part in line.partition(separator)[::2])
        words = page.say("pairs.offer", separator=visible(separator), question=question, answer=answer)
        return tag("p", "notice", words, " ", button)
    buttons = [
        tag("button", "link", words, data_pick=column)
        for column, words in other_columns(page, dataset).items()
    ]
    return (
        tag("p", "hint", page.say("pairs.otherwise"), " ", Markup(" · ").join(buttons))
        if buttons
        else Markup()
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
