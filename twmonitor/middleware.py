"""Middleware that keeps the console's clock right, and lets probes in."""

from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from django.db import Error
from django.http import HttpRequest, HttpResponse

from windows.engine.clock_sync import synchronise

Handler = Callable[[HttpRequest], HttpResponse]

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


def open_probes_to_any_host(get_response: Handler) -> Handler:
    """Probes and scrapers name a pod by its address, which no setting can list. Neither page trusts a cookie."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info in ("/healthz", "/metrics"):
            request.META["HTTP_HOST"] = "localhost"
        return get_response(request)

    return middleware
