"""How often a password may be guessed, for each name from each address."""

import re
from datetime import datetime, timedelta
from math import ceil

from django.conf import settings
from django.http import HttpRequest

from monitoring.accounts.users import hash_token
from monitoring.models import SignInTry, User
from windows import clock
from windows.names import name_key
from windows.refusal import Refusal
from windows.wording import counted

MAX_TRIES = 5
COOL_OFF = timedelta(minutes=15)


class TooManyTries(Refusal):
    def __init__(self, wait: timedelta) -> None:
        self.seconds = ceil(wait.total_seconds())
        minutes = counted(ceil(self.seconds / 60), "minute")
        super().__init__(f"Too many wrong passwords. Try again in {minutes}, or ask an admin for a sign-in link.")


def record_sign_in_attempt(request: HttpRequest, name: str) -> None:
    """Call it before checking a password, so that guesses sent all at once are counted too."""
    key, now = _key(request, name), clock.now()
    _refuse_past(MAX_TRIES - 1, key, now)
    SignInTry.objects.filter(at__lte=now - COOL_OFF).delete()
    SignInTry.objects.create(key=key, at=now)
    _refuse_past(MAX_TRIES, key, now)


def reset_sign_in_attempts(request: HttpRequest, name: str) -> None:
    SignInTry.objects.filter(key=_key(request, name)).delete()


def _refuse_past(most: int, key: str, now: datetime) -> None:
    recent = SignInTry.objects.filter(key=key, at__gt=now - COOL_OFF).order_by("-at")
    if surplus := recent[most:].first():
        raise TooManyTries(surplus.at + COOL_OFF - now)


def _key(request: HttpRequest, name: str) -> str:
    return hash_token(f"{_address(request)} {name_key(User.normalize_username(name.strip()))}")


def _address(request: HttpRequest) -> str:
    """Each proxy appends whom it heard from, so all before our own proxies' entries is the client's invention."""
    hops = [*re.findall(r"[^\s,]+", request.headers.get("X-Forwarded-For", "")), request.META["REMOTE_ADDR"]]
    # Azure's Application Gateway adds the client's port, which differs with each connection.
    return re.sub(r"^([\d.]+|\[.*\]):\d+$", r"\1", hops[-1 - settings.PROXIES :][0])
