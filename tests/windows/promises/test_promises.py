"""Random graphs, driven through everything that can happen, and compared with the model after every step."""

from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from fractions import Fraction

import pytest
import time_machine
from django.db import transaction
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.world import FAILURE, HOUR, START, World
from tests.windows.promises.model import TIMEOUT, Model, Trigger
from windows.diagnosis import Survey, root_causes, stale_windows
from windows.diagnosis.causes import impact_of
from windows.engine.leases import end_lease
from windows.models import Attempt, PastRun, Window
from windows.models import Trigger as StoredTrigger
from windows.operations import accept, plan_cancel, plan_rerun, plan_waive
from windows.refusal import Refusal
from windows.runners.job import SUCCESS

NAMES = "ABCD"
names = st.sampled_from(NAMES)
picks = st.integers(0, 50)
sizes = st.none() | st.integers(1, 4)
ranges = st.builds(lambda first, length: range(first, first + length), st.integers(0, 4), st.integers(1, 6))


def needs_of(name):
    """A trigger depends only on earlier letters and on its own past, so there is never a cycle."""
    choices = st.tuples(st.just(name), st.integers(-3, -1), sizes)
    if earlier := NAMES[: NAMES.index(name)]:
        choices = st.tuples(st.sampled_from(earlier), st.integers(-2, 1), sizes) | choices
    return st.lists(choices, min_size=1 if earlier else 0, max_size=2)


def triggers(name):
    return st.builds(
        Trigger,
        start=st.integers(0, 1),
        period=st.sampled_from([1, 1, 2, 3]),
        limit=st.integers(1, 3),
        retries=st.integers(0, 1),
        idempotent=st.booleans(),
        pooled=st.booleans(),
        needs=needs_of(name),
        windows=st.sampled_from([6, 6, 3]),
    )


def spelled(needs):
    return [
        (name, *(f"{'-' * (hours < 0)}PT{abs(hours)}H" for hours in rest if hours is not None)) for name, *rest in needs
    ]


def pick(choices, number):
    return sorted(choices)[number % len(choices)]


class Promises(RuleBasedStateMachine):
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

    def teardown(self):
        self.stack.close()

    @initialize(
        graph=st.fixed_dictionaries({name: triggers(name) for name in NAMES}),
        head_start=st.sampled_from([20, 10, 4, 0]),
    )
    def define(self, graph, head_start):
        self.model.triggers = graph
        self.world.pool("erp", self.model.pool_size)
        for name, trigger in sorted(graph.items()):
            self.world.trigger(
                name,
                *spelled(trigger.needs),
                start_time=START + trigger.start * HOUR,
                interval=trigger.period,
                max_concurrency=trigger.limit,
                retry_count=trigger.retries,
                dependency_timeout=TIMEOUT * HOUR,
                idempotent=trigger.idempotent,
                pool="erp" if trigger.pooled else "",
                windows=trigger.windows,
            )
            self.model.start(name)
        self.tick(6)
        self.work(head_start * ["succeeded"])

    @rule(hours=st.sampled_from([1, 3, 6]))
    def tick(self, hours):
        # Rescues and retries happen in short ticks of their own, and windows and time-outs in the long one.
        for minutes in (1, 1, 60 * hours - 2):
            self.world.tick(timedelta(minutes=minutes))
            self.model.tick(Fraction(minutes, 60))
            for window, job in list(self.jobs.items()):
                if job.worker_id in self.revoked:
                    self.zombies.append(self.jobs.pop(window))
                    self.model.finish(window, "lost")
            self.model.settle()

    @rule(workers=st.lists(st.integers(0, 2), min_size=1, max_size=4))
    def claim(self, workers):
        for worker in workers:
            self._claim(worker)

    @precondition(lambda self: self.jobs)
    @rule(number=picks, how=st.sampled_from(["succeeded", "failed"]))
    def report(self, number, how):
        self._finish(pick(self.jobs, number), how)

    @rule(results=st.lists(st.sampled_from(["succeeded", "succeeded", "failed"]), min_size=1, max_size=6))
    def work(self, results):
        for how in results:
            if window := self._claim(0):
                self._finish(window, how)

    @precondition(lambda self: self.jobs)
    @rule(worker=st.integers(0, 2))
    def lose_worker(self, worker):
        end_lease(self.workers[worker].worker_id)
        self.revoked.add(self.workers[worker].worker_id)
        self.workers[worker] = self.world.new_worker()

    @precondition(lambda self: self.zombies)
    @rule()
    def report_too_late(self):
        assert not self.world.finish(self.zombies.pop()), "a result was taken after the rescue"

    @precondition(lambda self: self.model.runs)
    @rule(number=picks, action=st.sampled_from(["rerun", "cancel"]))
    def act_on_one(self, number, action):
        window = pick(self.model.runs, number)
        if self.model.runs[window].finished == (action == "rerun"):
            getattr(self.world, action)(*window)
            getattr(self.model, action)({window})
        else:
            with pytest.raises(Refusal):
                getattr(self.world, action)(*window)

    @rule(selection=st.dictionaries(names, ranges, min_size=1), action=st.sampled_from(["rerun", "cancel"]))
    def act_on_many(self, selection, action):
        plan = {"rerun": plan_rerun, "cancel": plan_cancel}[action](self.world.select(**selection), self.world.now)
        selected = {(name, index) for name, indexes in selection.items() for index in indexes} & self.model.runs.keys()
        windows = {window for window in selected if self.model.runs[window].finished == (action == "rerun")}
        assert (self.world.named(plan.windows), self.world.named(plan.skipped)) == (windows, selected - windows)
        if windows:
            self.world.carry_out(plan)
            getattr(self.model, action)(windows)

    @precondition(lambda self: self._finished())
    @rule(number=picks)
    def rerun_with_downstream(self, number):
        name, index = window = pick(self._finished(), number)
        plan = plan_rerun(self.world.select(**{name: range(index, index + 1)}), self.world.now, downstream=True)
        built = self.model.built_from({window})
        assert self.world.named(plan.downstream) == built
        self.world.carry_out(plan)
        self.model.rerun({window} | built)

    @precondition(lambda self: self._finished())
    @rule(number=picks)
    def rerun_and_work(self, number):
        # Inputs of an accepted window first: chance alone seldom goes back to them.
        inputs = {each for window in self.model.accepted for each in self.model.needs(window)}
        window = pick(inputs.intersection(self._finished()) or self._finished(), number)
        self.world.rerun(*window)
        self.model.rerun({window})
        self.model.settle()
        self.work(["succeeded"])

    @rule(name=names, indexes=ranges)
    def waive(self, name, indexes):
        plan = plan_waive(self.world.select(**{name: indexes[:2]}), self.world.now, "Gone for good.")
        windows = {(name, index) for index in indexes[:2] if self.model.may_waive((name, index))}
        assert self.world.named(plan.windows) == windows
        if windows:
            self.world.carry_out(plan)
            self.model.waive(windows)

    @precondition(lambda self: self.model.stale())
    @rule(number=picks)
    def accept(self, number):
        name, index = window = pick(self.model.stale(), number)
        accept(self.world.select(**{name: range(index, index + 1)}), "tester", self.world.now)
        self.model.accept({window})

    @rule(name=names)
    def stop_or_start(self, name):
        if self.model.triggers[name].started:
            self.world.stop(name)
            self.model.triggers[name].started = False
        else:
            self.world.start(name)
            self.model.start(name)

    @rule(name=names, data=st.data(), what=st.sampled_from(["limit", "needs", "end", "pool"]))
    def edit(self, name, data, what):
        trigger = self.model.triggers[name]
        if what == "limit":
            trigger.limit = data.draw(st.integers(1, 3))
            self.world.edit(name, max_concurrency=trigger.limit)
        elif what == "pool":
            self.model.pool_size = data.draw(st.integers(1, 3))
            self.world.pool("erp", self.model.pool_size)
        elif what == "needs":
            self.model.depend(name, data.draw(needs_of(name)))
            self.world.edit(name, needs=spelled(trigger.needs))
        else:
            self.model.extend(name, 2)
            self.world.edit(name, end_time=START + (trigger.start + trigger.windows * trigger.period) * HOUR)

    @invariant()
    def every_window_is_where_the_model_has_it(self):
        self.model.settle()
        rows = list(Window.objects.values_list("trigger__name", "index", "status", "attempts"))
        plain = {"ready": "pending", "queued": "pending"}
        assert {(name, index): (plain.get(status, status), attempts) for name, index, status, attempts in rows} == {
            window: ("waiting" if run.waiting else run.state, run.attempts) for window, run in self.model.runs.items()
        }
        counts = Counter((name, status) for name, _, status, _ in rows)
        unmet = Counter(name for name, _, status, _ in rows if status != "succeeded")
        assert dict(StoredTrigger.objects.values_list("name", "unmet_rows")) == {name: unmet[name] for name in NAMES}
        for name, trigger in self.model.triggers.items():
            free = max(trigger.limit - counts[name, "running"], 0) if trigger.started else 0
            assert counts[name, "queued"] == min(free, counts[name, "queued"] + counts[name, "ready"])

    @invariant()
    def no_recorded_result_ever_changes(self):
        attempts = set(Attempt.objects.values_list("id", "status", "reason"))
        assert {pk for pk, status, _ in attempts if status == "running"} == {
            job.attempt_id for job in self.jobs.values()
        }
        runs = {row for model in (Window, PastRun) for row in model.objects.values_list("run_id", "status", "detail")}
        results = {row for row in attempts | runs if row[1] in ("succeeded", "failed", "cancelled")}
        assert self.recorded <= results
        self.recorded = results

    @invariant()
    def stale_marks_root_causes_and_impact_are_those_found_by_brute_force(self):
        self.model.settle()
        survey = Survey(self.world.now)
        triggers = {trigger.name: trigger for trigger in survey.graph.values()}
        assert self.world.named(stale_windows(survey), survey.graph) == self.model.stale()
        for window in filter(self.model.is_blocked, self.model.runs):
            causes = root_causes(survey, triggers[window[0]], window[1])
            found = {(cause.trigger.name, index): cause.reason for cause in causes for index in cause.windows}
            assert found == self.model.root_causes(window)
        for name, index in (window for window, run in self.model.runs.items() if run.state == "failed"):
            behind = impact_of(survey, triggers[name], index)
            assert self.world.named(behind, survey.graph) == self.model.impact({(name, index)})

    def _finished(self):
        return [window for window, run in self.model.runs.items() if run.finished]

    def _claim(self, worker):
        job = self.world.claim(self.workers[worker])
        if job is None:
            assert not any(map(self.model.may_start, self.model.runs)), "a run that may start was not claimed"
            return None
        window = self.world.window_of(job)
        assert window not in self.jobs, "two live attempts"
        assert self.model.may_start(window), "started with a range unmet, over a limit or while stopped"
        self.jobs[window] = job
        self.model.begin(window)
        return window

    def _finish(self, window, how):
        assert self.world.finish(self.jobs.pop(window), SUCCESS if how == "succeeded" else FAILURE)
        self.model.finish(window, how)
        self.model.settle()


def test_the_engine_does_what_the_model_does(db, pytestconfig):
    examples = pytestconfig.getoption("--histories")
    run_state_machine_as_test(
        Promises, settings=settings(max_examples=examples, stateful_step_count=40, phases=[Phase.generate])
    )
