"""/metrics, for Prometheus."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from monitoring.accounts.access import requires_token
from monitoring.models.rights import Right
from windows import clock
from windows.diagnosis import StatusSnapshot


@requires_token(Right.READ)
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    # Imported here, so that a console which is never scraped never loads the client.
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    from monitoring.health.metrics import Gauges

    return HttpResponse(generate_latest(Gauges(StatusSnapshot(clock.now()))), CONTENT_TYPE_PLAIN_0_0_4)
