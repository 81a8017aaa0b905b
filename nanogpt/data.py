"""A text prepared for training: token files on disk, and batches drawn from them."""

from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from nanogpt.baselines import baseline_losses
from nanogpt.config import TokenizerConfig
from nanogpt.errors import UserError, explained
from nanogpt.files import new_folder, read_record, require_unused, write_record
from nanogpt.text import CHUNK, Text, chunks, find_text, read_text
from nanogpt.tokenizer import CharTokenizer, Tokenizer, tokenizer_from_record

SHORT_LINE = 20  # characters; a couplet of seven-character verse takes 16
TRAIN_SHARE = 0.9
MIN_CHARACTERS = 100


@dataclass(frozen=True)
class TextInfo:
    name: str
    encoding: str
    fingerprint: str
    characters: int
    vocab_size: int
    train_tokens: int
    val_tokens: int
    tokens_per_character: float  # on the validation split; turns a loss per token into one per character
    start_token: int  # what an empty prompt follows
    short_lines: bool  # verse or a list, where it matters how far along its line a token is
    baselines: dict[str, float]


class Dataset:
    """A folder with train.bin, val.bin, the vocabulary and a description."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / "meta.json").is_file():
            raise UserError("not_prepared", path=str(folder))
        self.info = TextInfo(**read_record(folder / "meta.json")["text"])

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return tokenizer_from_record(read_record(self.folder / "vocab.json"))

    @property
    def train(self) -> np.ndarray:
        return _mapped(self.folder / "train.bin", self.info.vocab_size)

    @property
    def val(self) -> np.ndarray:
        return _mapped(self.folder / "val.bin", self.info.vocab_size)

    def text(self) -> Text:
        parts = [
            b"".join(map(self.tokenizer.piece, split.tolist())).decode()
            if not isinstance(self.tokenizer, CharTokenizer)
            else "".join(self.tokenizer.decode(split[i : i + CHUNK]) for i in range(0, len(split), CHUNK))
            for split in (self.train, self.val)
        ]
        return Text(self.info.name, "".join(parts), self.info.encoding)


TextSource = str | Path | Text | None


def open_text(source: TextSource, encoding: str | None = None) -> Text:
    """The text of a file, a built-in name or a prepared folder."""
    if isinstance(source, Text):
        return source
    path = find_text(source)
    return Dataset(path).text() if path.is_dir() else read_text([path], encoding)


def prepare(
    text: TextSource = None, out: str | Path = "data", encoding: str | None = None, **settings: Any
) -> Dataset:
    """Tokenize a text into the folder `out`. Preparing the same text there again changes nothing."""
    with explained():
        out, opened = Path(out), open_text(text, encoding)
        tokenizer = new_tokenizer(opened, TokenizerConfig(**settings))
        if (out / "vocab.json").is_file():
            there = Dataset(out)
            same_tokens = there.tokenizer.to_record() == tokenizer.to_record()
            if same_tokens and there.info.fingerprint == opened.fingerprint():
                return there
        require_unused(out)
        with new_folder(out) as folder:
            write_dataset(opened, tokenizer, folder)
        return Dataset(out)


def new_tokenizer(text: Text, config: TokenizerConfig) -> Tokenizer:
    if len(text.content) < MIN_CHARACTERS:
        raise UserError("text_too_short", characters=len(text.content), needed=MIN_CHARACTERS)
    if config.tokenizer == "char":
        return CharTokenizer.from_text(text.content)
    from nanogpt.subwords import SubwordTokenizer

    # The merges are learned too, so they must not see the validation split.
    return SubwordTokenizer.from_text(text.content[: split_point(text.content)], config.bpe_size)


def split_point(content: str) -> int:
    return int(len(content) * TRAIN_SHARE)


def write_dataset(text: Text, tokenizer: Tokenizer, folder: Path) -> TextInfo:
    content, vocab_size = text.content, tokenizer.vocab_size
    split = split_point(content)
    folder.mkdir(exist_ok=True)
    for name, start, stop in (("train.bin", 0, split), ("val.bin", split, len(content))):
        with (folder / name).open("wb") as file:
            for chunk in chunks(content, start, stop):
                file.write(tokenizer.encode_array(chunk).astype(_token_type(vocab_size)).tobytes())
    train, val = (_mapped(folder / name, vocab_size) for name in ("train.bin", "val.bin"))
    if min(len(train), len(val)) < 2:
        raise UserError("text_too_short", characters=len(content), needed=10 * len(content))
    info = TextInfo(
        name=text.name,
        encoding=text.encoding,
        fingerprint=text.fingerprint(),
        characters=len(content),
        vocab_size=vocab_size,
        train_tokens=len(train),
        val_tokens=len(val),
        tokens_per_character=len(val) / (len(content) - split),
        # A text starts as a line does. One without lines is read as a loop: its start follows its end.
        start_token=tokenizer.encode("\n" if "\n" in content[:-1] else content[-1])[-1],
        short_lines=max(map(len, content[:10_000].split("\n"))) <= SHORT_LINE,
        baselines=baseline_losses(train, val, vocab_size),
    )
    write_record(folder / "vocab.json", tokenizer.to_record())
    write_record(folder / "meta.json", {"text": asdict(info)})
    return info


def training_batch(tokens: np.ndarray, block_size: int, batch_size: int, step: int, seed: int) -> np.ndarray:
    """Rows of block_size + 1 tokens: inputs are all but the last, targets all but the first.

    Each pass over the text cuts it at a new offset and visits every window once, in a new order.
    A batch depends on the seed and the step alone, so a resumed run sees what an unbroken one would.
    """
    slack = min(block_size, len(tokens) - block_size)
    windows = (len(tokens) - slack) // block_size
    passes, places = np.divmod(np.arange(step * batch_size, (step + 1) * batch_size), windows)
    starts = np.empty(batch_size, dtype=np.int64)
    for number in range(passes[0], passes[-1] + 1):
        order, offset = _shuffled_pass(windows, slack, seed, number)
        starts[passes == number] = order[places[passes == number]] * block_size + offset
    return tokens[starts[:, None] + np.arange(block_size + 1)].astype(np.int64)


@lru_cache(maxsize=1)
def _shuffled_pass(windows: int, slack: int, seed: int, number: int) -> tuple[np.ndarray, int]:
    chance = np.random.default_rng([seed, number])
    return chance.permutation(windows), int(chance.integers(slack))


def _token_type(vocab_size: int) -> str:
    return "<u2" if vocab_size <= 2**16 else "<u4"


def _mapped(path: Path, vocab_size: int) -> np.ndarray:
    return np.asarray(np.memmap(path, dtype=_token_type(vocab_size), mode="r"))
