from datetime import tzinfo
from zoneinfo import ZoneInfo

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from windows.names import name_key


class Role(models.TextChoices):
    """Each role may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


class Users(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(key=name_key(username or ""))


class User(AbstractBaseUser):
    name = models.CharField(max_length=150, unique=True)
    key = models.TextField(unique=True)
    role = models.CharField(max_length=8, choices=Role)
    time_zone = models.TextField(default="UTC")

    USERNAME_FIELD = "name"
    objects = Users()

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.time_zone)

    @property
    def can_operate(self) -> bool:
        return self.holds(Role.OPERATOR)

    @property
    def can_administer(self) -> bool:
        return self.holds(Role.ADMIN)

    def holds(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)


class SignInLink(models.Model):
    """A link that signs its user in once. Only a hash of its token is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
