from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.tools import chromium

# Playwright's defaults are too short for a busy machine.
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())


@pytest.fixture(scope="module")
def tab(browser):
    """One for each set of options, since a new one starts a process."""
    tabs = {}

    def with_options(**options):
        if (key := repr(options)) not in tabs:
            tabs[key] = browser.new_page(offline=True, **options)
            tabs[key].set_default_timeout(PATIENCE_MS)
        return tabs[key]

    return with_options


@pytest.fixture
def open_html(tab, tmp_path):
    """Opens a page, and fails the test if it logs an error or asks for anything else."""
    file, problems = tmp_path / "page.html", []
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda request: request.url == file.as_uri() or problems.append(request),
    }

    def open_page(text, **options):
        file.write_bytes(text.encode())
        page = tab(**options)
        for event, listener in listeners.items():
            page.on(event, listener)
            afterwards.callback(page.remove_listener, event, listener)
        afterwards.callback(page.emulate_media, media="null")
        page.goto(file.as_uri())
        return page

    with ExitStack() as afterwards:
        yield open_page
    assert problems == []
