"""How long Chromium takes to show a page, with nothing cached."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.browser import find_chromium

BOX = ".gantt-plot [data-look] path"
WATCH = """selector => new Promise(done => {
    const look = () => document.querySelector(selector) ? done(performance.now()) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""


def drawn_pages(paths):
    """Each has its address, what shows that it is drawn, and its target in milliseconds."""
    return {
        "runs": (paths["runs"], "#table tbody tr", 400),
        "overview": ("/", ".cell", 400),
        "Gantt, fan-in": (paths["Gantt page, fan-in"], BOX, 800),
        "timeline, 20 lanes": ("/timeline/", BOX, 800),
        "timeline, all of 500,000": ("/timeline/?trigger=Events&last=all", BOX, 800),
    }


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium())


@contextmanager
def drawn(browser, console, path, selector):
    """The page, in a new browser context, and the milliseconds until `selector` was in it."""
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        page.context.add_cookies([{"name": k, "value": v, "url": console.url} for k, v in console.cookies.items()])
        page.wait_for_timeout(300)  # for the new renderer process to start
        page.goto(console.url + path, wait_until="commit")
        yield page, page.evaluate(WATCH, selector)
