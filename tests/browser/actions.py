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
