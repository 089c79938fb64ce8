"""One Chromium for all the page's tests. Any console error or outside request fails a test."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from shortcuts import needs

import comity

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
HIRING = {"strategy": "rl1", "grid": [6, 6], "min_tries": 1, "steps": 1500}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    needs(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a saved page, an address or a run, which is saved first."""
    page = browser.new_page(viewport={"width": 1400, "height": 850})
    problems, requests, homes = [], [], []
    page.on("console", lambda said: problems.append(said.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    page.on("request", lambda request: requests.append(request.url))

    def visit(address, link=""):
        if isinstance(address, comity.Run):
            address = comity.view(address, f"page-{len(homes)}.html")
        homes.append(address.resolve().as_uri() if isinstance(address, Path) else address)
        page.goto(homes[-1] + link)
        assert problems == []
        page.wait_for_selector("footer")
        return page

    yield visit
    page.close()
    assert problems == []
    assert [url for url in requests if not url.startswith((*homes, "data:"))] == []


@pytest.fixture(scope="session")
def hiring(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hiring")
    run = comity.run("mechanisms", HIRING, placement="local", out=folder / "run")
    return run, comity.view(run, folder / "page.html")
