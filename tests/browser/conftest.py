import os

import pytest
from playwright.sync_api import expect, sync_playwright

from annotation.accounts.credentials import make_link
from tests.browser.chromium import FLAGS, LAPTOP, accept_link, find_chromium

PATIENCE = 20_000  # ms, for a busy machine
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser(django_db_setup):
    if not (path := find_chromium("chromium-headless-shell")):  # it opens a page in a third of the time
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Browser tests need Chromium on PATH, or ADJUDICA_CHROMIUM"
        )
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django mistakes for asynchronous code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def open_page(browser):
    """Opens a page in a fresh profile. A script error or a blocked resource fails the test."""
    contexts, faults = [], []

    def open_page(link=None, **options):
        contexts.append(browser.new_context(**{"viewport": LAPTOP, **options}))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        if link:
            accept_link(page, link)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def visit(site, open_page):
    """Signs a member in to the test's own database, through their invitation link."""
    return lambda member, **options: open_page(f"{site}/join/{make_link(member.user)}/", **options)
