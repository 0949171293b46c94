"""The root of the console's addresses."""

from django.urls import include, path

urlpatterns = [
    # Not include(), which imports at once: /healthz would wait for the API to build its schemas.
    path("api/v1/", ("monitoring.api.urls", "api", "api")),
    path("", include("monitoring.urls")),
]
