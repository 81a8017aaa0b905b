"""The one kind of error that a user can cause and mend."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nanogpt.support.messages import say


class UserError(ValueError):
    """Carries a key and values, not a sentence, so that it can be said in any language."""

    def __init__(self, key: str, /, **values: object) -> None:
        super().__init__(key)
        self.key = key
        self.values = values

    def message(self, language: str = "en") -> str:
        return say(f"error.{self.key}", language, **self.values)

    def __str__(self) -> str:
        return self.message()


@dataclass(frozen=True)
class Option:
    """One answer to an `Unclear`, with what the text would look like."""

    value: str
    preview: str
    damaged: int = 0


class Unclear(UserError):
    """A file could be read in several ways. The command line names the flag, and the page asks."""

    def __init__(self, setting: str, name: str, options: list[Option], key: str, **values: object) -> None:
        super().__init__(key, name=name, choices=", ".join(option.value for option in options), **values)
        self.setting = setting  # encoding or column
        self.name = name
        self.options = options


@contextmanager
def explained() -> Iterator[None]:
    """Turn the machine's refusals (disk, permissions, memory, libraries) into errors that name the cause."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise UserError("disk_full") from error
        if error.filename is None:
            raise
        raise UserError("file", path=str(error.filename), reason=error.strerror) from error
    except ImportError as error:  # subwords and GPT-2 import their libraries only when they are used
        raise UserError("broken_library", reason=str(error).splitlines()[0][:200]) from error
    except (MemoryError, RuntimeError) as error:
        # torch reports a failed allocation on a CPU as a plain RuntimeError.
        if isinstance(error, MemoryError) or "allocate memory" in str(error) or "of memory" in str(error):
            raise UserError("out_of_memory") from error
        raise
