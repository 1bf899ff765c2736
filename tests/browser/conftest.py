import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens an address. The page must raise nothing, and ask for nothing from anywhere else."""
    trouble, contexts = [], []

    def open_page(url, **options):
        contexts.append(browser.new_context(**options))
        page, home = contexts[-1].new_page(), url.partition("#")[0]
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.on("console", lambda said: "net::ERR_" in said.text or trouble.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(home) or trouble.append(sent.url))
        page.goto(url)
        page.wait_for_selector("h1")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []
