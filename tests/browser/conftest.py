import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.sites import Sites


@pytest.fixture(scope="module")
def chromium():
    """By module: while Playwright runs, its event loop keeps other tests from starting theirs."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--no-proxy-server"])


@pytest.fixture
def sites(server, chromium):
    with Sites(server, chromium) as running:
        yield running
