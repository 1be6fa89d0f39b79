"""A headless Chromium, the one on PATH, driven by Playwright.

    with chromium() as browser, browser.new_page() as page:
        page.goto(server.url)
        expect(page.get_by_role("heading")).to_have_text("Runs")

Playwright's blocking calls keep an event loop in the thread that makes them, so inside the block
use servers that are processes (`Served`), and not `InProcess`, `run` or `complete`.
"""

import os
import shutil
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from .command import PATIENCE_S

__all__ = ["chromium", "expect"]

NAMES = ("chromium", "chromium-browser")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=PATIENCE_S * 1000)


@contextmanager
def chromium():
    """A browser with a new, empty profile. The test is skipped if there is none."""
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip("there is no chromium on PATH. On Debian: apt-get install chromium")
    # Chromium will not start as root in its sandbox. Without it, Playwright passes --no-sandbox.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, headless=True, args=FLAGS, chromium_sandbox=not is_root
        )
        with closing(browser):
            yield browser
