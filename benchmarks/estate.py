"""A large installation to measure on: 1,000 triggers and a million windows of generated history."""

from datetime import UTC, datetime, timedelta
from time import perf_counter

from benchmarks.rig import inside
from tests.support.product import trigger

TEAMS = 199  # of five triggers each
_SIZES = {True: (500_000, 100_001, 505, TEAMS), False: (40, 20, 8, 1)}  # minutes, chain, hours, teams


def build(product, large=True):
    """Gives the number of windows and the seconds that `apply` took. With `large` off, it is about a hundred."""
    seconds, (minutes, _, hours, _) = define(product, large), _SIZES[large]
    product.run("start", "--all", "--backfill", "--yes")
    failures = {"Events": [minutes // 3], "Ledger": [0], "Years": [hours], "Team000 Load": [hours - 3]}
    return inside(product, "benchmarks.history:generate", failures), seconds


def define(product, large=True):
    """Only apply its triggers. Gives the seconds that this took."""
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    minutes, chain, hours, teams = _SIZES[large]

    # Ended, so that nothing comes due while pages are being timed.
    def since(back, **more):
        return {"startTime": (now - back).isoformat(), "endTime": now.isoformat(), **more}

    by_minute = since(timedelta(minutes=minutes), frequency="Minute")
    triggers = [
        trigger("Events", **by_minute),
        trigger("Week", "Events", **by_minute | {"interval": 10_080 if large else 10}),
        trigger("Ledger", ("self", "-00:01:00"), **since(timedelta(minutes=chain), frequency="Minute")),
        trigger(
            "Statement", "Ledger", **since(timedelta(minutes=chain), frequency="Minute", interval=1440 if large else 10)
        ),
        trigger("Years", **since(timedelta(days=730 if large else 1))),
    ]
    for team in range(teams):
        hourly = since(timedelta(hours=hours))
        load, clean, balance, export, daily = (
            f"Team{team:03} {name}" for name in ("Load", "Clean", "Balance", "Export", "Daily")
        )
        triggers += [
            trigger(load, **hourly),
            trigger(clean, load, **hourly),
            trigger(balance, clean, ("self", "-01:00:00"), **hourly),
            trigger(export, clean, **hourly),
            trigger(daily, export, **hourly | {"interval": 24 if large else 2}),
        ]
    began = perf_counter()
    product.define(*triggers, start=False)
    return perf_counter() - began
