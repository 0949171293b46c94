"""Chains, a fan-in and a diamond, run while processes and servers fail: python -m benchmarks.chaos"""

import argparse
import shutil
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from time import monotonic, sleep

from benchmarks.havoc import ClusterHavoc, Havoc
from benchmarks.rig import BACK_ENDS, installation
from benchmarks.trace import excuse, hour_of, hours_of, judge, read_lives
from tests.support.product import trigger

LEASE = 3
STALL_SECONDS = 120  # with no progress for this long, the run stops and is judged as it stands
LIMITS = {"Chain": 3, "Hour": 4, "Day": 2, "Top": 3, "Left": 2, "Right": 2, "Bottom": 3, "Doomed": 1, "Live": 2}
LIMITS["Ledger"] = 2
SHARED, MAX_WINDOWS = ("Hour", "Ledger"), 6
POOLED, POOL_SIZE = ("Hour", "Left", "Right"), 4
LIVE_PERIOD = timedelta(seconds=2)
# The work is done by a child in another process group. It goes on for as long as a fault holds it, so that one which
# outlived its attempt is still writing when the retry begins. One attempt in sixteen fails.
JOB = """
unset LD_PRELOAD
export who="$TW_TRIGGER $TW_WINDOW_START $TW_ATTEMPT $CHAOS_WORKER $$" hold=hold.$PPID
echo "begin $who" | tee -a trace
if [ $TW_TRIGGER = Live ] && [ "$(date -u +%FT%TZ)" '<' $TW_WINDOW_END ]; then echo "early $who" >> trace; fi
timeout 600 sh -c 'while sleep 0.05; echo "alive $who" >> trace; [ -e $hold -o -e hold.all ]; do :; done' || exit
if [ $TW_TRIGGER = Doomed ] || [ $(($$ % 16)) = 0 ]; then echo "fail $who" >> trace; exit 1; fi
echo "end $who" >> trace
"""
# So many fail that some are halved down to single windows.
SHARED_JOB = JOB.replace("$TW_WINDOW_START", "$TW_WINDOW_START/$TW_WINDOW_END").replace("% 16", "% 3")


def define(product, days, live_from):
    """Returns what each past window needs, worked out here and not by the product. Live's come due during the run."""
    hours = 24 * days
    upstreams = {"Chain": [("self", "-01:00:00")], "Day": ["Hour"], "Left": ["Top"], "Right": ["Top"]}
    upstreams |= {"Bottom": ["Left", "Right"], "Ledger": ["Hour", ("self", "-01:00:00")]}
    special = {"Day": {"interval": 24}, "Doomed": {"retryPolicy": {"count": 0}}}
    if live_from:
        times = {"startTime": live_from.isoformat(), "endTime": (live_from + timedelta(days=1)).isoformat()}
        special["Live"] = {"frequency": "Second", "interval": LIVE_PERIOD.seconds, **times}
    usual = {"windows": hours, "retryPolicy": {"count": 1000, "intervalInSeconds": 0}}
    names = [name for name in LIMITS if live_from or name != "Live"]
    triggers = [
        trigger(name, *upstreams.get(name, []), maxConcurrency=LIMITS[name], **usual | special.get(name, {}))
        for name in names
    ]
    pipelines = {name: {"command": JOB} for name in names}
    for name in SHARED:
        pipelines[name] = {"command": SHARED_JOB, "idempotent": True, "max_windows": MAX_WINDOWS}
    for name in POOLED:
        pipelines[name]["pool"] = "source"
    product.define(*triggers, pools={"source": POOL_SIZE}, **pipelines)
    needs = {
        (name, hour): [(each, hour) for each in upstreams.get(name, [])]
        for name in LIMITS.keys() - {"Chain", "Ledger", "Day", "Live"}
        for hour in range(hours)
    }
    needs |= {("Chain", hour): [("Chain", hour - 1)] if hour else [] for hour in range(hours)}
    needs |= {("Ledger", hour): [("Hour", hour), ("Ledger", hour - 1)][: 1 + bool(hour)] for hour in range(hours)}
    return needs | {("Day", day): [("Hour", day + each) for each in range(24)] for day in range(0, hours, 24)}


class Progress:
    """Follows the trace, while the faults' timers run and dead processes are replaced."""

    def __init__(self, havoc, file):
        self.havoc, self.file, self.unread, self.finished = havoc, file, "", set()

    def count(self):
        *lines, self.unread = (self.unread + self.file.read()).split("\n")
        for word, name, time, *_ in map(str.split, lines):
            if name != "Live" and word == ("fail" if name == "Doomed" else "end"):
                self.finished.update((name, hour) for hour in hours_of(time))
        return len(self.finished)

    def wait(self, condition):
        """False if the run stalls first."""
        count, stalls_at = self.count(), monotonic() + STALL_SECONDS
        while monotonic() < stalls_at:
            self.havoc.tend()
            if condition():
                return True
            sleep(0.02)
            if self.count() > count:
                count, stalls_at = self.count(), monotonic() + STALL_SECONDS
        return False


def read_results(product):
    runs = product.runs()
    return {(run["trigger"], hour_of(run["window_start"])): (run["status"], run["attempts"]) for run in runs}


def run(product, back_end, days, faults, seed=0):
    """Returns the counts of broken promises, facts about the run, and the output of the processes that misbehaved."""
    product.environment["TWMONITOR_LEASE_SECONDS"] = str(LEASE)
    (path := product.folder / "trace").touch()
    with ExitStack() as stack:
        havoc = (ClusterHavoc if back_end == "cluster" else Havoc)(product, stack, LEASE, seed)
        live_from = datetime.now(UTC).replace(microsecond=0) if back_end == "cluster" else None
        needs, progress = define(product, days, live_from), Progress(havoc, stack.enter_context(path.open()))
        past = len(needs)
        # Paced by progress, so that every fault lands while there is work left.
        while (struck := havoc.done.total()) < faults:
            if not progress.wait(lambda: progress.count() >= 0.85 * past * (struck + 1) / faults):
                break
            havoc.strike()
        for index in range((datetime.now(UTC) - live_from) // LIVE_PERIOD if live_from else 0):
            needs["Live", hour_of(str(live_from + index * LIVE_PERIOD))] = []
        results = {}

        def is_over():
            results.update(read_results(product))
            return all(results.get(window, [""])[0] in ("succeeded", "failed") for window in needs)

        # A doomed window may have lost its one attempt before it wrote anything.
        is_calm = struck == faults and progress.wait(lambda: progress.count() >= past - 24 * days)
        is_calm = is_calm and progress.wait(is_over)
        is_calm = is_calm and progress.wait(lambda: all(each.poll() is not None for each in havoc.leaving))
        results = results if is_calm else read_results(product)
        lives = read_lives(path.read_text())
        for life in lives:
            life.worker = havoc.pids[life.worker]
        rules = (needs, results, LIMITS, (POOLED, POOL_SIZE), ["Doomed"])
        unexcused = sum(judge(lives, *rules).values())
        excuse(lives, havoc.lost_claims, havoc.kept_claims())
        verdict = judge(lives, *rules)
        crashed = {*havoc.surprises, *(each for each in product.spawned if "Traceback" in each.output)}
        crashed |= {each for each in havoc.leaving if each.returncode and " is running" in each.output}
        stuck = [each for each in havoc.leaving if each.poll() is None]
    facts = {
        "windows": len(needs),
        "jobs": len(lives),
        "shared": sum(len(life.hours) > 1 for life in lives),
        "cut short": sum(not life.words & {"end", "fail"} for life in lives),
        "forgotten by a standby": sum(life.is_forgotten for life in lives),
        "findings excused by that": unexcused - sum(verdict.values()),
        "faults": havoc.done.total(),
        "while jobs ran": havoc.while_jobs_ran,
    }
    verdict |= {"stalled": int(not is_calm), "processes crashed": len(crashed), "would not stop": len(stuck)}
    outputs = [f"{each.log.name}, exit code {each.returncode}:\n{each.output}" for each in (*crashed, *stuck)]
    return verdict, facts | dict(havoc.done), outputs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("back_ends", nargs="*", default=BACK_ENDS)
    parser.add_argument("--days", type=int, default=35, help="each is 193 windows")
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", metavar="FOLDER", help="copy the trace and the processes' logs here")
    options, broken = parser.parse_args(), False
    for back_end in options.back_ends:
        began = monotonic()
        with installation("embedded") as product:  # the faults bring their own servers
            try:
                verdict, facts, outputs = run(product, back_end, options.days, options.faults, options.seed)
            finally:
                if options.keep:
                    shutil.copytree(product.folder, Path(options.keep, back_end), symlinks=True)
        print(f"{back_end}, in {monotonic() - began:.0f} s: {facts}\n  {verdict}", *outputs, sep="\n", flush=True)
        broken |= any(verdict.values())
    sys.exit(broken)


if __name__ == "__main__":
    main()
