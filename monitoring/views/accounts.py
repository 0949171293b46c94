from functools import cache
from time import time
from typing import Any
from zoneinfo import available_timezones

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from monitoring import accounts, sign_in_limit
from monitoring.access import ConsoleRequest, public, requires
from monitoring.planning import local_page
from monitoring.rights import Right
from windows.wording import did_you_mean

LINK_VOUCHES_SECONDS = 15 * 60


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    redirect_authenticated_user = True

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        name = request.POST.get("username", "")
        try:
            sign_in_limit.take_try(request, name)
        except sign_in_limit.TooManyTries as refusal:
            context = {"refusal": refusal, "next": self.get_redirect_url()}
            return self.render_to_response(context, status=429, headers={"Retry-After": refusal.seconds})
        response = super().post(request, *args, **kwargs)
        if request.user.is_authenticated:
            sign_in_limit.forget_tries(request, name)
        return response


sign_in = public(SignIn.as_view())
sign_out = public(LogoutView.as_view())


@public
@never_cache
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    """Chat apps fetch a link to preview it, so a GET spends nothing: its page posts itself back."""
    if request.method == "POST":
        if user := accounts.spend_link(token):
            login(request, user)
            request.session["link_at"] = time()
    elif accounts.link_works(token):
        return render(request, "accounts/link.html")
    if request.user.is_authenticated:
        return redirect("home")
    return render(request, "accounts/spent_link.html", status=410)


def came_by_link(request: HttpRequest) -> bool:
    """Whether a link signed them in just now, which is how a forgotten password gets replaced."""
    return bool(time() - request.session.get("link_at", 0) < LINK_VOUCHES_SECONDS)


@requires(Right.READ)
def zone(request: ConsoleRequest) -> HttpResponse:
    """GET lists the zones, for the picker to suggest. POST chooses one."""
    if request.method != "POST":
        return render(request, "accounts/zones.html", {"zones": _zones().values()})
    typed = request.POST.get("zone", "").strip().replace(" ", "_")[:60]
    if name := _zones().get(typed.casefold()):
        request.user.time_zone = name
        request.user.save(update_fields=["time_zone"])
    else:
        hint = did_you_mean(typed, _zones().values()) or ' Use a name like "Europe/Paris".'
        messages.error(request, f'There is no time zone named "{typed}".{hint}')
    return back(request)


def back(request: ConsoleRequest) -> HttpResponse:
    """To the page that the form was on."""
    return redirect(local_page(request.POST.get("next", "")) or "home")


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}
