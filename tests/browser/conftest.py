import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import Error, expect

from benchmarks.browser import chromium
from benchmarks.harness import Client, running_app

NO_BROWSER = "No browser: put Chromium on PATH, or run `playwright install --with-deps chromium`."

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("browser") / "runs"


@pytest.fixture(scope="package")
def address(browser, runs):
    with running_app(runs) as (address, _):
        yield address


@pytest.fixture(scope="package")
def browser():
    with ExitStack() as stack:
        try:
            browser = stack.enter_context(chromium())
        except Error as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{NO_BROWSER} ({error.message[:80]})")
        yield browser


@pytest.fixture
def page(browser, address, runs):
    """A fresh visit, which must end with no console error and no request to another host."""
    (runs / ".choices.json").unlink(missing_ok=True)
    context, problems = browser.new_context(viewport={"width": 1366, "height": 768}, locale="en-US"), []
    page, local = context.new_page(), (address, "data:", "blob:", "file:")
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))

    def forgive_the_page_that_left():
        # Gradio cuts its own stream when a page unloads, and logs that as two errors.
        problems[:] = [p for p in problems if not str(p).startswith(("AbortError", "Unexpected error Conn"))]

    page.on("load", forgive_the_page_that_left)
    page.set_default_timeout(15_000)
    page.goto(address)
    page.wait_for_selector("#text-ids .ids")
    yield page
    context.close()
    client = Client(address)
    client.finish("train", "stop")  # a test that failed must not leave the worker busy
    for folder in [*runs.glob("[!.]*"), *runs.glob(".texts")]:
        shutil.rmtree(folder)
    assert not problems
