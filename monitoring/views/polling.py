"""Parts of a page that the browser polls."""

from hashlib import sha256
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from monitoring.accounts.access import ConsoleRequest

SHOWN = "HTTP_X_DIGEST"


def render_part(request: ConsoleRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """The part must hold no CSRF token, which differs every time."""
    return unless_shown(request, render(request, template, context))


def unless_shown(request: ConsoleRequest, response: HttpResponse) -> HttpResponse:
    """The response, or 204 if the browser already shows it."""
    digest = sha256(response.content).hexdigest()[:24]
    if request.META.get(SHOWN) == digest:
        return HttpResponse(status=204)
    response["X-Digest"] = digest
    return response


def render_live(request: ConsoleRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """A whole page or, to a poll, only its partial named "live"."""
    return render_part(request, f"{template}#live", context) if request.htmx else render(request, template, context)
