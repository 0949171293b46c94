"""The forecast for a backlog of jobs of known length, against what then happens: python -m benchmarks.forecast"""

import sys
from datetime import datetime

from benchmarks.rig import BACK_ENDS, inside, installation
from tests.support.product import trigger
from tests.support.waiting import wait_until

BACKLOGS = {
    "chain of 60 jobs of 0.25 s": ([trigger("A", ("self", "-01:00:00"), windows=60)], 0.25),
    "backfill of 120 jobs of 0.5 s, 4 at once": ([trigger("A", windows=120, maxConcurrency=4)], 0.5),
    "backfills of 60 and 180 jobs of 0.5 s on 8 slots": ([trigger("A", windows=60), trigger("B", windows=180)], 0.5),
}


def first_forecast():
    """When it was made, and when each backlog is to clear, as soon as every one has an estimate."""
    from django.utils import timezone

    from windows.diagnosis import Survey
    from windows.diagnosis.forecast import forecasts

    def look():
        survey = Survey(timezone.now())
        times = {survey.graph[pk].name: each.clears_at for pk, each in forecasts(survey).items()}
        return times and all(times.values()) and (survey.now, times)

    return wait_until(look)


def main(back_ends):
    for back_end in back_ends:
        for name, (triggers, seconds) in BACKLOGS.items():
            with installation(back_end) as product:
                product.define(*triggers, **{each["name"]: ["sleep", str(seconds)] for each in triggers})
                drain = product.spawn("drain")
                made_at, times = inside(product, "benchmarks.forecast:first_forecast")
                drain.wait()
                for each, clears_at in times.items():
                    ended_at = max(datetime.fromisoformat(run["ended_at"]) for run in product.runs("--trigger", each))
                    said, took = (clears_at - made_at).total_seconds(), (ended_at - made_at).total_seconds()
                    print(f"{back_end}, {name}, {each}: said {said:.1f} s, took {took:.1f} s ({said / took - 1:+.0%})")


if __name__ == "__main__":
    main(sys.argv[1:] or BACK_ENDS)
