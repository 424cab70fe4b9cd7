from tests.browser.conftest import chromium, sites  # noqa: F401
