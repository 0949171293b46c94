"""A user's own password, tokens and time zone."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from monitoring.accounts import throttling, tokens, users
from monitoring.accounts.access import ConsoleRequest, requires
from monitoring.forms import PasswordForm, TimeZoneForm, TokenForm
from monitoring.models.rights import Right
from monitoring.views.redirects import local_page
from monitoring.views.sign_in import came_by_link
from windows.refusal import Refusal
from windows.zones import zone_names


@requires(Right.READ)
def account(request: ConsoleRequest) -> HttpResponse:
    """POST makes a token. No redirect follows, since that would have to keep its text somewhere."""
    if request.method != "POST":
        return _page(request)
    try:
        return _page(request, secret=tokens.add_token(request.user.name, TokenForm(request.POST).value("label")))
    except Refusal as refusal:
        return _page(request, 400, token_problem=str(refusal))


@requires(Right.READ)
def password(request: ConsoleRequest) -> HttpResponse:
    if request.method == "POST":
        try:
            _change_password(request)
        except Refusal as refusal:
            return _page(request, 400, password_problem=str(refusal))
        messages.success(request, "Your password is set, and any other browser is signed out.")
    return redirect("account")


@requires(Right.READ)
@require_POST
def revoke(request: ConsoleRequest, token_id: int) -> HttpResponse:
    try:
        title = tokens.revoke_token(token_id, actor=request.user.name, owner=request.user)
        messages.success(request, f"Revoked {title}.")
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect("account")


@requires(Right.READ)
def zone(request: ConsoleRequest) -> HttpResponse:
    """GET lists the zones, for the picker to suggest. POST chooses one."""
    if request.method != "POST":
        return render(request, "accounts/zones.html", {"zones": zone_names().values()})
    form = TimeZoneForm(request.POST)
    try:
        request.user.time_zone = form.value("zone")
        request.user.save(update_fields=["time_zone"])
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return redirect(local_page(form.value("next")) or "home")


def _change_password(request: ConsoleRequest) -> None:
    form = PasswordForm(request.POST)
    name, new = request.user.name, form.value("new")
    if _needs_current(request):
        throttling.record_sign_in_attempt(request, name)
        if not request.user.check_password(form.value("current")):
            raise Refusal("That is not your current password. If you forgot it, ask an admin for a sign-in link.")
    throttling.reset_sign_in_attempts(request, name)
    update_session_auth_hash(request, users.set_password(name, new, actor=name))


def _needs_current(request: ConsoleRequest) -> bool:
    return request.user.has_usable_password() and not came_by_link(request)


def _page(request: ConsoleRequest, status: int = 200, **more: str) -> HttpResponse:
    context = {
        "tokens": tokens.tokens_of(request.user),
        "needs_current": _needs_current(request),
        "shortest": users.MIN_PASSWORD,
        "longest_label": tokens.MAX_LABEL,
    }
    return render(request, "accounts/account.html", context | more, status=status)
