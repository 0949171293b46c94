"""This code against the last release, installed beside it. The two take turns, so that both meet the same machine."""

from contextlib import ExitStack
from functools import partial
from time import perf_counter

from benchmarks import estate
from benchmarks.drawing import chromium, drawn, drawn_pages
from benchmarks.growth import overview_behind_a_chain
from benchmarks.readiness import seconds_to_start
from benchmarks.report import figure, in_turns, report
from benchmarks.rig import CURRENT, RELEASE, inside, installation
from benchmarks.served import serving
from benchmarks.throughput import BACKFILL, CHAIN, rate_of, rate_on_workers
from tests.support.waiting import wait_until

NO_SLOWER = 0.9


def release(back_end):
    def on_new_installations(name, measure, unit, least=NO_SLOWER, rounds=7):
        def once(version):
            with installation(back_end, version) as product:
                return measure(product)

        compare(name, once, [CURRENT, RELEASE], unit, least, rounds)

    is_cluster = back_end == "cluster"
    on_new_installations("Backfill of 2,000", partial(drain_rate, BACKFILL), "/s", 2 if is_cluster else 1.3)
    on_new_installations("Chain of 1,000", partial(drain_rate, CHAIN), "/s", 1.3 if is_cluster else NO_SLOWER)
    if is_cluster:
        four = partial(rate_on_workers, count=4, job=["true"], windows=500)
        on_new_installations("Four workers, 4 backfills of `true`", four, "/s", 1.5, rounds=3)
    else:
        on_new_installations("`up` on an empty home to healthy", seconds_to_start, "s")
    on_new_installations("`apply` of 1,000 triggers", estate.define, "s")
    on_new_installations("The Overview behind a chain of 600", partial(overview_behind_a_chain, depth=600), "ms", 10, 1)
    at_scale(back_end)


def compare(name, measure, both, unit, least=NO_SLOWER, rounds=3):
    """Report how many times as fast as the release this code is, by the median round. `both` has this code's first."""
    ratio, now, then = in_turns(measure, both, rounds)
    speed = ratio if unit == "/s" else 1 / ratio
    report(name, speed, "times", least=least, note=f"{figure(now)} against {figure(then)} {unit}")


def drain_rate(definition, product):
    product.define(definition)
    product.run("drain")
    return rate_of(product.runs())


def command_seconds(words, product):
    began = perf_counter()
    product.run(*words, code=None)
    return perf_counter() - began


def at_scale(back_end):
    """On 1,000 triggers and a million generated windows."""
    with ExitStack() as stack:
        products = [stack.enter_context(installation(back_end, version)) for version in (CURRENT, RELEASE)]
        for product in products:
            estate.build(product)
        for command in ("triggers", "runs", "status", "incidents"):
            compare(f"`{command}`", partial(command_seconds, [command]), products, "s", rounds=11)
        consoles = [stack.enter_context(serving(product)) for product in products]
        for console in consoles:
            incidents = partial(console.session.get, f"{console.url}/api/v1/incidents")
            wait_until(lambda incidents=incidents: len(incidents().json()["items"]) >= 3)
        addresses = [inside(product, "benchmarks.pages:addresses") for product in products]
        # The release's own list misnames this parameter, and so would time a refusal.
        addresses[1] = {name: path.replace("/panel/?panel=", "/panel/?window=") for name, path in addresses[1].items()}
        paths = dict(zip(consoles, addresses, strict=True))

        def page_time(name, console):
            return console.milliseconds(paths[console][name])

        for name in addresses[1]:
            compare(name, partial(page_time, name), consoles, "ms", rounds=21)
        compare("Memory, after those", lambda console: console.megabytes(), consoles, "MB", rounds=1)
        browser = stack.enter_context(chromium())

        def drawing_time(name, console):
            path, selector, _ = drawn_pages(paths[console])[name]
            with drawn(browser, console, path, selector) as (_, milliseconds):
                return milliseconds

        for name in drawn_pages(addresses[1]):
            least = 1.5 if name == "timeline, 20 lanes" else NO_SLOWER
            compare(f"Drawn in Chromium: {name}", partial(drawing_time, name), consoles, "ms", least, rounds=7)
