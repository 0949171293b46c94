"""The addresses under /api/v1/. Each view's `rights` gives the right that each of its methods needs."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path, re_path

from monitoring.api import batches, incidents, lifecycle, plans, records, runs, triggers, windows, workers  # noqa: F401
from monitoring.api.auth import Requirements, gated
from monitoring.api.errors import ApiError
from monitoring.api.routing import TERMS, api

PUBLIC = {"GET": Requirements(None)}
ANY_METHOD = dict.fromkeys(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], Requirements(None))


def root(request: HttpRequest) -> HttpResponse:
    return redirect("api:docs")


def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")


def openapi(request: HttpRequest) -> HttpResponse:
    return JsonResponse(_description())


def missing(request: HttpRequest) -> HttpResponse:
    raise ApiError(404, "The API has no such address. None ends in a slash, and /api/v1/docs lists them all.")


@cache
def _description() -> dict[str, Any]:
    schema = api.get_openapi_schema(path_prefix="/api/v1/")
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return schema


_views = {str(each.pattern): each.callback for each in api.urls[0] if isinstance(each, URLPattern)}

urlpatterns = [
    path("", gated(root, PUBLIC)),
    path("docs", gated(docs, PUBLIC), name="docs"),
    path("openapi.json", gated(openapi, PUBLIC), name="openapi"),
    *(path(route, gated(_views[route], terms)) for route, terms in TERMS.items()),
    re_path("", gated(missing, ANY_METHOD)),
]
