"""What the engine should do, said again as plainly as possible: window by window, in whole hours, with no database.

It shares no code with the product. A window is named by (trigger name, index).
"""

from dataclasses import dataclass, field
from itertools import count

TIMEOUT = 5.5  # hours. Never a whole number, so that a time-out and a retry never fall in one tick.


@dataclass
class Trigger:
    start: int
    period: int
    limit: int
    retries: int
    idempotent: bool
    needs: list  # of (upstream name, offset, size or None)
    windows: int
    pooled: bool
    started: bool = False
    opened: int = 0


@dataclass
class Run:
    state: str = "pending"  # or running, retrying, succeeded, failed, cancelled
    attempts: int = 0
    failures: int = 0
    losses: int = 0
    cancelling: bool = False
    timed_out: bool = False
    waived: bool = False
    again: bool = False  # to be rerun as soon as its attempt ends
    waiting: bool = False
    deadline: float | None = None
    earlier: "Run | None" = None

    @property
    def finished(self):
        return self.state in ("succeeded", "failed", "cancelled")


@dataclass
class Model:
    triggers: dict = field(default_factory=dict)
    runs: dict = field(default_factory=dict)
    now: float = 0
    pool_size: int = 2
    outdated: set = field(default_factory=set)
    accepted: set = field(default_factory=set)
    waived_ahead: set = field(default_factory=set)

    def needs(self, window):
        name, index = window
        trigger = self.triggers[name]
        start = trigger.start + index * trigger.period
        for upstream_name, offset, size in trigger.needs:
            upstream = self.triggers[upstream_name]
            first, last = start + offset, start + offset + (size or trigger.period)
            last = min(last, start) if upstream is trigger else last
            for each in count():
                begins = upstream.start + each * upstream.period
                if begins >= last:
                    break
                if begins + upstream.period > first:
                    yield upstream_name, each

    def state(self, window):
        return self.runs[window].state if window in self.runs else None

    def unmet(self, window):
        return {each for each in self.needs(window) if self.state(each) != "succeeded"}

    def running(self, name):
        return sum(run.state == "running" for (each, _), run in self.runs.items() if each == name)

    def may_start(self, window):
        trigger = self.triggers[window[0]]
        has_room = trigger.started and self.running(window[0]) < trigger.limit
        in_pool = sum(self.running(name) for name, each in self.triggers.items() if each.pooled)
        has_room = has_room and (not trigger.pooled or in_pool < self.pool_size)
        return has_room and self.state(window) == "pending" and not self.unmet(window)

    def is_blocked(self, window):
        run = self.runs.get(window)
        return bool(run and (run.state == "pending" or run.timed_out) and self.unmet(window))

    def root_causes(self, window):
        causes, seen, pending = {}, set(), [window]
        while pending:
            for each in self.unmet(pending.pop()) - seen:
                seen.add(each)
                if self.is_blocked(each):
                    pending.append(each)
                else:
                    causes[each] = self.cause(each)
        return causes

    def cause(self, window):
        trigger, state = self.triggers[window[0]], self.state(window)
        if state in ("failed", "cancelled"):
            return state
        if window[1] >= trigger.windows:
            return "ended"
        if not trigger.started and state != "running":
            return "stopped"
        return "in_progress" if self.is_due(window) else "not_due"

    def is_due(self, window):
        trigger = self.triggers[window[0]]
        return trigger.start + (window[1] + 1) * trigger.period <= self.now

    def behind(self, windows, passes):
        """The windows that pass and need one of `windows`, directly or by way of each other."""
        reached = set(windows)
        while more := {each for each in self.runs.keys() - reached if passes(each) and reached & set(self.needs(each))}:
            reached |= more
        return reached - set(windows)

    def impact(self, windows):
        return self.behind(windows, lambda each: self.runs[each].waiting or self.runs[each].timed_out)

    def timed_out_behind(self, windows):
        return {each for each in self.impact(windows) if self.runs[each].timed_out}

    def built_from(self, windows):
        reached = self.behind(windows, lambda each: not self.runs[each].waived)
        return {each for each in reached if self.runs[each].finished or self.state(each) == "running"}

    def stale(self):
        def can_be(window):
            return self.state(window) == "succeeded" and not self.runs[window].waived and window not in self.accepted

        directly = set(filter(can_be, self.outdated))
        return directly | self.behind(directly, can_be)

    def settle(self):
        for window, run in self.runs.items():
            waiting = run.state == "pending" and bool(self.unmet(window))
            if waiting and not run.waiting:
                run.deadline = self.now + TIMEOUT
            run.waiting = waiting

    def tick(self, hours):
        self.now += hours
        for name, trigger in self.triggers.items():
            while trigger.started and trigger.opened < trigger.windows and self.is_due((name, trigger.opened)):
                waived = (name, trigger.opened) in self.waived_ahead
                self.runs[name, trigger.opened] = Run("succeeded", waived=True) if waived else Run()
                trigger.opened += 1
        for run in self.runs.values():
            run.state = "pending" if run.state == "retrying" else run.state
        self.settle()
        for window, run in self.runs.items():
            if run.waiting and self.triggers[window[0]].started and run.deadline <= self.now:
                run.deadline = self.now + TIMEOUT
                if set(self.root_causes(window).values()) - {"in_progress", "not_due"}:
                    run.state, run.timed_out = "failed", not run.attempts

    def begin(self, window):
        run = self.runs[window]
        run.state, run.attempts = "running", run.attempts + 1
        self.outdated = self.outdated - {window} | {each for each in self.runs if window in set(self.needs(each))}
        self.accepted -= {window} | self.behind({window}, lambda each: True)

    def finish(self, window, how):
        run, trigger = self.runs[window], self.triggers[window[0]]
        if how == "succeeded":
            run.state = how
        elif run.cancelling:
            run.state = "cancelled"
        elif run.again:
            run.state = "failed"
        elif how == "lost" and trigger.idempotent and run.losses < 3:
            run.state, run.losses = "pending", run.losses + 1
        elif run.failures < trigger.retries:
            run.state, run.failures = "retrying", run.failures + 1
        else:
            run.state = "failed"
        if run.again:
            self.runs[window] = Run(earlier=run)

    def rerun(self, windows):
        for window in windows | self.timed_out_behind({each for each in windows if self.state(each) != "succeeded"}):
            if self.state(window) == "running":
                self.runs[window].again = True
            else:
                self.runs[window] = Run(earlier=self.runs[window])

    def may_waive(self, window):
        if window in self.runs:
            return self.state(window) not in ("running", "succeeded")
        return window[1] < self.triggers[window[0]].windows and self.is_due(window) and window not in self.waived_ahead

    def waive(self, windows):
        self.waived_ahead |= windows - self.runs.keys()
        for window in windows & self.runs.keys():
            self.runs[window] = Run(
                "succeeded", attempts=0 if self.runs[window].finished else self.runs[window].attempts, waived=True
            )
        self.unblock(windows & self.runs.keys())

    def accept(self, windows):
        self.outdated -= windows
        self.accepted |= windows

    def cancel(self, windows):
        for window in windows:
            run = self.runs[window]
            if run.state == "running":
                run.cancelling, run.again = True, False
            elif run.earlier and not run.attempts:
                self.runs[window] = run.earlier
            else:
                run.state = "cancelled"
        self.unblock({window for window in windows if self.state(window) == "succeeded"})

    def unblock(self, windows):
        self.settle()
        self.rerun(self.timed_out_behind(windows))

    def start(self, name):
        trigger = self.triggers[name]
        if not trigger.started:
            windows = {(name, index) for index in range(trigger.windows)}
            stopped = {each for each in windows if self.state(each) != "succeeded" and self.cause(each) == "stopped"}
            trigger.started = True
            for window in windows & self.runs.keys():
                self.runs[window].deadline = self.now + TIMEOUT
            self.unblock(stopped)

    def extend(self, name, more):
        trigger = self.triggers[name]
        trigger.windows += more
        self.unblock({(name, trigger.windows - 1 - each) for each in range(more)})

    def depend(self, name, needs):
        if needs != self.triggers[name].needs:
            self.triggers[name].needs = needs
            self.settle()
            self.rerun({window for window, run in self.runs.items() if window[0] == name and run.timed_out})
