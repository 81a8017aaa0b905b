"""Downloading a GPT-2 beside the page, which may be closed or reloaded meanwhile."""

import io
import threading
from typing import Any

from tqdm import tqdm

from nanogpt.storage import hub
from nanogpt.support.errors import UserError, explained


class Fetch:
    """One download from the Hub, under way from the moment that it is made."""

    def __init__(self, name: str) -> None:
        self.done_mb = self.total_mb = 0.0
        self.error: UserError | None = None
        self.thread = threading.Thread(target=self._download, args=(name,), daemon=True)
        self.thread.start()

    def _download(self, name: str) -> None:
        fetch = self

        class Counting(tqdm):
            """Tells the page, and not the terminal."""

            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options | {"file": io.StringIO()})

            def display(self, *_: Any, **__: Any) -> None:
                fetch.done_mb, fetch.total_mb = self.n / 1e6, (self.total or 0) / 1e6

        try:
            with explained():
                hub.download(name, Counting)
        except UserError as error:
            self.error = error
