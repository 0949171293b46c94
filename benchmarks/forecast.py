"""The forecast for a backlog of jobs of known length, against what then happens."""

from datetime import datetime

from benchmarks.report import report
from benchmarks.rig import inside, installation
from tests.support.product import trigger
from tests.support.waiting import wait_until

BACKLOGS = {
    "a chain": ([trigger("A", ("self", "-01:00:00"), windows=40)], 0.25),
    "a backfill, 4 at once": ([trigger("A", windows=80, maxConcurrency=4)], 0.5),
    "one of two on 8 slots": ([trigger("A", windows=40), trigger("B", windows=120)], 0.5),
}


def first_forecast():
    """When it was made, and when each backlog is to clear, as soon as every one has an estimate."""
    from django.utils import timezone

    from windows.diagnosis import StatusSnapshot
    from windows.diagnosis.forecast import forecasts

    def look():
        snapshot = StatusSnapshot(timezone.now())
        times = {snapshot.graph[pk].name: each.clears_at for pk, each in forecasts(snapshot).items()}
        return times and all(times.values()) and (snapshot.now, times)

    return wait_until(look)


def forecast(back_end):
    for name, (triggers, seconds) in BACKLOGS.items():
        with installation(back_end) as product:
            product.define(*triggers, **{each["name"]: ["sleep", str(seconds)] for each in triggers})
            drain = product.spawn("drain")
            made_at, times = inside(product, "benchmarks.forecast:first_forecast")
            drain.wait()
            for each, clears_at in times.items():
                ended_at = max(datetime.fromisoformat(run["ended_at"]) for run in product.runs("--trigger", each))
                said, took = (clears_at - made_at).total_seconds(), (ended_at - made_at).total_seconds()
                report(
                    f"Forecast error: {name}",
                    100 * abs(said / took - 1),
                    "%",
                    20,
                    f"said {said:.1f} s, took {took:.1f} s",
                )
