"""The page for a failed CSRF check."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    context = {"exception": "That form is out of date, or cookies are blocked. Reload the page and try again."}
    return render(request, "403.html", context, status=403)
