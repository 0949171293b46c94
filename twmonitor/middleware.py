"""Middleware that keeps the console's clock right, says when the database is away, and lets probes in."""

import logging
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from django.db import Error, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from windows.engine.clock_sync import synchronise
from windows.refusal import first_line

Handler = Callable[[HttpRequest], HttpResponse]

log = logging.getLogger(__name__)

_EVERY_SECONDS = 5


class DatabaseClock:
    """The console has no beat, so its requests keep its clock at the database's."""

    def __init__(self, get_response: Handler) -> None:
        self._get_response = get_response
        self._next_at = 0.0

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if monotonic() >= self._next_at:
            self._next_at = monotonic() + _EVERY_SECONDS
            with suppress(Error):  # the view says that the database is away
                synchronise()
        return self._get_response(request)


class DatabaseAway(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError):
            return None
        log.error("The console cannot use the database: %s", first_line(error))
        # Without the request, as its context processors would ask the database again.
        return HttpResponse(render_to_string("503.html"), status=503, headers={"Retry-After": "5"})


def open_probes_to_any_host(get_response: Handler) -> Handler:
    """Probes and scrapers name a pod by its address, which no setting can list. Neither page trusts a cookie."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info in ("/healthz", "/metrics"):
            request.META["HTTP_HOST"] = "localhost"
        return get_response(request)

    return middleware
