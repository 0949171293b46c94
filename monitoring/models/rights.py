"""Which role may do what, for the console and the API alike."""

from enum import Enum

from django.db import models


class Role(models.TextChoices):
    """Each role may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


class Right(Enum):
    READ = "see everything"
    OPERATE = "rerun, cancel, waive, start, stop and handle incidents"
    SEE_COMMANDS = "see a pipeline's command or URL, which may hold a secret"
    EDIT_TRIGGERS = "create, edit, rename and delete triggers"
    MANAGE_USERS = "manage users"

    @property
    def role(self) -> Role:
        """The least that has it."""
        return MIN_ROLE[self]


MIN_ROLE = {
    Right.READ: Role.VIEWER,
    Right.OPERATE: Role.OPERATOR,
    Right.SEE_COMMANDS: Role.ADMIN,
    Right.EDIT_TRIGGERS: Role.ADMIN,
    Right.MANAGE_USERS: Role.ADMIN,
}


def denial_message(role: str, right: Right) -> str:
    return f"This needs the {right.role} role, and yours is {role}."
