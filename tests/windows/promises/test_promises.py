"""Random graphs, driven through everything that can happen, and compared with the model after every step."""

from collections import Counter
from datetime import timedelta
from fractions import Fraction
from itertools import cycle

import pytest
from django.db.models import Q
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.world import HOUR, START
from tests.windows.promises.lockstep import INSTANT, OUTCOMES, Lockstep
from tests.windows.promises.model import SCHEDULE, TIMEOUT, Trigger
from windows.definitions.parameters import MASK
from windows.diagnosis import StatusSnapshot, root_causes, stale_windows
from windows.diagnosis.causes import impact_of
from windows.engine.leases import end_lease
from windows.models import Attempt, PastRun, Pipeline, Reason, Window
from windows.models import Trigger as StoredTrigger
from windows.operations import (
    Only,
    accept,
    check_now,
    plan_accept,
    plan_cancel,
    plan_invalidate,
    plan_rerun,
    plan_waive,
    withdraw_waivers,
)
from windows.refusal import Refusal
from windows.runners.job import SUCCESS
from windows.timing import IndexSet

NAMES = "ABCD"
THRESHOLDS = {
    "windows.engine.candidates": ["FRONT"],
    "windows.engine.waiting": ["STEP"],
    "windows.engine.batch_steps": ["STEP"],
    "windows.engine.deadlines": ["STEP"],
    "windows.engine.scheduler": ["STEP", "_TRIGGERS_PER_TRANSACTION"],
    "windows.engine.staleness": ["_ROWS_AT_ONCE"],
    "windows.operations.editing": ["STEP"],
    "windows.engine.refreshing": ["_MAX_ROWS"],
    "windows.diagnosis.islands": ["FEW", "HEAD"],
    "windows.diagnosis.snapshot": ["FEW", "_MANY"],
    "windows.engine.marks": ["_SIZE"],
    "windows.models.window": ["_RANGES_PER_QUERY"],
}
IS_POLL = Q(reason=Reason.WITHDRAWN, refresh__isnull=False)  # the next one takes its place
SCHEDULED = {"frequency": "Day", "schedule": {"hours": SCHEDULE}}
names = st.sampled_from(NAMES)
picks = st.integers(0, 50)
outcomes = st.sampled_from(["succeeded"] * 4 + ["failed", "not_ready", *OUTCOMES])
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
        period=st.sampled_from([1, 1, 2, 3, None, None]),
        limit=st.integers(1, 3),
        retries=st.integers(0, 1),
        idempotent=st.booleans(),
        pooled=st.booleans(),
        needs=needs_of(name),
        windows=st.sampled_from([6, 6, 3]),
        first=st.sampled_from([0, 0, 1, 2]),
        max_windows=st.sampled_from([1, 1, 3, 6]),
        rerun_after=st.sampled_from([(), (), (8,), (2, 12)]),
        refreshes_stale=st.sampled_from([False, False, True]),
        failure_limit=st.sampled_from([None, 2, 2, 3]),
    )


def spelled(needs):
    return [
        (name, *(f"{'-' * (hours < 0)}PT{abs(hours)}H" for hours in rest if hours is not None)) for name, *rest in needs
    ]


def pick(choices, number):
    return sorted(choices)[number % len(choices)]


class Promises(Lockstep):
    @initialize(
        graph=st.fixed_dictionaries({name: triggers(name) for name in NAMES}),
        head_start=st.sampled_from([20, 10, 4, 0]),
        setback=st.lists(st.sampled_from(["check", "failed"]), max_size=4),
        fingerprints=st.lists(st.sampled_from(["a", "a", "a", "a", "b", MASK, None]), min_size=1, max_size=7),
    )
    def define(self, graph, head_start, setback, fingerprints):
        self.model.triggers, self.fingerprints = graph, cycle(fingerprints)
        self.world.pool("erp", self.model.pool_size)
        for name, trigger in sorted(graph.items()):
            trigger.idempotent |= bool(trigger.max_windows > 1 or trigger.rerun_after or trigger.refreshes_stale)
            self.world.trigger(
                name,
                *spelled(trigger.needs),
                start_time=START + trigger.start * HOUR,
                **{"interval": trigger.period} if trigger.period else SCHEDULED,
                max_concurrency=trigger.limit,
                retry_count=trigger.retries,
                dependency_timeout=TIMEOUT * HOUR,
                idempotent=trigger.idempotent,
                pool="erp" if trigger.pooled else "",
                windows=trigger.windows,
                max_windows=trigger.max_windows,
                rerun_after=[3600 * hours for hours in trigger.rerun_after] or None,
                refresh_stale_every=HOUR if trigger.refreshes_stale else None,
                stop_after_failures=trigger.failure_limit,
                start=False,
            )
            self.world.start(name, START + trigger.begins(trigger.first) * HOUR)
            trigger.opened = trigger.first
            self.model.start(name)
        self.tick(6)
        self.work(head_start * ["succeeded"])
        # Chance alone seldom fails a shared job that has dependents, or several windows in a row.
        for name, how in zip(sorted(graph, key=lambda name: -graph[name].max_windows), setback, strict=False):
            self.act_on_many({name: range(1000)}, "rerun")
            for _ in range(3):
                self.work([how])
                self.every_window_is_where_the_model_has_it()
                assert self.world.stale() == self.model.stale()

    @rule(hours=st.sampled_from([1, 3, 6]))
    def tick(self, hours):
        # Rescues and retries happen in short ticks of their own, and windows and time-outs in the long one.
        for minutes in (1, 1, 60 * hours - 2):
            self._tick(timedelta(minutes=minutes))
            self.model.tick(Fraction(minutes, 60))
            for job in dict.fromkeys(job for job in self.jobs.values() if job.worker_id in self.revoked):
                self.zombies.append(job)
                self._came_to_nothing(self._take(job), "lost")
            self.model.settle()
            self.model.note_refreshes()

    @rule(workers=st.lists(st.integers(0, 2), min_size=1, max_size=4))
    def claim(self, workers):
        for worker in workers:
            self._claim(worker)

    @rule(slots=st.integers(2, 5))
    def work_as_a_group(self, slots):
        self._settle()
        self.world.traveller.shift(INSTANT)
        for job in self.world.claim_for(slots, self.workers[0]):
            self._claimed(job)
        alone = [window for window, job in self.jobs.items() if not job.starts][:slots]
        assert self.world.finish_together([(self.jobs.pop(window), SUCCESS) for window in alone]) == len(alone)
        for window in alone:
            self._ended(window, "succeeded")
        self.model.settle()

    @precondition(lambda self: self.jobs)
    @rule(number=picks, how=st.sampled_from(list(OUTCOMES)))
    def report(self, number, how):
        self._finish(pick(self.jobs, number), how)

    @rule(results=st.lists(outcomes, min_size=1, max_size=6))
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
        window = pick(self.model.known(), number)
        if (window in self.model.finished()) == (action == "rerun"):
            getattr(self.world, action)(*window)
            getattr(self.model, action)({window})
        else:
            with pytest.raises(Refusal):
                getattr(self.world, action)(*window)

    @rule(selection=st.dictionaries(names, ranges, min_size=1), action=st.sampled_from(["rerun", "cancel"]))
    def act_on_many(self, selection, action):
        plan = {"rerun": plan_rerun, "cancel": plan_cancel}[action](self.world.select(**selection), self.world.now)
        selected = {(name, index) for name, indexes in selection.items() for index in indexes}
        fitting = selected & (
            self.model.finished() if action == "rerun" else self.model.known() - self.model.finished()
        )
        waived = fitting & self.model.waived() if len(selected) > 1 else set()
        windows, skipped = fitting - waived, selected & self.model.runs.keys() - fitting
        assert [self.world.named(each) for each in (plan.windows, plan.waived, plan.skipped)] == [
            windows,
            waived,
            skipped,
        ]
        if windows:
            self.world.execute_plan(plan)
            getattr(self.model, action)(windows)

    @precondition(lambda self: self._finished())
    @rule(number=picks, include_elsewhere=st.booleans(), meanwhile=st.lists(outcomes, max_size=4))
    def rerun_with_downstream(self, number, include_elsewhere, meanwhile):
        self._rerun_with_downstream(pick(self._finished(), number), include_elsewhere, meanwhile)

    def _rerun_with_downstream(self, window, include_elsewhere, meanwhile):
        name, index = window
        this = self.world.select(**{name: range(index, index + 1)})
        plan = plan_rerun(this, self.world.now, downstream=True, include_elsewhere=include_elsewhere)
        elsewhere = self.model.built_from({window}) & self.model.elsewhere()
        built = self.model.built_from({window}, set() if include_elsewhere else elsewhere)
        assert (self.world.named(plan.downstream), self.world.named(plan.elsewhere)) == (built - elsewhere, elsewhere)
        self._confirm_cascade(plan, {window} | built, meanwhile)

    @precondition(lambda self: self.model.stale())
    @rule(include_elsewhere=st.booleans(), meanwhile=st.lists(outcomes, max_size=4))
    def rerun_all_stale(self, include_elsewhere, meanwhile):
        everything = self.world.select(**dict.fromkeys(NAMES, range(1000)))
        plan = plan_rerun(everything, self.world.now, only=Only.STALE, include_elsewhere=include_elsewhere)
        # What is stale only through history that the plan leaves would find the same inputs again.
        windows = self.model.stale(set() if include_elsewhere else self.model.stale() & self.model.elsewhere())
        built, names = self.model.built_from(windows), {name for name, _ in windows}
        running = {each for each in built if each[0] in names and self.model.state(each) == "running"}
        windows |= self.model.built_from(windows, built - running | self.model.elsewhere())
        assert self.world.named(plan.targets) == windows
        if windows:
            self._confirm_cascade(plan, windows, meanwhile)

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

    @precondition(lambda self: self._finished())
    @rule(number=picks, results=st.lists(st.tuples(picks, outcomes), max_size=3))
    def rerun_the_inputs_of_one_together(self, number, results):
        """Chance alone seldom has two inputs of a window, and the window itself, running at once."""
        window = pick(self._finished(), number)
        inputs = sorted(self.model.finished().intersection(self.model.needs(window)))[:2]
        for each in [window, *inputs] if number % 2 else inputs:
            self._settle()
            if each in self.model.finished():
                self.world.rerun(*each)
                self.model.rerun({each})
                self._claim(0)
        for which, how in results:
            if self.jobs:
                self.report(which, how)

    @precondition(lambda self: any(trigger.max_windows > 1 for trigger in self.model.triggers.values()))
    @rule(number=picks, then=st.sampled_from([None, "cancel", "rerun", "lose"]), results=st.lists(outcomes, max_size=5))
    def rerun_all_of_a_trigger_that_shares(self, number, then, results):
        """Chance alone seldom does anything to a shared job while it runs."""
        name = pick([name for name, trigger in self.model.triggers.items() if trigger.max_windows > 1], number)
        self._settle()
        self.act_on_many({name: range(1000)}, "rerun")
        window = self._claim(1)
        if window is None:
            return
        member = pick(self.model.runs[window].job, number)
        if then == "cancel":
            self._cancel(member)
        elif then == "rerun" and (inputs := self.model.finished().intersection(self.model.needs(member))):
            self._rerun_with_downstream(pick(inputs, number), False, [])
            self._settle()
        elif then == "lose":
            self.lose_worker(1)
            self.tick(1)
        if results and window in self.jobs:
            self._finish(window, results[0])
        self.work(results[1:])

    @precondition(lambda self: self._finished())
    @rule(number=picks, then=st.sampled_from([None, "cancel", "cancel a poll", "wait", "rewire"]), data=st.data())
    def rerun_and_find_no_input(self, number, then, data):
        name, _ = window = pick(self._finished(), number)
        self._settle()
        self.world.rerun(*window)
        self.model.rerun({window})
        self.model.settle()
        stale, was_written = self.world.stale(), window in self.model.rewrites
        if self._claim(0) != window or self.jobs[window].starts:
            return
        if then == "rewire":
            self.edit(name, data, "needs")
        if then == "cancel a poll":
            self._cancel(window)
        self._finish(window, "not_ready")
        if then in (None, "wait") and not was_written:  # by an earlier attempt, which history then first hears of
            assert self.world.stale() == stale
        if then in ("cancel", "rewire"):
            self._cancel(window)
        if then == "wait":
            self.tick(6)
            self.work(3 * ["not_ready"])

    @precondition(lambda self: any(each.refreshes_stale or each.rerun_after for each in self.model.triggers.values()))
    @rule(number=picks, results=st.lists(outcomes, max_size=3))
    def change_an_input_and_let_refreshes_come_to_rest(self, number, results):
        """Chance alone seldom leaves a worker with nothing else to do."""
        self._settle()
        if self._finished():
            self.rerun_and_work(number)
        self.tick(1)
        self.work(results)
        for _ in range(200):
            if not (window := self._claim(0)):
                return
            self._finish(window, "succeeded")
        raise AssertionError("refreshes never came to rest")

    @precondition(lambda self: self.model.waiting_for_input())
    @rule(number=picks, is_alone=st.booleans())
    def check_for_input(self, number, is_alone):
        name, index = window = pick(self.model.waiting_for_input(), number)
        windows = {window} if is_alone else {each for each in self.model.waiting_for_input() if each[0] == name}
        arguments = self.world[name], index if is_alone else None, "tester", self.world.now
        if self.model.triggers[name].started:
            assert check_now(*arguments) == len(windows)
            self.model.check_now(windows)
        else:
            with pytest.raises(Refusal, match="Start it first"):
                check_now(*arguments)

    @rule(name=names, indexes=ranges, future=st.booleans())
    def waive(self, name, indexes, future):
        plan = plan_waive(self.world.select(**{name: indexes[:2]}), self.world.now, "Gone for good.", future=future)
        windows = {(name, index) for index in indexes[:2] if self.model.may_waive((name, index), future)}
        assert self.world.named(plan.windows) == windows
        if windows:
            self.world.execute_plan(plan)
            self.model.waive(windows)

    @precondition(lambda self: self.model.to_open_waived())
    @rule(number=picks)
    def withdraw_waiver(self, number):
        name, index = pick(self.model.to_open_waived(), number)
        windows = {(name, each) for each in (index - 1, index)} & self.model.to_open_waived()
        withdrawn = withdraw_waivers(self.world[name], IndexSet.between(index - 1, index + 1), "tester", self.world.now)
        assert {(name, each) for each in withdrawn} == windows
        self.model.waived_ahead -= windows

    @rule(name=names, indexes=ranges)
    def invalidate(self, name, indexes):
        selected = {(name, index) for index in indexes[:2]}
        plan = plan_invalidate(self.world.select(**{name: indexes[:2]}), self.world.now, "Wrong.")
        windows = {window for window in selected & self.model.known() if self.model.state(window) == "succeeded"}
        windows -= self.model.waived() if len(selected) > 1 else set()
        assert self.world.named(plan.windows) == windows
        if windows:
            self.world.traveller.shift(INSTANT)
            self.world.execute_plan(plan)
            self.model.invalidate(windows)
        for window in windows:  # as if a job had spoilt it
            self._note_restated(window)
            self.ended[window] = self.data[window] = self.invalidated[window] = next(self.moments)

    @precondition(lambda self: self.model.stale())
    @rule(number=picks, meanwhile=st.lists(outcomes, max_size=2))
    def accept(self, number, meanwhile):
        name, index = window = pick(self.model.stale(), number)
        plan = plan_accept(self.world.select(**{name: range(index, index + 1)}), self.world.now)
        shown = next(self.moments)
        self.work(meanwhile)
        ran = {each for each, moment in self.claimed.items() if moment > shown}
        if window in self.model.behind(ran, self.model.known()):
            with pytest.raises(Refusal, match="has run again since"):
                accept(plan, "tester", self.world.now)
        elif window in self.model.lineage(self.model.polled()):
            with pytest.raises(Refusal):
                accept(plan, "tester", self.world.now)
        else:
            accept(plan, "tester", self.world.now)
            self.model.accept({window})
            self.accepted[window], self.accepted_data[window] = shown, dict(self.data)

    @rule(name=names)
    def stop_or_start(self, name):
        if self.model.triggers[name].started:
            self.world.stop(name)
            self.model.triggers[name].started = False
        else:
            self.world.start(name)
            self.model.start(name)

    @rule(name=names, data=st.data(), what=st.sampled_from(["limit", "needs", "end", "pool", "sharing"]))
    def edit(self, name, data, what):
        trigger = self.model.triggers[name]
        if what == "limit":
            trigger.limit = data.draw(st.integers(1, 3))
            self.world.edit(name, max_concurrency=trigger.limit)
        elif what == "pool":
            self.model.pool_size = data.draw(st.integers(1, 3))
            self.world.pool("erp", self.model.pool_size)
        elif what == "sharing":
            trigger.max_windows, trigger.idempotent = data.draw(st.sampled_from([1, 2, 6])), True
            Pipeline.objects.filter(name=name).update(max_windows=trigger.max_windows, idempotent=True)
            self.world.edit(name)
        elif what == "needs":
            self.model.depend(name, data.draw(needs_of(name)))
            self.world.edit(name, needs=spelled(trigger.needs))
        else:
            self.model.extend(name, 2)
            self.world.edit(name, end_time=START + trigger.begins(trigger.windows) * HOUR)

    @invariant()
    def every_window_is_where_the_model_has_it(self):
        self._settle()
        rows = list(Window.objects.values_list("trigger__name", "index", "status", "attempts"))
        plain = {"ready": "pending", "queued": "pending"}
        assert {(name, index): (plain.get(status, status), attempts) for name, index, status, attempts in rows} == {
            window: ("waiting" if run.waiting else run.state, run.attempts) for window, run in self.model.runs.items()
        }
        skipped = set(Window.objects.filter(reason="skipped").values_list("trigger__name", "index"))
        assert skipped == {window for window, run in self.model.runs.items() if run.skipped}
        counts = Counter((name, status) for name, _, status, _ in rows)
        unmet = Counter(name for name, _, status, _ in rows if status != "succeeded")
        assert dict(StoredTrigger.objects.values_list("name", "unmet_rows")) == {name: unmet[name] for name in NAMES}
        for name, trigger in self.model.triggers.items():
            assert self.world[name].is_started == trigger.started
            free = max(trigger.limit - self.model.running(name), 0) if trigger.started else 0
            if not self.model.is_paused(name):
                assert counts[name, "queued"] == min(free, counts[name, "queued"] + counts[name, "ready"])

    @invariant()
    def no_recorded_result_ever_changes(self):
        attempts = set(Attempt.objects.values_list("id", "status", "reason"))
        live = Attempt.objects.filter(status="running").values_list(
            "window__trigger__name", "window__index", "leader", "id"
        )
        assert {(name, index): leader or pk for name, index, leader, pk in live} == {
            window: job.attempt_id for window, job in self.jobs.items()
        }
        numbers = list(Attempt.objects.values_list("run_id", "number"))
        assert len(numbers) == len(set(numbers)), "a poll was kept beside the attempt after it"
        runs = {
            row
            for model in (Window, PastRun)
            for row in model.objects.exclude(IS_POLL).values_list("run_id", "status", "detail")
        }
        results = {row for row in attempts | runs if row[1] in ("succeeded", "failed", "cancelled")}
        assert self.recorded <= results
        self.recorded = results

    @invariant()
    def stale_marks_root_causes_and_impact_are_those_found_by_brute_force(self):
        self._settle()
        snapshot = StatusSnapshot(self.world.now)
        triggers = {trigger.name: trigger for trigger in snapshot.graph.values()}
        assert self.world.named(stale_windows(snapshot), snapshot.graph) == self.model.stale()
        for window in filter(self.model.is_blocked, self.model.runs):
            causes = root_causes(snapshot, triggers[window[0]], window[1])
            found = {(cause.trigger.name, index): cause.reason for cause in causes for index in cause.windows}
            assert found == self.model.root_causes(window)
        for name, index in (window for window, run in self.model.runs.items() if run.state == "failed"):
            behind = impact_of(snapshot, triggers[name], index)
            assert self.world.named(behind, snapshot.graph) == self.model.impact({(name, index)})

    @precondition(lambda self: not self.jobs)
    @invariant()
    def a_success_is_built_on_the_present_data_of_all_that_it_needs_or_is_stale_or_accepted(self):
        """Judged by what jobs really wrote, and when, and by none of the model's marks."""
        self._settle()
        stale, waived = self.world.stale(), self.model.waived()
        unwritten = {each for each, run in self.model.runs.items() if run.is_unwritten_since_waived}
        for window in self.model.known() - waived - stale:
            if self.model.state(window) != "succeeded":
                continue
            for needed in set(self.model.needs(window)) - waived - (unwritten - self.invalidated.keys()):
                if window in self.began:
                    seen, ran_since = self.read[window], self.ended.get(needed, -1) > self.began[window]
                else:
                    seen, ran_since = self.restated.get(window, {}), needed in self.restated.get(window, {})
                is_outdated = ran_since and not self._is_as_seen(seen, needed)
                if (is_outdated or needed in stale) and not self._is_as_seen(
                    self.accepted_data.get(window, {}), needed
                ):
                    changed = max(self.began.get(needed, -1), self.invalidated.get(needed, -1))
                    assert self.accepted.get(window, -1) > changed, (window, needed)

    def _confirm_cascade(self, plan, windows, meanwhile):
        spared = self.model.built_from(windows)
        told = {name for name, _ in self.world.named(plan.everything)}
        if meanwhile:
            self.tick(1)
            self.work(meanwhile)
        more = self.model.built_from(windows, spared | self.model.elsewhere())
        more = {each for each in more if self.model.state(each) != "cancelled"}
        left_stale = {each[0] for each in spared if self.model.state(each) not in ("failed", "cancelled")}
        if {name for name, _ in more} - told - left_stale:
            with pytest.raises(Refusal, match="has now run on the old data too"):
                self.world.execute_plan(plan)
        elif self.world.named(plan.windows) - self.model.finished():  # a refresh has begun meanwhile
            with pytest.raises(Refusal, match="Things have changed"):
                self.world.execute_plan(plan)
        else:
            self.world.execute_plan(plan)
            others = {each for each in self.model.known() if each[0] not in told}
            more &= self.model.built_from(windows, spared | self.model.elsewhere() | others)
            self.model.rerun(windows | more)


@pytest.mark.parametrize("threshold", [None, 2])
def test_the_engine_does_what_the_model_does(db, pytestconfig, monkeypatch, threshold):
    """With the thresholds at 2, these few windows take the paths that thousands take."""
    for module, constants in THRESHOLDS.items() if threshold else ():
        for constant in constants:
            monkeypatch.setattr(f"{module}.{constant}", threshold)
    monkeypatch.setattr("windows.engine.polling._PAUSE_PER_POLL", 0)  # every tick ends every pause, as in the model
    monkeypatch.setattr("windows.engine.polling._MAX_BACKOFF", timedelta(0))
    examples = pytestconfig.getoption("--histories") // 2
    run_state_machine_as_test(
        Promises, settings=settings(max_examples=examples, stateful_step_count=40, phases=[Phase.generate])
    )
