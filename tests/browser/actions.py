from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect

from tests.helpers import wait_until


def press(page, name):
    page.get_by_role("button", name=name, exact=True).locator("visible=true").click()


def unfold(page, name):
    page.get_by_role("button", name=name).locator("visible=true").click()


def choose(page, menu, name):
    expect(page.locator(f"#{menu} input")).not_to_have_value("")
    page.locator(f"#{menu} input").click()
    page.get_by_role("option", name=name).first.click()


def type_in(page, box, text):
    page.locator(f"#{box} textarea, #{box} input").first.fill(text)


def plotted(page, chart, what):
    """Part of the figure that is really on the screen, such as `data[0].z`."""
    return page.evaluate(
        f"() => {{ try {{ return document.querySelector('#{chart} .chart').{what} }} catch {{}} }}"
    )


def expect_plotted(page, chart, what, expected):
    """Masked cells are None on the page, and NaN in `expected`."""

    def matches():
        shown = np.array(plotted(page, chart, what) or [], dtype=float)
        return shown.shape == np.shape(expected) and np.allclose(shown, expected, atol=2e-4, equal_nan=True)

    assert wait_until(matches, seconds=20)


def masked(cells):
    return np.where(np.tri(len(cells)), cells, np.nan)


def upload(page, box, name, content):
    page.locator(f"#{box} input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": content}
    )


def settled(page):
    """Wait until every request has been answered."""
    page.wait_for_selector("body[data-ready]:not([aria-busy])")


def refusal(page):
    return page.locator("p.refusal").locator("visible=true")


def written(page):
    return page.locator("#generate-output .writing")


@contextmanager
def replies_held(page):
    """Requests made inside reach the server, but their replies arrive only at the end, the last one first."""
    held = []

    def hold(route):
        held.append((route, route.fetch()))

    page.route("**/gradio_api/run/predict*", hold)
    yield
    page.wait_for_timeout(300)
    assert held
    page.route("**/gradio_api/run/predict*", lambda route: route.continue_())
    for route, response in reversed(held):
        route.fulfill(response=response)
