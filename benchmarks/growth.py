"""Costs that must not grow faster than the work: many triggers with queued runs, and a deep chain of triggers."""

from statistics import median

import psutil

from benchmarks.report import figure, in_turns, report
from benchmarks.rig import installation
from benchmarks.served import serving
from tests.support.product import trigger
from tests.support.waiting import wait_until

WINDOWS = 20_000


def growth(back_end):
    def compare(name, measure, sizes, most):
        def once(size):
            with installation(back_end) as product:
                return measure(product, size)

        ratio, large, small = in_turns(once, sizes, rounds=3)
        report(name, ratio, "times", most, f"{figure(large)} ms against {figure(small)}")

    compare("A job among 5,000 queued triggers, against 500", cost_of_a_job, (5000, 500), 1.3)
    compare("The Overview behind a chain of 600, against 150", overview_behind_a_chain, (600, 150), 4)


def cost_of_a_job(product, triggers):
    """The milliseconds of processor that the whole of a `drain` takes for each window, with a slot for each trigger.

    Every size has the same work. A sample of some jobs would not: it meets the opening of other windows, or misses it.
    """
    names = [f"T{number}" for number in range(triggers)]
    product.define(*(trigger(name, windows=WINDOWS // triggers, maxConcurrency=1) for name in names))
    drain = product.spawn("drain")
    process = psutil.Process(drain.pid)
    wait_until(lambda: process.status() == psutil.STATUS_ZOMBIE, timeout=600)
    seconds = sum(process.cpu_times()[:2])
    assert drain.wait() == 0
    return 1000 * seconds / WINDOWS


def overview_behind_a_chain(product, depth):
    """Its milliseconds, when each of `depth` triggers needs the one before, and the first has failed."""
    chain = [trigger(f"T{number}", *[f"T{number - 1}"][:number]) for number in range(depth)]
    product.define(*chain, T0=["false"])
    with serving(product) as console:
        wait_until(lambda: console.session.get(f"{console.url}/api/v1/incidents").json()["items"], timeout=120)
        return median(console.milliseconds("/") for _ in range(5))
