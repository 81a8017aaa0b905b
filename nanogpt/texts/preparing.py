"""Turning a text into a folder of tokens."""

import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from nanogpt.config import DATA_SETTINGS, SplitConfig, TokenizerConfig, chosen_settings, part_for
from nanogpt.pairs import ARROW, ASK, END, Examples, pairs_in
from nanogpt.support.errors import UserError, explained
from nanogpt.support.files import link_or_copy, new_folder, require_unused, write_record
from nanogpt.texts.baselines import baseline_losses
from nanogpt.texts.dataset import Dataset, PairsInfo, TextInfo, read_tokens, token_type
from nanogpt.texts.pairing import is_free_text, likely_separator
from nanogpt.texts.reading import TextSource, open_text, prepared_text
from nanogpt.texts.splits import Split, repeated_share, split_pairs, split_text
from nanogpt.texts.text import MIN_CHARACTERS, Text
from nanogpt.tokenizer import CharTokenizer, Tokenizer, chunks

SHORT_LINE = 20  # characters; a couplet of seven-character verse takes 16
MIN_QUESTIONS = 5
FIRST_PAIRS = 5  # kept for a preview
JUDGED_CHARACTERS = 2_000_000
# Under either of these, no model gets far below what counting characters gives.
TINY_CHARACTERS, TINY_USES = 3000, 7  # in all, and of each different character on average


def prepare(
    text: TextSource = None,
    out: str | Path = "data",
    encoding: str | None = None,
    column: str | None = None,
    separator: str | None = None,
    **settings: Any,
) -> Dataset:
    """Tokenize a text into the folder `out`. Preparing the same text there again changes nothing."""
    with explained():
        settings = chosen_settings(settings, DATA_SETTINGS)
        out, opened = Path(out), open_text(text, encoding, column, separator)
        if (out / "vocab.json").is_file():
            there = Dataset(out)
            same_text = there.info.fingerprint == opened.fingerprint()
            if same_text and there.agrees_with({"tokenizer": "char"} | settings):
                return there
        require_unused(out)
        with new_folder(out) as folder:
            write_dataset(opened, settings, folder)
        return Dataset(out)


def write_run_data(
    source: TextSource, settings: dict[str, Any], base: Tokenizer | None, folder: Path, **reading: str | None
) -> TextInfo:
    """A prepared text is used as it is, unless the run asks for other tokens or another split."""
    settings = {name: value for name, value in settings.items() if name in DATA_SETTINGS}
    prepared = prepared_text(source)
    recut = prepared and reading.get("separator") and not prepared.info.pairs
    if prepared and not base and not recut and prepared.agrees_with(settings):
        shutil.copytree(prepared.folder, folder, copy_function=link_or_copy)
        return prepared.info
    inherited = prepared.settings if prepared else {}
    return write_dataset(open_text(source, **reading), inherited | settings, folder, base)


def try_run_data(source: TextSource, settings: dict[str, Any], base: Tokenizer | None) -> TextInfo:
    """The text as a run would have it. Nothing is kept."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        return write_run_data(source, settings, base, Path(scratch, "data"))


def write_dataset(
    text: Text, settings: dict[str, Any], folder: Path, base: Tokenizer | None = None
) -> TextInfo:
    """`base` is the tokenizer of a model that is to be fine-tuned on the text."""
    content = text.content
    splitting = SplitConfig(**part_for(SplitConfig, settings))
    tokenizing = TokenizerConfig(**part_for(TokenizerConfig, settings))
    pairs = pairs_in(content) if text.pairs else []
    if text.pairs and (questions := len(dict(pairs))) < MIN_QUESTIONS:
        raise UserError("too_few_pairs", questions=questions, needed=MIN_QUESTIONS)
    if not text.pairs and len(content) < MIN_CHARACTERS:
        raise UserError("text_too_short", characters=len(content), needed=MIN_CHARACTERS)
    split = split_pairs(pairs) if text.pairs else split_text(content, splitting)
    tokenizer = _tokenizer_for(content, split, tokenizing, base)
    vocab_size = tokenizer.vocab_size

    folder.mkdir(exist_ok=True)
    for name, part in (("train.bin", split.train), ("val.bin", split.val)):
        with (folder / name).open("wb") as file:
            for chunk in chunks(part):
                file.write(tokenizer.encode_array(chunk).astype(token_type(vocab_size)).tobytes())
    train, val = (read_tokens(folder / name, vocab_size) for name in ("train.bin", "val.bin"))
    if min(len(train), len(val)) < 2:
        raise UserError("text_too_short", characters=len(content), needed=10 * len(content))

    described = _as_pairs if text.pairs else _as_running_text
    info = TextInfo(
        name=text.name,
        encoding=text.encoding,
        fingerprint=text.fingerprint(),
        characters=len(content),
        vocab_size=vocab_size,
        train_tokens=len(train),
        val_tokens=len(val),
        split=splitting.split,
        shuffled=split.shuffled,
        damaged=text.damaged,
        column=text.column,
        **described(text, split, tokenizer, train, val),
    )
    vocabulary = tokenizer.to_record()
    made_with = asdict(splitting) | asdict(tokenizing) | {"tokenizer": vocabulary["kind"]}
    write_record(folder / "vocab.json", vocabulary)
    meta = {
        "text": asdict(info),
        "settings": made_with,
        "blocks": split.blocks,
        "first_pairs": pairs[:FIRST_PAIRS],
    }
    write_record(folder / "meta.json", meta)
    return info


def _as_running_text(
    text: Text, split: Split, tokenizer: Tokenizer, train: np.ndarray, val: np.ndarray
) -> dict[str, Any]:
    content = text.content
    return {
        "tokens_per_character": len(val) / len(split.val),
        # A text starts as a line does. One without lines is read as a loop: its start follows its end.
        "start_token": tokenizer.encode("\n" if "\n" in content[:-1] else content[-1])[-1],
        "short_lines": max(map(len, content[:10_000].split("\n"))) <= SHORT_LINE,
        "baselines": baseline_losses(train, val, tokenizer.vocab_size),
        "repeated": repeated_share(split),
        "tiny": _is_tiny(content),
        "likely_separator": likely_separator(content),
    }


def _as_pairs(
    text: Text, split: Split, tokenizer: Tokenizer, train: np.ndarray, val: np.ndarray
) -> dict[str, Any]:
    """Losses are on the answers alone, and so are the baselines."""
    ask, end = tokenizer.encode(ASK + END)
    seen, unseen = Examples.marked(train, ask, end), Examples.marked(val, ask, end)
    longest = max(int((each.stops - each.starts).max()) for each in (seen, unseen))
    free_text = is_free_text(pairs_in(split.train[:JUDGED_CHARACTERS]) or pairs_in(split.train))
    separator = next(
        each for each in (text.separator, ARROW, ASK) if each and (each == ASK or not _asks(text, each))
    )
    answers = unseen.answer_tokens()
    return {
        "tokens_per_character": len(answers) / sum(len(answer) + 1 for _, answer in pairs_in(split.val)),
        "start_token": end,
        "short_lines": False,
        "baselines": baseline_losses(seen.answer_tokens(), answers, tokenizer.vocab_size),
        "tiny": free_text and _is_tiny(text.content),
        "pairs": PairsInfo(len(seen), len(unseen), longest, free_text, separator),
    }


def _asks(text: Text, part: str) -> bool:
    """Whether a question holds this, so that it cannot mark where a typed one ends."""
    return part in text.content and any(part in question for question, _ in pairs_in(text.content))


def _is_tiny(content: str) -> bool:
    return len(content) < max(TINY_CHARACTERS, TINY_USES * len(set(content[:100_000])))


def _tokenizer_for(content: str, split: Split, config: TokenizerConfig, base: Tokenizer | None) -> Tokenizer:
    if isinstance(base, CharTokenizer):
        return base.extended(CharTokenizer.from_text(content).characters)
    if base:
        return base
    if config.tokenizer == "char":
        return CharTokenizer.from_text(content)
    from nanogpt.texts.subwords import SubwordTokenizer

    # The merges are learned too, so they must not see the validation split.
    return SubwordTokenizer.from_text(split.train, config.bpe_size)
