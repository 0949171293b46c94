"""Signing in, by password or by link, and out."""

from time import time
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.encoding import iri_to_uri
from django.views.decorators.cache import never_cache

from monitoring.accounts import throttling, users
from monitoring.accounts.access import public
from monitoring.views.redirects import local_page

LINK_VOUCHES_SECONDS = 15 * 60
# The page that sent someone to sign in, for the link that they then go and fetch.
NEXT_COOKIE = "twmonitor_next"
NEXT_SECONDS = 60 * 60


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    redirect_authenticated_user = True

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().get(request, *args, **kwargs)
        # A script's request for data is sent here too, and is no page to come back to.
        if "text/html" in request.headers.get("Accept", ""):
            page, secure = iri_to_uri(self.get_redirect_url()), settings.SESSION_COOKIE_SECURE
            response.set_cookie(NEXT_COOKIE, page, NEXT_SECONDS, secure=secure, httponly=True, samesite="Lax")
        return response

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
            response.delete_cookie(NEXT_COOKIE)
        return response


sign_in = public(SignIn.as_view())
sign_out = public(LogoutView.as_view())


@public
@never_cache
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    """Chat apps fetch a link to preview it, so a GET spends nothing: its page posts itself back.

    Someone who is signed in as another user is asked first.
    """
    if request.method == "POST":
        if user := users.redeem_link(token):
            login(request, user)
            request.session["link_at"] = time()
            response = HttpResponseRedirect(local_page(request.COOKIES.get(NEXT_COOKIE, "")) or reverse("home"))
            response.delete_cookie(NEXT_COOKIE)
            return response
    elif owner := users.user_of_link(token):
        is_switch = request.user.is_authenticated and request.user != owner
        return render(request, "accounts/link.html", {"owner": owner, "is_switch": is_switch})
    if request.user.is_authenticated:
        messages.info(request, f"That link no longer works. You are still signed in as {request.user.get_username()}.")
        return redirect("home")
    return render(request, "accounts/spent_link.html", status=410)


def came_by_link(request: HttpRequest) -> bool:
    """Whether a link signed them in just now, which is how a forgotten password gets replaced."""
    return bool(time() - request.session.get("link_at", 0) < LINK_VOUCHES_SECONDS)
