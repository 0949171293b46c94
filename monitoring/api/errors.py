"""Every way in which a request can fail, as JSON with a message for people."""

import logging

from django.db import OperationalError
from django.http import HttpRequest, JsonResponse
from ninja.errors import ValidationError
from pydantic import BaseModel, Field

from windows.definitions.findings import InvalidDefinitions
from windows.operations.plan_conflicts import PlanConflict
from windows.operations.teams import OtherTeam
from windows.refusal import Refusal, first_line

log = logging.getLogger("django.request")

MAX_ERRORS = 100


class FieldErrorSchema(BaseModel):
    field: str
    message: str


class ErrorSchema(BaseModel):
    message: str
    errors: list[FieldErrorSchema]
    batch: int | None = Field(None, description="On a 409 for a plan: the batch that got there first.")


class ApiError(Exception):
    def __init__(self, status: int, message: str, field: str = "", headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.field, self.headers = status, field, headers


def error_response(request: HttpRequest, error: object) -> JsonResponse:
    match error:
        case ApiError(field=""):
            return JsonResponse({"message": str(error), "errors": []}, status=error.status, headers=error.headers)
        case ApiError():
            return _field_errors([(error.field, str(error))], error.status)
        case ValidationError():
            return _field_errors([(_field(item["loc"]), _message(item["type"], item["msg"])) for item in error.errors])
        case InvalidDefinitions():
            return _field_errors([(finding.location.field, finding.message) for finding in error.findings.errors])
        case PlanConflict():
            return JsonResponse({"message": str(error), "errors": [], "batch": error.batch_id}, status=409)
        case OtherTeam():
            return error_response(request, ApiError(403, str(error)))
        case Refusal():
            return error_response(request, ApiError(409, str(error)))
    assert isinstance(error, Exception)
    if isinstance(error, OperationalError):
        log.error("%s %r cannot use the database: %s", request.method, request.path, first_line(error))
        return error_response(
            request, ApiError(503, "The database is busy or away. Try again.", headers={"Retry-After": "5"})
        )
    log.error("%s %r failed", request.method, request.path, exc_info=error)
    return error_response(request, ApiError(500, "Something went wrong in twmonitor. Its log has the details."))


def _field_errors(errors: list[tuple[str, str]], status: int = 422) -> JsonResponse:
    errors = errors[:MAX_ERRORS]
    body = {
        "message": "\n".join(f"{field}: {message}".removeprefix(": ") for field, message in errors),
        "errors": [{"field": field, "message": message} for field, message in errors],
    }
    return JsonResponse(body, status=status)


def _field(location: tuple[str | int, ...]) -> str:
    """ninja puts the source first and, for a body, the name of the view's argument next."""
    source, *steps = location
    return ".".join(map(str, steps[1:] if source == "body" else steps)) or str(source)


def _message(kind: str, message: str) -> str:
    cures = {"missing": "is required.", "extra_forbidden": "is not a field of this request. See /api/v1/docs."}
    return cures.get(kind, message.removeprefix("Value error, "))
