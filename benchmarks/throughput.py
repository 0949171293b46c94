"""Windows a second through `twmonitor drain`, with `true` as the job: python -m benchmarks.throughput"""

import sys
from datetime import datetime
from time import perf_counter

from benchmarks.rig import BACK_ENDS, installation, spawn_rate
from tests.support.product import trigger

WORKLOADS = {
    "backfill of 2,000": trigger("Load", windows=2000),
    "chain of 1,000": trigger("Balance", ("self", "-01:00:00"), windows=1000),
}


def measure(back_end, definition):
    """The rate from the first job's start to the last one's end, and the rate with the command's start and exit."""
    with installation(back_end) as product:
        product.define(definition)
        began = perf_counter()
        product.run("drain")
        wall = perf_counter() - began
        runs = product.runs()
    first = min(datetime.fromisoformat(run["started_at"]) for run in runs)
    last = max(datetime.fromisoformat(run["ended_at"]) for run in runs)
    return len(runs) / (last - first).total_seconds(), len(runs) / wall


def main(back_ends):
    for back_end in back_ends:
        for name, definition in WORKLOADS.items():
            before = spawn_rate()
            rate, whole = measure(back_end, definition)
            loop = (before + spawn_rate()) / 2
            print(
                f"{back_end}, {name}: {rate:.0f}/s, 1/{loop / rate:.1f} of the spawn loop's {loop:.0f}/s "
                f"(whole command: {whole:.0f}/s, 1/{loop / whole:.1f})"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or BACK_ENDS)
