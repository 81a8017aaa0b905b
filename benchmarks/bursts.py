"""A whole class presses the same button at once. Some of its students are real browsers."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import Page

from benchmarks.browser import open_tab
from benchmarks.harness import Client

Checks = dict[str, bool]  # whether each sentence holds
PATIENCE_MS = 200_000


def at_once(clients: Sequence[Client], work: Callable[[Client], None], beside: Callable[[], None]) -> float:
    """The seconds until the last is done. `beside` runs here meanwhile: Playwright keeps to one thread."""
    started = time.monotonic()
    with ThreadPoolExecutor(len(clients)) as pool:
        working = [pool.submit(work, client) for client in clients]
        beside()
        for each in working:
            each.result()
    return time.monotonic() - started


def generating(clients: Sequence[Client], pages: Sequence[Page], model: str, presses: int) -> Checks:
    """All write 1,000 tokens, after prompts of many lengths. The last page is someone else, who wants 300."""
    *students, other = pages
    for number, client in enumerate(clients):
        client.act("models", "choose_model", f"builtin/{model}")
        prompt = ("春风" if model == "tang" else "My lord, ") * (1 + number % 5)
        client.act("generate", text=prompt, max_new_tokens=1000)
    for page in pages:
        address, length = page.url.partition("?")[0], 300 if page is other else 1000
        page.goto(f"{address}?tab=generate&model={model}&max_new_tokens={length}")
        page.wait_for_selector("#generate-bars .point")

    def write(client: Client) -> None:
        for _ in range(presses - 1):
            client.act("generate", "generate")
            client.join_stream("generate")  # as a page does, and then it is overtaken
        client.finish("generate", "generate")
        if len(client.states["generate"]["draft"]["tokens"]) != 1000:
            raise RuntimeError("the output is not 1,000 tokens")

    waits = []

    def in_browsers() -> None:
        for page in students:
            page.click("#generate-generate")
        time.sleep(1)
        started = time.monotonic()
        other.click("#generate-generate")
        _wait_for_tokens(other, 300)
        waits.append(time.monotonic() - started)
        for page in students:
            _wait_for_tokens(page, 1000)

    last = at_once(clients, write, in_browsers)
    if presses > 1:
        return {f"{presses} presses each on {model}: the last ends after {last:.1f} s": last <= 20}
    return {
        f"1,000 tokens each on {model}: the last ends after {last:.1f} s": last <= 10,
        f"another's 300 tokens meanwhile: {waits[0]:.1f} s": waits[0] <= 3,
    }


def experimenting(clients: Sequence[Client], pages: Sequence[Page]) -> Checks:
    for page in pages:
        open_tab(page, "experiments")
        page.wait_for_selector("#experiments-guess button")

    def conduct(client: Client) -> None:
        client.finish("experiments", "start")
        if "cheats" not in client.text("experiments-status"):
            raise RuntimeError(client.text("experiments-status"))

    def in_browsers() -> None:
        for page in pages:
            page.click("#experiments-start")
        for page in pages:
            page.wait_for_selector("#experiments-status .verdict", timeout=PATIENCE_MS)

    last = at_once(clients, conduct, in_browsers)
    return {f"one experiment for all: the last sees its result after {last:.1f} s": last <= 20}


def saving_explorers(clients: Sequence[Client], typist: Client) -> Checks:
    saved, waits = [], [0.0]

    def save(client: Client) -> None:
        try:
            client.act("attention", "save", text=f"To be, or not to be: that is the question {client.page}")
        finally:
            saved.append(client)

    def type_on() -> None:
        while len(saved) < len(clients):
            asked = time.monotonic()
            typist.act("attention", text="To be" + "e" * (len(waits) % 40))
            waits.append(time.monotonic() - asked)
            time.sleep(0.3)

    last = at_once(clients, save, type_on)
    words = (
        f"{len(clients)} save the explorer in {last:.0f} s: another's typing waits {max(waits):.1f} s at most"
    )
    return {words: max(waits) <= 3}


def _wait_for_tokens(page: Page, count: int) -> None:
    spans = "[...document.querySelectorAll('#generate-output .writing span')]"
    length = f"{spans}.map((span) => span.textContent).join('').length"
    page.wait_for_function(f"{length} >= {count}", polling=100, timeout=PATIENCE_MS)
