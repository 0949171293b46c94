"""The addresses under /api/v1/. Each view's `rights` gives the right that each of its methods needs."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, cast

from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.urls import URLPattern, path, re_path
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.generic import RedirectView, TemplateView

from monitoring.accounts.access import View
from monitoring.api import batches, incidents, lifecycle, plans, records, runs, triggers, windows, workers  # noqa: F401
from monitoring.api.errors import ApiError, error_response
from monitoring.api.routing import RIGHTS, api
from monitoring.models.rights import Right

PUBLIC = {"GET": None}
ANY_METHOD = dict.fromkeys(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"])


def openapi(request: HttpRequest) -> HttpResponse:
    return JsonResponse(_openapi_document())


def not_found(request: HttpRequest) -> HttpResponse:
    raise ApiError(404, "The API has no such address. None ends in a slash, and /api/v1/docs lists them all.")


@cache
def _openapi_document() -> dict[str, Any]:
    schema = api.get_openapi_schema(path_prefix="/api/v1/")
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    # The class RunSchema is published as the component Run.
    return cast(dict[str, Any], json.loads(re.sub(r"(?<=[a-z])Schema(?![a-z])", "", json.dumps(schema))))


def endpoint(view: View, rights: Mapping[str, Right | None]) -> View:
    """Answers only to the methods in `rights`, gives every error as JSON, and is never cached."""

    @csrf_exempt  # cookies count for nothing here
    @never_cache
    def dispatch(request: HttpRequest, **arguments: str) -> HttpResponseBase:
        try:
            if request.method not in rights:
                methods = ", ".join(sorted(rights))
                raise ApiError(405, f"This address answers only to {methods}.", headers={"Allow": methods})
            return view(request, **arguments)
        except Exception as error:
            return error_response(request, error)

    vars(dispatch)["rights"] = rights
    return dispatch


_views = {str(url.pattern): url.callback for url in api.urls[0] if isinstance(url, URLPattern)}

urlpatterns = [
    path("", endpoint(RedirectView.as_view(pattern_name="api:docs"), PUBLIC)),
    path("docs", endpoint(TemplateView.as_view(template_name="api/docs.html"), PUBLIC), name="docs"),
    path("openapi.json", endpoint(openapi, PUBLIC), name="openapi"),
    *(path(route, endpoint(_views[route], rights)) for route, rights in RIGHTS.items()),
    re_path("", endpoint(not_found, ANY_METHOD)),
]
