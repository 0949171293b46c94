"""A batch and its progress."""

from typing import Annotated

from typing_extensions import TypedDict

from monitoring.schemas.fields import Doc, Instant
from windows.diagnosis.batch_progress import BatchProgress
from windows.models import Action
from windows.timing import format_time


class BatchSchema(TypedDict):
    id: int
    action: Action
    state: Annotated[str, Doc("running, finished or cancelled")]
    actor: str
    created_at: Instant
    reason: str | None
    cap: int | None
    windows: int
    done: int
    runs: Annotated[dict[str, int], Doc("The runs that it made, by status.")]
    waived: Annotated[int, Doc("Those of its succeeded runs that were waived.")]
    cancelled_by: str | None


def batch_json(progress: BatchProgress) -> BatchSchema:
    batch = progress.batch
    return {
        "id": batch.pk,
        "action": Action(batch.action),
        "state": progress.state,
        "actor": batch.actor,
        "created_at": format_time(batch.created_at),
        "reason": batch.reason or None,
        "cap": batch.cap,
        "windows": batch.size,
        "done": progress.done,
        "runs": dict(progress.runs),
        "waived": progress.waived,
        "cancelled_by": batch.cancelled_by or None,
    }
