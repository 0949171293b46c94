"""Following and cancelling bulk actions."""

from ninja import Query

from monitoring.api.auth import ApiRequest
from monitoring.api.errors import ApiError
from monitoring.api.inputs import Id
from monitoring.api.pagination import PageSchema, Paging, page_by_id
from monitoring.api.plans import OutcomeSchema, execute_and_describe
from monitoring.api.routing import operation
from monitoring.models.rights import Right
from monitoring.schemas.batches import BatchSchema, batch_json
from windows import clock, models, operations
from windows.diagnosis.batch_progress import progress_of


@operation("GET", "batches", Right.READ)
def list_batches(request: ApiRequest, query: Query[Paging]) -> PageSchema[BatchSchema]:
    """Newest first, as `twmonitor batches --json` gives them."""
    return page_by_id(request, query, models.Batch.objects.all(), _batches_json)


@operation("GET", "batches/{batch_id}", Right.READ)
def get_batch(request: ApiRequest, batch_id: Id) -> BatchSchema:
    return _batches_json([_batch_or_404(batch_id)])[0]


@operation("POST", "batches/{batch_id}/cancel", Right.OPERATE)
def cancel_batch(request: ApiRequest, batch_id: Id) -> OutcomeSchema:
    """Cancels what a rerun has not finished. A window whose new run had not started keeps its earlier result."""
    return execute_and_describe(operations.plan_batch_cancel(_batch_or_404(batch_id).pk, clock.now()), request)


def _batch_or_404(batch_id: int) -> models.Batch:
    if not (batch := models.Batch.objects.filter(pk=batch_id).first()):
        raise ApiError(404, f"There is no batch {batch_id}.")
    return batch


def _batches_json(batches: list[models.Batch]) -> list[BatchSchema]:
    return [batch_json(progress) for progress in progress_of(batches)]
