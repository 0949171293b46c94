"""Takes each step in the engine and in the model, and notes what the jobs really read and wrote."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from itertools import count

import time_machine
from django.db import transaction
from hypothesis.stateful import (
    RuleBasedStateMachine,
)

from tests.support.outcomes import FATAL, NOT_READY, SKIPPED
from tests.support.world import FAILURE, START, World
from tests.windows.promises.model import Model
from windows.definitions.parameters import MASK
from windows.engine import scheduler
from windows.engine.deadlines import overdue
from windows.engine.locks import lock_triggers
from windows.engine.opening import open_due
from windows.engine.waiting import check_unchecked, triggers_with_unchecked_runs
from windows.models import Batch, Reason, Window
from windows.models import Trigger as StoredTrigger
from windows.operations import (
    finish_batch,
)
from windows.runners.job import SUCCESS, Outcome

INSTANT = timedelta(microseconds=1)  # so that no attempt begins at the very moment that anything ends
OUTCOMES = {"succeeded": SUCCESS, "failed": FAILURE, "not_ready": NOT_READY, "skipped": SKIPPED, "fatal": FATAL}
OUTCOMES["check"] = Outcome.failure(Reason.CHECK, "rows is 0.")  # of a shared job, for only some of its windows


class Lockstep(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.stack.enter_context(transaction.atomic())
        self.stack.callback(transaction.set_rollback, True)
        self.world = World(self.stack.enter_context(time_machine.travel(START, tick=False)))
        self.model = Model()
        self.workers = [self.world.new_worker() for _ in range(3)]
        self.jobs = {}  # live, by window
        self.zombies = []  # rescued, though their worker may yet report
        self.revoked = set()
        self.recorded = set()
        self.moments = count()
        self.began, self.ended, self.accepted, self.restated = {}, {}, {}, {}  # by window, for the law of staleness
        self.invalidated = {}
        self.data, self.read, self.accepted_data = {}, {}, {}  # what each holds, and all that there was at those times
        self.in_order = {}  # what each needed when it was claimed, which a shared job works on first
        self.claimed, self.unclaimed = {}, {}  # when each was last claimed, and what the law knew of it until then

    def teardown(self):
        self.stack.close()

    def _finished(self):
        return self.model.finished()

    def _cancel(self, window):
        self._settle()
        self.world.cancel(*window)
        self.model.cancel({window})

    def _settle(self):
        """Take the remaining steps of whatever was too large for one transaction, as the next ticks would."""
        while batch := Batch.objects.filter(pending__isnull=False).order_by("pk").first():
            finish_batch(batch)
        while unchecked := triggers_with_unchecked_runs():
            with lock_triggers(unchecked, self.world.now) as held:
                check_unchecked(held, held.graph[unchecked[0]])
        self.model.settle()

    def _tick(self, after):
        """The model opens every due window before it looks at a time-out, however many ticks that would take."""
        self._settle()
        self.world.traveller.shift(after)
        while due := StoredTrigger.objects.filter(next_due_at__lte=self.world.now).first():
            with lock_triggers([due.pk], self.world.now) as held:
                open_due(held, held.graph[due.pk], scheduler.STEP)
        self.world.tick()
        while overdue(self.world.now):
            self.world.tick()

    def _claim(self, worker):
        self._settle()
        self.world.traveller.shift(INSTANT)
        job = self.world.claim(self.workers[worker])
        if job is None:
            assert not any(map(self.model.must_start, self.model.runs)), "a run that may start was not claimed"
            assert not self.model.must_refresh(), "a refresh that is due was not claimed"
            return None
        return self._claimed(job)

    def _claimed(self, job):
        windows, name = self.world.windows_of(job), job.trigger_name
        self.model.open(name, until=self.world[name].next_index)  # a claim may open a backfill's next windows
        self.model.settle()
        assert not self.jobs.keys() & windows, "two live attempts"
        self._refresh([window for window in windows if self.model.state(window) == "succeeded"], windows)
        assert self.model.may_start(windows[0]), "started with a range unmet, over a limit or while stopped"
        assert self.model.must_start(windows[0]) or self.world.window(*windows[0]).urgent, "a paused backlog went on"
        assert len(windows) == 1 or self._may_share(windows), "windows shared a job that may not"
        assert not self._may_share([*windows, (name, windows[-1][1] + 1)]), "a window that could join was left out"
        self.model.begin(windows)
        for window in windows:
            self.jobs[window] = job
            self._begin(window)
        self.world.traveller.shift(INSTANT)
        return windows[0]

    def _refresh(self, windows, job):
        assert not (windows and any(map(self.model.must_start, self.model.runs))), "a refresh went ahead of a run"
        assert all(self.model.may_refresh(window, job) for window in windows), "a refresh started that may not"
        for window in windows:
            self.model.refresh(window)

    def _may_share(self, windows):
        rows = Window.objects.filter(trigger__name=windows[0][0], index__in=[index for _, index in windows])
        return self.model.may_share(windows) and len(set(rows.values_list("batch", "urgent", "lane"))) == 1

    def _begin(self, window):
        restated = {each for each, inputs in self.restated.items() if window in inputs}
        self.unclaimed[window] = self.began.get(window), self.read.get(window), restated
        self.began[window] = self.claimed[window] = next(self.moments)
        self.read[window] = dict(self.data)
        if window in self.model.replaced:
            self._note_restated(window)
        self.in_order[window] = set(self.model.needs(window))

    def _note_restated(self, window):
        for each in self.model.needing(window, self.model.elsewhere()):
            self.restated.setdefault(each, {}).setdefault(window, self.data.get(window))

    def _wrote(self, window, is_met, fingerprint=None):
        """What a job writes with no fingerprint is like nothing else, and so is what is read while it writes."""
        self.ended[window] = now = next(self.moments)
        self.data[window] = fingerprint or now
        for reader, read in self.read.items():
            if reader in self.jobs or self.ended.get(reader, -1) > self.began[window]:
                read.pop(window, None)
        if is_met and not self.model.runs[window].again:
            is_same = fingerprint is not None and fingerprint == self.model.fingerprints.get(window)
            assert bool(self.world.window(*window).unchanged) == is_same
        self.model.end_rewrite(window, is_met, fingerprint)

    def _wrote_nothing(self, window):
        """For the law, this attempt never was."""
        self.began[window], self.read[window], restated = self.unclaimed[window]
        if self.began[window] is None:
            del self.began[window], self.read[window]
        for each in self.restated.keys() - restated:
            self.restated[each].pop(window, None)

    def _is_as_seen(self, seen, window):
        return window in seen and seen[window] == self.data[window]

    def _take(self, job):
        windows = self.world.windows_of(job)
        for window in windows:
            del self.jobs[window]
        return windows

    def _finish(self, window, how):
        windows = self._take(job := self.jobs[window])
        outcome, fingerprint = self._answer(how)
        if len(windows) > 1 and how in ("succeeded", "check"):
            self._finish_each(job, windows, how)
        else:
            assert self.world.finish(job, outcome)
            if len(windows) > 1:
                self._came_to_nothing(windows, how)
            else:
                self._ended(window, how, fingerprint)
        self.model.settle()

    def _answer(self, how):
        """An outcome, and its fingerprint if that counts: every outcome gives one, and only a real success's may."""
        fingerprint = next(self.fingerprints)
        outcome = replace(OUTCOMES[how], outputs={"fingerprint": fingerprint} if fingerprint else {})
        return outcome, fingerprint if how == "succeeded" and fingerprint != MASK else None

    def _ended(self, window, how, fingerprint=None):
        if how == "not_ready":
            self._wrote_nothing(window)
        else:
            self._wrote(window, how in ("succeeded", "skipped"), fingerprint)
        self.model.finish(window, how)

    def _came_to_nothing(self, windows, how):
        if len(windows) == 1:
            return self._ended(windows[0], how)
        for window in windows:
            self._wrote(window, is_met=False)
        return self.model.give_up_sharing(windows, how)

    def _finish_each(self, job, windows, how):
        """A shared job succeeds, with a fingerprint of its own and one for each window. Some may fail their check."""
        hows = {window: how if next(self.moments) % 3 == 0 else "succeeded" for window in windows}
        answers = {window: self._answer(hows[window]) for window in windows}
        by_window = {start: answers[window][0] for start, window in zip(job.starts, windows, strict=True)}
        by_window = {start: outcome for start, outcome in by_window.items() if outcome != SUCCESS}
        assert self.world.finish(job, replace(SUCCESS, outputs={"fingerprint": "a"}, by_window=by_window))
        unmet = set()
        for window in windows:
            is_behind = bool(unmet.intersection(self.model.needs(window)))
            if is_behind:
                self._wrote(window, is_met=False)
                self.model.put_back(window)
            else:
                self._ended(window, hows[window], answers[window][1])
            if is_behind or hows[window] == "check":
                unmet.add(window)
        for window in windows:
            self.read[window] |= {each: self.data[each] for each in self.in_order[window].intersection(windows)}
