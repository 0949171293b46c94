"""Pages to go back to, which are always this console's own."""

from django.utils.http import url_has_allowed_host_and_scheme


def local_page(address: str) -> str:
    """The address if it is a page of this console, and otherwise nothing."""
    return address if address.startswith("/") and url_has_allowed_host_and_scheme(address, None) else ""
