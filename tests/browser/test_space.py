"""The app as a Space has it: behind a proxy, under a path prefix, in a frame on another origin."""

import pytest
from playwright.sync_api import expect

from benchmarks.browser import open_tab
from benchmarks.harness import running_app
from tests.browser.actions import press, settled, type_in, upload, written
from tests.helpers import PROSE
from tests.stand_ins import Frame, Proxy, serving

PREFIX = "/spaces/lab"


@pytest.fixture(scope="module")
def proxy(browser, tmp_path_factory):
    runs = tmp_path_factory.mktemp("space") / "runs"
    with (
        running_app(runs, SPACE_ID="me/lab", GRADIO_ROOT_PATH=PREFIX) as (address, _),
        serving(Proxy, prefix=PREFIX, target=address) as proxy,
    ):
        yield proxy


@pytest.fixture
def window(browser):
    context, problems = browser.new_context(viewport={"width": 1366, "height": 768}, locale="en-US"), []
    window = context.new_page()
    window.on("pageerror", lambda error: problems.append(error))
    window.on("response", lambda response: response.status >= 400 and problems.append(response.url))
    yield window
    context.close()
    assert not problems


def do_the_main_job(window, app):
    settled(app)
    upload(app, "text-upload", "input.txt", PROSE.encode())
    expect(app.locator("#text-summary")).to_contain_text(f"{len(PROSE):,}")
    open_tab(app, "train")
    app.get_by_label("By steps").check()
    type_in(app, "train-steps", "30")
    press(app, "Start training")
    expect(app.locator("#train-status")).to_contain_text("Finished", timeout=60_000)
    expect(app.locator("#train-chart .main-svg").first).to_be_visible()
    open_tab(app, "generate")
    app.locator("#generate-generate").click()
    expect(written(app)).to_contain_text("the")
    open_tab(app, "models")
    with window.expect_download() as download:
        app.locator("#models-download").click()
    assert download.value.path().stat().st_size > 10_000


def test_in_a_frame_on_another_site(window, proxy):
    """A test's window is a private one, which refuses the frame any storage."""
    with serving(Frame, target=f"{proxy.address}{PREFIX}/") as around:
        window.goto(around.address.replace("127.0.0.1", "localhost"))
        do_the_main_job(window, window.frames[1])
        window.reload()
        settled(window.frames[1])
        open_tab(window.frames[1], "models")
        expect(window.frames[1].locator("#models-table")).to_contain_text("input 1")


def test_under_a_path_prefix(window, proxy):
    window.goto(f"{proxy.address}{PREFIX}/?tab=attention&model=copy")
    expect(window.locator("#attention-chart .main-svg").first).to_be_visible()
    assert window.url.startswith(proxy.address + PREFIX)
    open_tab(window, "text")
    do_the_main_job(window, window)
