"""Users, and the links and tokens that they sign in with."""

from datetime import tzinfo
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from monitoring.models.rights import Right, Role
from windows.names import name_key

_RANKS = {role: rank for rank, role in enumerate(Role.values)}


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(key=name_key(username or ""))


class User(AbstractBaseUser):
    name = models.CharField(max_length=150, unique=True)
    key = models.TextField(unique=True)
    role = models.CharField(max_length=8, choices=Role)
    time_zone = models.TextField(default="UTC")
    teams = models.JSONField(null=True, help_text="The annotations of the triggers that they may change. Null is all.")
    issuer = models.TextField(default="", help_text="The provider that signs them in. Blank for a local user.")
    subject = models.TextField(default="", help_text="Who they are to that provider.")

    USERNAME_FIELD = "name"
    objects = UserManager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], condition=~models.Q(issuer=""), name="one_per_person")
        ]

    @property
    def is_local(self) -> bool:
        return not self.issuer

    @property
    def may_have_password(self) -> bool:
        return self.is_local and settings.PASSWORDS

    def get_session_auth_hash(self) -> str:
        """Turning passwords off ends the sessions that they began."""
        return super().get_session_auth_hash() + ("" if settings.PASSWORDS else "-no-passwords")

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.time_zone)

    @property
    def rights(self) -> dict[str, bool]:
        """For templates, as in `request.user.rights.operate`."""
        return {right.name.lower(): self.may(right) for right in Right}

    @property
    def limits(self) -> tuple[str, ...] | None:
        """The teams that hold now, or None for all. An admin keeps theirs only for the day that they step down."""
        return None if self.teams is None or self.role == Role.ADMIN else tuple(self.teams)

    @property
    def access(self) -> str:
        """Their role with their teams, in words."""
        teams = ", ".join(self.teams or ()) or "no team"
        if self.teams is None:
            return self.role
        return f"operator of {teams}" if self.role == Role.OPERATOR else f"{self.role} (as an operator: {teams})"

    def may(self, right: Right) -> bool:
        return _RANKS[self.role] >= _RANKS[right.role]


class SignInLink(models.Model):
    """A link that signs its user in once. Only a hash of its token is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    made_by = models.TextField(default="")


class SignInTry(models.Model):
    """A password that was wrong, or is still being checked."""

    key = models.CharField(max_length=64, db_index=True, help_text="A hash of the name and the address.")
    at = models.DateTimeField(db_index=True)


class Token(models.Model):
    """An API token. Only a hash of its text is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    label = models.TextField(default="")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)

    @property
    def title(self) -> str:
        return f"token {self.pk} of {self.user.name}" + (f" ({self.label})" if self.label else "")
