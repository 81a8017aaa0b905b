"""Finding a GPT-2's files: in a folder, in the Hugging Face cache, or on the Hub."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nanogpt.support import builtin
from nanogpt.support.errors import UserError

Files = dict[str, Path]  # by name


def looks_like_name(name: str) -> bool:
    """A mistyped path must not become a request, so the name has to mention GPT-2."""
    shaped = re.fullmatch(r"(\w[\w.-]*/)?[\w.-]*gpt-?2[\w.-]*", name, re.IGNORECASE | re.ASCII)
    local = "/" in name and Path(name).parent.is_dir()
    return name in builtin.GPT2_MODELS or bool(shaped and not local and not name.endswith(".safetensors"))


def files_of(source: str) -> Files:
    if not Path(source).is_dir():
        return download(source)
    return _gather(source, lambda file: Path(source, file) if Path(source, file).is_file() else None)


def is_downloaded(name: str) -> bool:
    return _cached(name) is not None


def download(name: str, progress: Any = None) -> Files:
    """The model's files, fetched only if they are not in the Hub's cache. `progress` is a tqdm class."""
    return _cached(name) or _fetched(name, lambda fetch: _gather(name, fetch), progress)


def gpt2_vocabulary() -> Files:
    """From any GPT-2 that is here, or else fetched without the weights."""
    from huggingface_hub import try_to_load_from_cache

    for name in builtin.GPT2_MODELS:
        if isinstance(path := try_to_load_from_cache(name, "tokenizer.json"), str):
            return {"tokenizer.json": Path(path)}
    return _fetched(builtin.GPT2_MODELS[-1], lambda fetch: {"tokenizer.json": fetch("tokenizer.json")})


def _fetched(name: str, gather: Callable[[Any], Files], progress: Any = None) -> Files:
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    def fetch(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file, tqdm_class=progress))
        except errors.RemoteEntryNotFoundError:
            return None

    failure = "offline"
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"))  # offline, this fails where a download waits
        failure = "download_cut"
        return gather(fetch)
    except errors.HfHubHTTPError as error:
        raise UserError("not_on_hub", name=name, status=error.response.status_code) from error
    except UserError:
        raise
    except Exception as error:  # each HTTP library, proxy and mirror fails in its own way
        if isinstance(error, OSError) and error.errno:
            raise
        raise UserError(failure, name=name) from error


def _cached(name: str) -> Files | None:
    from huggingface_hub import try_to_load_from_cache

    def look(file: str) -> Path | None:
        path = try_to_load_from_cache(name, file)
        return Path(path) if isinstance(path, str) else None

    try:
        return _gather(name, look)
    except UserError:
        return None


def _gather(name: str, get: Callable[[str], Path | None]) -> Files:
    """The weights come last, so that a model that cannot be used is refused before they are fetched."""
    if get("tokenizer.json"):
        vocabulary = ["tokenizer.json"]
    elif get("vocab.txt"):
        raise UserError("gpt2_tokenizer", name=name)
    else:
        vocabulary = ["vocab.json", "merges.txt"]
    files = {}
    for file in ("config.json", *vocabulary, "model.safetensors"):
        path = get(file)
        if path is None:
            raise UserError("gpt2_lacks", name=name, file=file if file != "vocab.json" else "tokenizer.json")
        files[file] = path
    return files
