"""The answer to a button that acts without leaving its page."""

from collections.abc import Callable

from django.http import HttpResponse
from django_htmx.http import trigger_client_event

from monitoring.accounts.access import ConsoleRequest
from monitoring.times import in_zone
from windows.refusal import Refusal


def act_with_toast(request: ConsoleRequest, act: Callable[[], object], done: str) -> HttpResponse:
    """Act, say in a toast how that went, and have the page refresh itself."""
    response = HttpResponse(status=204)
    try:
        act()
        toast = {"text": done}
        trigger_client_event(response, "console:done")
    except Refusal as refusal:
        toast = {"text": in_zone(str(refusal), request.zone), "kind": "error"}
    # Aimed at the body: a poll may have replaced the button by the time this arrives.
    trigger_client_event(response, "console:toast", {**toast, "target": "body"})
    return trigger_client_event(response, "console:refresh", {"target": "body"})
