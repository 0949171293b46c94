"""Users, and the one-time links that sign them in."""

import secrets
from datetime import timedelta
from hashlib import sha256

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from monitoring.models import Role, SignInLink, User
from windows.models import Event, EventKind
from windows.names import name_key
from windows.refusal import Refusal
from windows.wording import did_you_mean

LINK_LIFETIME = timedelta(hours=24)
SHORTEST_PASSWORD = 8


def has_users() -> bool:
    return User.objects.exists()


def add_user(name: str, role: str, password: str | None = None) -> User:
    """Without a password, the user signs in by links only."""
    name = User.normalize_username(name.strip())
    if not (0 < len(name) <= 150 and name.isprintable()):
        raise Refusal("A user's name is 1 to 150 printable characters.")
    if role not in Role.values:
        raise Refusal(f'There is no role "{role}". Use one of: {", ".join(Role.values)}.')
    if password is not None and len(password) < SHORTEST_PASSWORD:
        raise Refusal(f"That password is too short. Use at least {SHORTEST_PASSWORD} characters.")
    user = User(name=name, key=name_key(name), role=role)
    user.set_password(password)
    try:
        with transaction.atomic():
            user.save()
    except IntegrityError:
        raise Refusal(f'There is already a user named "{name}". `twmonitor user link` signs them in.') from None
    return user


def user_named(name: str) -> User:
    try:
        return User.objects.get_by_natural_key(User.normalize_username(name))
    except User.DoesNotExist:
        hint = did_you_mean(name, User.objects.values_list("name", flat=True))
        raise Refusal(f'There is no user named "{name}".{hint or " `twmonitor user add` makes one."}') from None


def sign_in_path(name: str) -> str:
    user = user_named(name)
    token, now = secrets.token_urlsafe(24), timezone.now()
    SignInLink.objects.filter(expires_at__lte=now).delete()
    SignInLink.objects.create(user=user, digest=digest(token), expires_at=now + LINK_LIFETIME)
    # Not reverse(), which would import every view into the command that prints this.
    return f"/sign-in/{token}/"


def link_works(token: str) -> bool:
    return _links(token).exists()


def spend_link(token: str) -> User | None:
    """The link's user. Of two requests that race, only the one that deletes the row gets them."""
    link = _links(token).select_related("user").first()
    return link.user if link and _links(token).delete()[0] else None


def _links(token: str) -> QuerySet[SignInLink]:
    return SignInLink.objects.filter(digest=digest(token), expires_at__gt=timezone.now())


def digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()


def record(actor: str, what: str) -> None:
    Event.objects.create(at=timezone.now(), kind=EventKind.ACCESS, actor=actor, detail=what)
