"""What every runner is given and gives back: a `Job` and its `Outcome`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from pkgutil import resolve_name
from threading import Event, Lock
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from windows.definitions.outputs import Outputs
from windows.definitions.parameters import Parameter, texts_in
from windows.definitions.runners import RUNNERS, kind_of
from windows.models import Pipeline, Reason, Status
from windows.models.process import new_token
from windows.runners.output import Output
from windows.timing import Span, Timespan, format_date, format_local_time, format_time

if TYPE_CHECKING:
    from windows.runners.spawner import Spawner


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended."""

    status: Status
    reason: Reason = Reason.NONE
    detail: str = ""
    outputs: Outputs = field(default_factory=dict, kw_only=True, hash=False)
    # Of a shared job that succeeded: how it went for each window that has outputs or checks, by the window's start.
    by_window: dict[datetime, "Outcome"] = field(default_factory=dict, kw_only=True, hash=False)

    @classmethod
    def failure(cls, reason: Reason, detail: str) -> "Outcome":
        return cls(Status.FAILED, reason, detail)


SUCCESS = Outcome(Status.SUCCEEDED)
CANCELLED = Outcome(Status.CANCELLED, detail="Cancelled while it was running.")

_STATED = {
    Reason.NOT_READY: (Status.RETRYING, "Its input is not ready"),
    Reason.SKIPPED: (Status.SUCCEEDED, "It had nothing to do"),
    Reason.FATAL: (Status.FAILED, "The job says that a retry cannot help"),
}


def stated_outcome(reason: Reason, evidence: str) -> Outcome:
    """The job says more than pass or fail. `evidence` is how, such as "exit code 75"."""
    status, meaning = _STATED[reason]
    return Outcome(status, reason, f"{meaning} ({evidence}).")


class Interruption:
    """Lets any thread ask a running job to end, and keeps the first reason given."""

    def __init__(self) -> None:
        self.outcome: Outcome | None = None
        self._lock = Lock()
        self._listener: Callable[[], None] | None = None

    def request(self, outcome: Outcome) -> None:
        with self._lock:
            if self.outcome is None:
                self.outcome = outcome
                if self._listener:
                    self._listener()

    def listen(self, listener: Callable[[], None] | None) -> None:
        with self._lock:
            self._listener = listener
            if listener and self.outcome:
                listener()


@dataclass(eq=False)
class Job:
    """All that a worker needs to run one attempt, fixed at the moment it was claimed."""

    attempt_id: int
    worker_id: int
    trigger_id: int
    trigger_name: str
    window: Span  # of a shared job, all its windows
    run_id: str  # of a shared job, its first window's, as are `attempt_id` and `number`
    number: int
    started_at: datetime
    pipeline: Pipeline
    pipeline_name: str  # as the trigger names it, which a "*" pipeline does not
    parameters: dict[str, Parameter]
    zone: tzinfo = UTC  # the trigger's
    starts: tuple[datetime, ...] = ()  # of the windows that share it. Empty if it is one window's.
    shared_key: str = ""  # stands for the runs that share it, and for no other set of runs
    token: int = field(default_factory=new_token)  # the attempt's: every write for this job must match it
    fault: Outcome | None = None  # why it cannot be run at all
    known_failures: int = 0  # earlier attempts of a remote job's run, whose jobs are known to be over
    polls: int = 0  # how often its run has answered not_ready
    handle: str = ""  # of a remote job, once it is stored
    let_go: Event = field(default_factory=Event)  # asks that a remote job be left to another worker
    claimed_at: float = field(default_factory=monotonic)
    is_over: Event = field(default_factory=Event)  # it has an outcome, which may not be recorded yet
    output: Output = field(default_factory=Output)
    interruption: Interruption = field(default_factory=Interruption)

    @property
    def window_count(self) -> int:
        return len(self.starts) or 1

    def window_facts(self) -> dict[str, str | int]:
        """What every job is told of its window: as TW_ variables, or in the body of a POST."""
        start, end = self.window
        # Withheld from a job of one window too, so that one which relies on it fails when it is first tried.
        date = {"window_date": format_date(start, self.zone)} if self.pipeline.max_windows == 1 else {}
        return {
            "window_start": format_time(start),
            "window_end": format_time(end),
            **date,
            "window_count": self.window_count,
            "window_start_local": format_local_time(start, self.zone),
            "window_end_local": format_local_time(end, self.zone),
            "time_zone": str(self.zone),
        }

    def secure_values(self) -> Iterator[str]:
        for parameter in self.parameters.values():
            if parameter.secure:
                yield from texts_in(parameter.value)

    def timed_out(self) -> Outcome:
        return Outcome.failure(
            Reason.TIMEOUT, f"The job ran past its time-out of {Timespan.of(self.pipeline.timeout)}."
        )


class WorkerHooks(NamedTuple):
    """What a runner may ask of the worker that runs its job."""

    spawner: "Spawner"  # starts processes under the guardian
    may_start: Callable[[], bool]  # whether the worker's lease still holds
    keep_handle: Callable[[str], bool]  # stores a remote job's handle, and says whether the attempt is still live


def run_job(job: Job, worker: WorkerHooks) -> Outcome:
    runner = RUNNERS[kind_of(job.pipeline.remote)]
    outcome: Outcome = resolve_name(runner.entry_point)(job, worker)
    return outcome
