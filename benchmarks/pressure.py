"""Much at once: windows, jobs, and runs."""

from datetime import timedelta
from time import perf_counter, sleep

import psycopg

from benchmarks.report import report
from benchmarks.rig import installation
from benchmarks.served import STAMP, serving, soon, stamps
from tests.support.product import trigger
from tests.support.waiting import wait_until


def by_second(name, start, seconds):
    end = start + timedelta(seconds=seconds)
    return trigger(name, frequency="Second", startTime=start.isoformat(), endTime=end.isoformat())


def a_crowd_of_windows(product, console):
    names, start, path = [f"Crowd{number}" for number in range(1000)], soon(40), product.folder / "stamps"
    began = perf_counter()
    product.define(*(by_second(name, start, 1) for name in names), **dict.fromkeys(names, STAMP))
    report("Applying and starting 1,000 more triggers", perf_counter() - began, "s")
    assert soon(0) <= start, "the triggers were stored too late to come due together"
    wait_until(lambda: sleep(0.5) or len(stamps(path)) == 1000, timeout=120)
    report("1,000 windows due together: the last starts after", max(at - due for _, due, at in stamps(path)), "s", 10)
    path.unlink()


def a_huge_backfill(product, console):
    product.define(
        trigger("Huge", frequency="Minute", startTime="2020-01-01T00:00:00Z", endTime="2020-12-13T05:20:00Z"),
        start=False,
    )
    product.define(by_second("Live", soon(4), 30), Live=STAMP)
    began = perf_counter()
    product.run("start", "Huge", "--backfill")
    report("Starting a backfill of 500,000 returns in", perf_counter() - began, "s")
    sleep(8)
    before = console.megabytes()
    wait_until(lambda: sleep(1) or len(stamps(product.folder / "stamps")) == 30, timeout=120)
    report("Memory growth over the next 20 s of it", console.megabytes() - before, "MB")
    report(
        "Worst delay to another trigger's window",
        max(at - due for _, due, at in stamps(product.folder / "stamps")),
        "s",
        2,
    )


def sleepers(back_end):
    if back_end != "cluster":
        return
    with installation(back_end) as product:
        job = ["sleep", "6"]
        product.define(*(trigger(name, windows=50) for name in "ABCD"), **dict.fromkeys("ABCD", job))
        drain, most, together = product.spawn("drain", "--slots", 200), 0, 0
        with psycopg.connect(product.environment["TWMONITOR_DATABASE_URL"], autocommit=True) as connection:
            while drain.poll() is None:
                [(others, running)] = connection.execute(
                    "SELECT (SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()), "
                    "(SELECT count(*) FROM windows_attempt WHERE ended_at IS NULL)"
                )
                most, together = max(most, others), max(together, running)
                sleep(0.05)
        report(f"Connections, with {together} jobs at once on one worker", most, "", 20, "its scheduler's included")


def endurance(back_end):
    """Memory over 100,000 runs. It takes minutes, and the code is the same on both back ends."""
    if back_end != "embedded":
        return
    with installation(back_end) as product, serving(product) as console:
        product.define(trigger("Load", frequency="Minute", windows=100_000 / 60))

        def after(runs):
            wait_until(lambda: sleep(2) or console.trigger("Load")["windows"]["succeeded"] >= runs, timeout=1200)
            return console.megabytes()

        early, late = after(10_000), after(99_999)
        report("Memory growth from 10,000 runs to 100,000", late - early, "MB", note=f"{early:.0f} to {late:.0f} MB")
