"""Remakes docs/images/ from runs of the real command, in Chromium: `python -m docs.screenshots [demo] [recipes]`."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from playwright.sync_api import Page, sync_playwright

from tests.support.browser import find_chromium
from tests.support.chart import box, click
from tests.support.product import Product, Spawned
from tests.support.recipes import write_project
from tests.support.waiting import wait_until

IMAGES = Path(__file__).with_name("images")
SIGN_IN = r"/sign-in/\S+/"
MORNING = "2026-03-28T06:00Z", "2026-03-28T13:00Z"
# A picture's lanes, the time that it shows, and which window of its last lane is selected.
RECIPES = {
    "offset": (["HourlyLoad", "Compare"], MORNING, 8),
    "size": (["HourlyLoad", "Smooth"], MORNING, 8),
    "self-dependency": (["Balance"], MORNING, 10),
    "fan-in": (["HourlyLoad", "Orders", "Join"], ("2026-03-28T00:00Z", "2026-03-28T18:00Z"), 1),
    "rolling-week": (["DailyLoad", "RollingWeek"], ("2026-03-20T00:00Z", "2026-03-29T00:00Z"), 1),
    "local-days": (["HourlyLoad", "ParisDay"], ("2026-03-28T23:00Z", "2026-03-30T22:00Z"), 0),
    "business-days": (["DailyLoad", "MorningReport"], ("2026-03-19T18:00Z", "2026-03-27T12:00Z"), 0),
    "holidays": (["Payments"], ("2026-03-30T00:00Z", "2026-04-10T12:00Z"), 4),
    "late-data": (["Clicks", "ClickTotal"], MORNING, 9),
    "invalidate": (["Prices", "Revenue"], MORNING, 9),
    "freshness": (["HourlyLoad", "Freshness"], MORNING, 9),
    "period": (["Meters", "MetersV2", "Usage"], ("2026-03-28T00:00Z", "2026-03-28T18:00Z"), 1),
    "waive-ahead": (["Trades", "Positions"], ("2026-03-31T00:00Z", "2026-04-06T00:00Z"), 3),
}
ENDS = {"HourlyLoad": "2026-03-31", "ParisDay": "2026-03-31", "DailyLoad": "2026-03-29", "RollingWeek": "2026-03-29"}
ENDS |= {"MorningReport": "2026-03-27T07:00", "Payments": "2026-04-10T07:00"}
ENDS |= {"Meters": "2026-03-28T09:00Z", "Trades": "2026-04-06", "Positions": "2026-04-06"}


@contextmanager
def signed_in(server: Spawned, path: str) -> Iterator[tuple[Page, str]]:
    """A page that has followed the sign-in link, and the console's address. The server is stopped afterwards."""
    try:
        address = server.wait_for(r"http://[\w.]+:\d+")[0]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=find_chromium())
            page = browser.new_page(viewport={"width": 1400, "height": 900})
            page.goto(address + path)
            page.wait_for_url(address + "/")
            yield page, address
    finally:
        server.terminate()
        server.wait()


def demo(product: Product) -> None:
    server = product.spawn("up", "--demo", "--port", "0")
    with signed_in(server, server.wait_for(SIGN_IN)[0]) as (page, _):
        page.set_default_timeout(120_000)  # ten days of real jobs run first
        page.get_by_text("The gateway closed the connection").first.wait_for()
        product.environment["TWMONITOR_HOME"] = product.environment["TWMONITOR_DEMO_HOME"]
        wait_until(lambda: not product.runs("--status", "ready", "--status", "queued", "--status", "running"), 120)
        page.reload()
        page.set_viewport_size({"width": 1400, "height": 910})
        page.screenshot(path=IMAGES / "overview.png")

        page.set_viewport_size({"width": 1400, "height": 760})
        page.get_by_role("link", name="Trigger runs").first.click()
        page.get_by_label("Trigger", exact=True).select_option("DailyRollup")
        blocked = page.get_by_role("row").filter(has_text=re.compile("HourlyLoad.*failed"))
        blocked.get_by_role("link", name="DailyRollup").click()
        page.get_by_role("link", name="Gantt").click()
        click(page, box(page, "failed"))
        page.get_by_role("log").get_by_text("The gateway closed the connection").first.wait_for()
        page.mouse.move(0, 0)
        page.wait_for_timeout(1500)  # the chart is drawn again beside the panel
        page.screenshot(path=IMAGES / "gantt.png")

        page.set_viewport_size({"width": 1400, "height": 1330})
        page.locator("#panel").get_by_role("link", name="HourlyLoad", exact=True).first.click()
        page.get_by_label("Colour by").select_option("output:kwh")
        page.locator(".history-scale").wait_for()
        page.locator(".history-plot .main-svg").last.wait_for()
        page.mouse.move(0, 0)
        page.wait_for_timeout(1500)  # the charts are drawn one by one
        page.screenshot(path=IMAGES / "history.png")


def recipes(product: Product) -> None:
    project = product.folder / "recipes"
    project.mkdir()
    write_project(project, lambda name: ENDS.get(name, "2026-03-28T18:00Z"))
    product.run("apply", project, "--start")
    product.run("waive", "Trades", "2026-04-03", "--future", "--reason", "The exchange is closed.")
    product.run("drain", code=None)  # two windows are meant to fail
    product.run("rerun", "Clicks", "2026-03-28T09:00")  # its times of rerunAfter are long past
    product.run("invalidate", "Prices", "2026-03-28T09:00", "--reason", "The supplier sent cents.", "--yes")
    product.run("drain", code=None)
    product.run("user", "add", "reader", "--role", "viewer")
    path = re.findall(SIGN_IN, product.run("user", "link", "reader").stdout)[0]
    with signed_in(product.spawn("web", "--port", "0", "--processes", "1"), path) as (page, address):
        page.goto(f"{address}/triggers/")
        ids = {
            row.locator(".who a").inner_text(): str(row.get_attribute("id")).removeprefix("trigger-")
            for row in page.locator("tbody tr").all()
        }
        for name, (lanes, (start, end), index) in RECIPES.items():
            query = {"trigger": lanes, "from": start, "to": end, "panel": f"{ids[lanes[-1]]}:{index}"}
            page.goto(f"{address}/timeline/?{urlencode(query, doseq=True)}")
            page.locator('.gantt-plot [data-look="succeeded"]').wait_for()
            page.locator(".gantt-head, .gantt-legend").evaluate_all("all => all.forEach(part => part.hidden = true)")
            page.locator("#gantt").screenshot(path=IMAGES / f"recipe-{name}.png")


if __name__ == "__main__":
    sets = {"demo": demo, "recipes": recipes}
    for chosen in sys.argv[1:] or sets:
        with TemporaryDirectory() as folder:
            sets[chosen](Product(Path(folder)))
