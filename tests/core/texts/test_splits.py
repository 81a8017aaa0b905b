import pytest
from hypothesis import given
from hypothesis import strategies as st

import nanogpt
from nanogpt.config import SplitConfig
from nanogpt.runs.folder import Run
from nanogpt.texts.reading import open_text
from nanogpt.texts.splits import is_sorted_list, repeated_share, split_text
from nanogpt.texts.text import Text
from tests.helpers import CHINESE, PROSE, SMALL, finish

NAMES = sorted(open_text("names").content.split())
PLAYS = open_text("shakespeare").content


def lines(items):
    return "\n".join(items) + "\n"


@given(
    st.lists(st.text("ab\n ", max_size=400), max_size=60), st.sampled_from(["spread", "last"]), st.booleans()
)
def test_a_split_is_about_a_tenth_and_can_be_undone(parts, kind, in_order):
    content = "x" * 100 + "\n".join(sorted(parts) if in_order else parts)
    split = split_text(content, SplitConfig(kind))
    assert split.content() == content
    assert 0.06 <= len(split.val) / len(content) <= 0.14


def test_validation_is_whole_lines_from_all_over():
    licence = "THIS LICENCE SAYS WHAT MAY BE DONE WITH THE FILE.\n" * 200
    content = PLAYS[: PLAYS.index("\n", 190_000) + 1] + licence
    split = split_text(content, SplitConfig())
    assert all(content[edge - 1] == "\n" for block in split.blocks for edge in block)
    assert split.val.count("THIS LICENCE") == pytest.approx(20, abs=5)  # with `last`, all 200
    assert split == split_text(content, SplitConfig())


@pytest.mark.parametrize(
    "items",
    [
        NAMES,
        NAMES[::-1],
        NAMES[::2] + NAMES[1::2],
        [name.title() if len(name) % 2 else name for name in NAMES],
        [family + given for family in "白陈邓范高何黄李" for given in "伟芳娜敏静丽强磊"],  # by pinyin
    ],
    ids=["rising", "falling", "two parts", "mixed case", "pinyin"],
)
def test_a_sorted_list_is_shuffled_unless_that_is_switched_off(tmp_path, items):
    text = Text("list", lines(items))
    shuffled, kept = (nanogpt.prepare(text, tmp_path / str(on), shuffle=on) for on in (True, False))
    assert (shuffled.info.shuffled, kept.info.shuffled) == (True, False)
    assert not is_sorted_list(shuffled.tokenizer.decode(shuffled.train))
    assert shuffled.text().content == kept.text().content == text.content


@pytest.mark.parametrize("name", ["shakespeare", "tang", "names", "copy"])
def test_other_texts_keep_their_order_and_do_not_repeat(name):
    split = split_text(open_text(name).content, SplitConfig())
    assert not split.shuffled
    assert repeated_share(split) < 0.05


def test_numbered_prose_keeps_its_order():
    assert not is_sorted_list(
        lines(f"{number:04} {line * 2}" for number, line in enumerate(PROSE.split("\n")))
    )


def test_a_model_of_a_sorted_list_writes_every_initial(tmp_path):
    ending = finish(Text("list", lines(NAMES)), tmp_path / "run", steps=200, **SMALL)
    lm = nanogpt.load(tmp_path / "run")
    initials = {name[0] for name in lm.generate(max_new_tokens=600, temperature=1, seed=0).split()}
    assert len(initials) > 15
    assert lm.evaluate(Text("", lines(NAMES))).val_loss == pytest.approx(ending.val_loss, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "split"),
    [
        ({}, "spread"),
        ({"split": "last"}, "last"),
        ({"preset": "reference"}, "last"),
        ({"preset": "tutorial"}, "last"),
        ({"preset": "toy", "split": "spread"}, "spread"),
    ],
    ids=str,
)
@pytest.mark.parametrize("prepared", [False, True])
def test_a_run_takes_its_split_and_evaluate_follows_it(tmp_path, options, split, prepared):
    text = Text("mixed", PROSE + CHINESE)
    source = nanogpt.prepare(text, tmp_path / "data").folder if prepared else text
    ending = finish(source, tmp_path / "run", steps=3, **SMALL | options)
    dataset = Run(tmp_path / "run").dataset()
    assert dataset.tokenizer.decode(dataset.val) == split_text(text.content, SplitConfig(split)).val
    assert nanogpt.load(tmp_path / "run").evaluate(text).val_loss == pytest.approx(ending.val_loss, abs=1e-4)


def test_splitting_a_prepared_text_again_keeps_its_kind_of_tokens(tmp_path, prose):
    nanogpt.prepare(prose, tmp_path / "data", tokenizer="bpe", bpe_size=270)
    finish(tmp_path / "data", tmp_path / "run", preset="toy", steps=1)
    text = Run(tmp_path / "run").record.text
    assert (text.split, text.vocab_size) == ("last", 270)
