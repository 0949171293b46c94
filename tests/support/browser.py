"""The system's Chromium. A test fails if its page logs an error or asks another origin for anything."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

SHELL = "chromium-headless-shell"
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")

expect.set_options(timeout=20_000)


def find_chromium():
    """The full browser, which is what users run, or else the shell."""
    return next(filter(None, map(shutil.which, (*BROWSERS, SHELL))), None)


@pytest.fixture(scope="session")
def browser():
    # For each test, the full browser opens a window with pages of its own, at twice the cost.
    program = shutil.which(SHELL) or find_chromium()
    if not program:
        pytest.skip("Chromium is not installed (Debian: apt-get install chromium-headless-shell).")
    # Playwright runs an event loop in this thread until the last test ends, which Django takes for asynchronous code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A test that causes errors on purpose checks them, then clears `page.problems`."""
    size = {"width": 1440, "height": 900}
    context = browser.new_context(viewport=size, timezone_id="Asia/Tokyo", reduced_motion="reduce")
    context.set_default_timeout(20_000)
    page = context.new_page()
    page.problems = problems = []
    origins = set()
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: origins.add(urlsplit(request.url).netloc))
    yield page
    context.close()
    assert problems == []
    assert len(origins - {""}) <= 1, f"Requests left the origin: {origins}"


def add_latency(page, milliseconds=200):
    """Delay every answer, as a console across an ocean does, so that a second click comes before the first answer."""
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    conditions = {"offline": False, "latency": milliseconds, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", conditions)
