"""The API object, and the one way to add an operation to it."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar, cast

from django.http import Http404, HttpRequest
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser

from monitoring.api.auth import ApiRequest, Requirements
from monitoring.api.errors import error_response
from monitoring.api.schemas import Error
from monitoring.models.rights import Right

FAILURES = frozenset({400, 401, 403, 404, 409, 410, 411, 413, 422, 503})
SECTIONS = ("triggers", "lifecycle", "runs", "windows", "plans", "batches", "incidents", "workers", "records")

Operation = TypeVar("Operation", bound=Callable[..., Any])


class Parsed(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        return cast(ApiRequest, request).document


api = NinjaAPI(
    title="twmonitor",
    version="1",
    description="Make a token with `twmonitor token add USER`, and paste it under Authorize.",
    urls_namespace="api",
    openapi_url=None,
    parser=Parsed(),
    openapi_extra={"security": [{"token": []}], "tags": [{"name": name} for name in SECTIONS]},
)
for _kind in (Exception, Http404, HttpError, ValidationError):
    api.add_exception_handler(_kind, error_response)

TERMS: dict[str, dict[str, Requirements]] = defaultdict(dict)  # by route, then by method


def operation(method: str, path: str, right: Right, gives: Any, status: int = 200) -> Callable[[Operation], Operation]:
    def add(view: Operation) -> Operation:
        api.api_operation(
            [method],
            path,
            response={status: gives, FAILURES: Error, 414: None},  # gunicorn itself refuses a long address
            operation_id=view.__name__,
            tags=[view.__module__.rpartition(".")[2]],
            description=f"{view.__doc__ or ''}\n\nNeeds the {right.role} role.".strip(),
            by_alias=True,
        )(view)
        models = {each.__ninja_param_source__: each for each in vars(view)["_ninja_operation"].models}
        parameters = list(models["query"].__ninja_flatten_map__) if "query" in models else []
        TERMS[path.replace("{", "<").replace("}", ">")][method] = Requirements(right, parameters, "body" in models)
        return view

    return add
