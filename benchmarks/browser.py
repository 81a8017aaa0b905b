"""Visiting the app in a real browser."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright


@contextmanager
def chromium() -> Iterator[Browser]:
    """The system's Chromium if there is one, or else the one that `playwright install` fetched."""
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


def open_page(browser: Browser, address: str, **options: Any) -> Page:
    usual: dict[str, Any] = {"viewport": {"width": 1366, "height": 768}, "locale": "en-US"}
    page = browser.new_context(**usual | options).new_page()
    page.goto(address)
    page.wait_for_selector("body[data-ready]")
    return page


def open_tab(page: Page, tab: str) -> None:
    page.locator(f"button[role=tab][data-tab-id={tab}]").click()
