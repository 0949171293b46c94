"""Remakes docs/images/ from real runs of the real command. Needs Chromium. Run `python -m docs.screenshots`."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from playwright.sync_api import Page, sync_playwright

from tests.support.browser import PROGRAMS
from tests.support.product import Product
from tests.support.recipes import write_project

IMAGES = Path(__file__).with_name("images")
MORNING = "2026-03-28T06:00Z", "2026-03-28T13:00Z"
# A picture's lanes, the time that it shows, and which window of its last lane is selected.
RECIPES = {
    "offset": (["HourlyLoad", "Compare"], MORNING, 8),
    "size": (["HourlyLoad", "Smooth"], MORNING, 8),
    "self-dependency": (["Balance"], MORNING, 10),
    "fan-in": (["HourlyLoad", "Orders", "Join"], ("2026-03-28T00:00Z", "2026-03-28T18:00Z"), 1),
    "rolling-week": (["DailyLoad", "RollingWeek"], ("2026-03-20T00:00Z", "2026-03-29T00:00Z"), 1),
    "local-days": (["HourlyLoad", "ParisDay"], ("2026-03-28T23:00Z", "2026-03-30T22:00Z"), 0),
    "freshness": (["HourlyLoad", "Freshness"], MORNING, 9),
}
ENDS = {"HourlyLoad": "2026-03-31", "ParisDay": "2026-03-31", "DailyLoad": "2026-03-29", "RollingWeek": "2026-03-29"}


@contextmanager
def console(product: Product) -> Iterator[tuple[Page, str]]:
    """A page that is signed in to the product's console, and the console's address."""
    product.run("user", "add", "reader", "--role", "viewer")
    path = re.findall(r"/sign-in/\S+/", product.run("user", "link", "reader").stdout)[0]
    web = product.spawn("web", "--port", "0", "--processes", "1")
    try:
        address = web.wait_for(r"http://[\w.]+:\d+")[0]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=next(filter(None, map(shutil.which, PROGRAMS))))
            page = browser.new_page(viewport={"width": 1400, "height": 900})
            page.goto(address + path)
            page.wait_for_url(address + "/")
            yield page, address
    finally:
        web.terminate()
        web.wait()


def recipes(product: Product) -> None:
    project = product.folder / "recipes"
    project.mkdir()
    write_project(project, lambda name: ENDS.get(name, "2026-03-28T18:00Z"))
    product.run("apply", project, "--start")
    product.run("drain", code=None)  # two windows are meant to fail
    with console(product) as (page, address):
        page.goto(f"{address}/triggers/")
        ids = {
            row.locator(".who a").inner_text(): str(row.get_attribute("id")).removeprefix("trigger-")
            for row in page.locator("tbody tr").all()
        }
        for name, (lanes, (start, end), index) in RECIPES.items():
            query = {"trigger": lanes, "from": start, "to": end, "panel": f"{ids[lanes[-1]]}:{index}"}
            page.goto(f"{address}/timeline/?{urlencode(query, doseq=True)}")
            page.locator('.gantt-plot [data-look="succeeded"]').wait_for()
            page.locator(".gantt-stage").screenshot(path=IMAGES / f"recipe-{name}.png")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        recipes(Product(Path(folder)))
