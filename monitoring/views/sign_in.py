"""Signing in, by password or by link, and out."""

from time import time
from typing import Any

from django.contrib.auth import login
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from monitoring.accounts import throttling, users
from monitoring.accounts.access import public

LINK_VOUCHES_SECONDS = 15 * 60


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    redirect_authenticated_user = True

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        name = request.POST.get("username", "")
        try:
            throttling.record_sign_in_attempt(request, name)
        except throttling.TooManyTries as refusal:
            context = {"refusal": refusal, "next": self.get_redirect_url()}
            return self.render_to_response(context, status=429, headers={"Retry-After": refusal.seconds})
        response = super().post(request, *args, **kwargs)
        if request.user.is_authenticated:
            throttling.reset_sign_in_attempts(request, name)
        return response


sign_in = public(SignIn.as_view())
sign_out = public(LogoutView.as_view())


@public
@never_cache
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    """Chat apps fetch a link to preview it, so a GET spends nothing: its page posts itself back."""
    if request.method == "POST":
        if user := users.redeem_link(token):
            login(request, user)
            request.session["link_at"] = time()
    elif users.link_works(token):
        return render(request, "accounts/link.html")
    if request.user.is_authenticated:
        return redirect("home")
    return render(request, "accounts/spent_link.html", status=410)


def came_by_link(request: HttpRequest) -> bool:
    """Whether a link signed them in just now, which is how a forgotten password gets replaced."""
    return bool(time() - request.session.get("link_at", 0) < LINK_VOUCHES_SECONDS)
