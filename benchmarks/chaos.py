"""A chain, a fan-in and a diamond, run while processes and servers fail: python -m benchmarks.chaos"""

import argparse
import random
import signal
import sys
from collections import Counter
from threading import Timer
from time import perf_counter

from benchmarks.rig import BACK_ENDS, installation
from benchmarks.trace import judge, read_lives
from tests.support.product import trigger
from tests.support.waiting import wait_until

LEASE = 3
LIMITS = {"Chain": 3, "Hour": 4, "Day": 2, "Top": 3, "Left": 2, "Right": 2, "Bottom": 3}
POOLED, POOL_SIZE = ("Hour", "Left", "Right"), 4
# The job's work is done by a child. One first attempt in a hundred outlasts the lease, so that a child which survived
# its worker would still be writing when the retry began.
JOB = f"""
say() {{ echo "$1 $TW_TRIGGER $TW_WINDOW_START $TW_ATTEMPT $$" >> trace; }}
say begin
beats=1
case "$TW_ATTEMPT $TW_RUN_ID" in "1 0"[012]*) beats={LEASE * 20};; esac
(while [ $beats -gt 0 ]; do sleep 0.07; say alive; beats=$((beats - 1)); done) &
wait
say end
"""


def define(product, days):
    """Returns what each window needs, worked out here and not by the product."""
    hours = 24 * days
    upstreams = {"Chain": [("self", "-01:00:00")], "Day": ["Hour"], "Left": ["Top"], "Right": ["Top"]}
    upstreams["Bottom"] = ["Left", "Right"]
    retries = {"count": 1000, "intervalInSeconds": 0}
    triggers = [
        trigger(
            name,
            *upstreams.get(name, []),
            windows=hours,
            interval=24 if name == "Day" else 1,
            maxConcurrency=limit,
            retryPolicy=retries,
        )
        for name, limit in LIMITS.items()
    ]
    pipelines = dict.fromkeys(LIMITS, JOB) | {name: {"command": JOB, "pool": "source"} for name in POOLED}
    product.define(*triggers, pools={"source": POOL_SIZE}, **pipelines)
    needs = {
        (name, hour): [(each, hour) for each in upstreams.get(name, [])]
        for name in LIMITS.keys() - {"Chain", "Day"}
        for hour in range(hours)
    }
    needs |= {("Chain", hour): [("Chain", hour - 1)] if hour else [] for hour in range(hours)}
    return needs | {("Day", day): [("Hour", day + each) for each in range(24)] for day in range(0, hours, 24)}


class Havoc:
    def __init__(self, product, back_end, seed):
        self.product, self.random, self.timers, self.done = product, random.Random(seed), [], Counter()
        if back_end == "cluster":
            self.commands = 3 * [("worker", "--slots", 6)] + 2 * [("scheduler",)]
            self.faults = [self.kill, self.freeze, self.flush_redis, self.restart_redis, self.restart_postgres]
            self.faults += 2 * [self.kill, self.freeze]
        else:
            self.commands, self.faults = 3 * [("drain", "--slots", 6)], [self.kill]
        self.processes = [product.spawn(*command) for command in self.commands]

    def strike(self):
        fault = self.faults[self.done.total() % len(self.faults)]
        fault()
        self.done[fault.__name__] += 1

    def kill(self):
        position = self.random.randrange(len(self.processes))
        self.processes[position].kill()
        self.processes[position].wait()
        self.processes[position] = self.product.spawn(*self.commands[position])

    def freeze(self):
        process = self.random.choice(self.processes)
        process.send_signal(signal.SIGSTOP)
        self.timers.append(Timer(self.random.uniform(0.1, 2) * LEASE, process.send_signal, [signal.SIGCONT]))
        self.timers[-1].start()

    def flush_redis(self):
        self.product.redis.client().flushall()

    def restart_redis(self):
        self.product.redis.stop(signal.SIGKILL)
        self.product.redis.start()

    def restart_postgres(self):
        self.product.postgres.stop(self.random.choice([signal.SIGINT, signal.SIGQUIT]))  # SIGQUIT is a crash
        self.product.postgres.start()

    def calm(self):
        for timer in self.timers:
            timer.join()


def run(product, back_end, days, faults, seed=0):
    """Returns the counts of broken promises, and facts about the run."""
    product.environment["TWMONITOR_LEASE_SECONDS"] = str(LEASE)
    needs, path = define(product, days), product.folder / "trace"
    path.touch()
    havoc = Havoc(product, back_end, seed)
    for number in range(1, faults + 1):
        # Paced by progress, so that every fault lands while there is work left.
        target = 0.9 * len(needs) * number / faults
        wait_until(lambda target=target: path.read_bytes().count(b"\nend ") >= target, timeout=120, what="progress")
        havoc.strike()
    havoc.calm()
    wait_until(lambda: path.read_bytes().count(b"\nend ") >= len(needs), timeout=300, what="the last jobs")
    wait_until(lambda: len(product.runs("--status", "succeeded")) == len(needs), timeout=300, what="the last results")
    crashed = [process.output for process in product.spawned if "Traceback" in process.output]
    crashed += [process.output for process in havoc.processes if process.poll()]
    lives = read_lives(path.read_text())
    facts = {"windows": len(needs), "attempts": len(lives), "cut short": sum(not life.ended for life in lives)}
    return (
        judge(lives, needs, LIMITS, (POOLED, POOL_SIZE)) | {"processes crashed": len(crashed)},
        facts | dict(havoc.done),
        crashed,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("back_ends", nargs="*", default=BACK_ENDS)
    parser.add_argument("--days", type=int, default=35, help="each is 145 windows")
    parser.add_argument("--faults", type=int, default=108)
    parser.add_argument("--seed", type=int, default=0)
    options, broken = parser.parse_args(), False
    for back_end in options.back_ends:
        began = perf_counter()
        with installation(back_end) as product:
            verdict, facts, crashed = run(product, back_end, options.days, options.faults, options.seed)
        print(f"{back_end}, in {perf_counter() - began:.0f} s: {facts}\n  {verdict}", *crashed, sep="\n")
        broken |= any(verdict.values())
    sys.exit(broken)


if __name__ == "__main__":
    main()
