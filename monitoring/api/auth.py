"""What a request passes before its operation sees it: method, token, right, then size and text."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from django.core.exceptions import TooManyFieldsSent
from django.http import HttpRequest
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from monitoring.accounts.access import View, bearer_of
from monitoring.api.errors import ApiError, error_response
from monitoring.models import User
from monitoring.models.rights import Right, why_not
from windows.definitions.documents import parse, unstorable
from windows.definitions.findings import SourceLocation
from windows.wording import did_you_mean

MAX_BYTES = 1_000_000


class ApiRequest(HttpRequest):
    """A request that has passed the gate."""

    actor: str
    document: dict[str, Any]  # its body, if it has one


class Requirements(NamedTuple):
    """What one operation asks of a request."""

    right: Right | None  # None is public
    parameters: Collection[str] = ()
    has_body: bool = False


def gated(view: View, terms: Mapping[str, Requirements]) -> View:
    """`terms` has an entry for each method that the address answers to."""

    @csrf_exempt  # cookies count for nothing here
    @never_cache
    def gate(request: ApiRequest, **arguments: str) -> Any:
        try:
            if not (asked := terms.get(request.method or "")):
                methods = ", ".join(sorted(terms))
                raise ApiError(405, f"This address answers only to {methods}.", headers={"Allow": methods})
            if asked.right:
                request.actor = _user(request, asked.right).name
                _check_address(request, arguments, asked.parameters)
                request.document = _body(request, asked.has_body)
            return view(request, **arguments)
        except Exception as error:
            return error_response(request, error)

    vars(gate)["rights"] = {method: each.right for method, each in terms.items()}
    return gate


def _user(request: HttpRequest, right: Right) -> User:
    if not (user := bearer_of(request)):
        message = 'Send a valid token, as "Authorization: Bearer TOKEN". `twmonitor token add USER` makes one.'
        raise ApiError(401, message, headers={"WWW-Authenticate": "Bearer"})
    if not user.may(right):
        raise ApiError(403, why_not(user.role, right))
    return user


def _check_address(request: HttpRequest, arguments: Mapping[str, str], known: Collection[str]) -> None:
    try:
        query = dict(request.GET.lists())
    except TooManyFieldsSent:
        raise ApiError(400, "The address has too many parameters.") from None
    # Ignoring a misplaced dry_run would do the very thing that it was sent to prevent.
    for name in query.keys() - known:
        hint = did_you_mean(name, known) or " See /api/v1/docs."
        raise ApiError(422, f"is not a query parameter of this request.{hint}", name or "query")
    _check_text({**query, **arguments})


def _body(request: HttpRequest, is_expected: bool) -> dict[str, Any]:
    # Django reads a chunked body as empty, which would silently drop its options.
    if "Transfer-Encoding" in request.headers:
        raise ApiError(411, "Send the body whole, with a Content-Length.")
    if int(request.headers.get("Content-Length") or 0) > MAX_BYTES:
        raise ApiError(413, f"The body is larger than {MAX_BYTES:,} bytes.")
    try:
        document = parse(request.body) if request.body else {}
    except ValueError as error:
        raise ApiError(400, str(error), "body") from None
    if not isinstance(document, dict):
        raise ApiError(422, "must be a JSON object.", "body")
    if document and not is_expected:
        raise ApiError(422, "must be empty for this request.", "body")
    _check_text(document)
    return document


def _check_text(values: dict[str, Any]) -> None:
    for finding in unstorable(values, SourceLocation("")):
        raise ApiError(422, finding.message, finding.location.field or "body")
