"""A tokenizer of either kind, from what was stored of it."""

from typing import Any

from nanogpt.tokenizer import CharTokenizer, Tokenizer


def tokenizer_from_record(record: dict[str, Any]) -> Tokenizer:
    if record["kind"] == "char":
        record["characters"].encode()  # refuses lone surrogates, which no text holds
        return CharTokenizer(record["characters"])
    from nanogpt.texts.subwords import SubwordTokenizer

    return SubwordTokenizer.from_record(record)
