from monitoring.models.alert import OPENINGS, Alert, News
from monitoring.models.incident import (
    MACHINE_KINDS,
    QUEUE_KINDS,
    Checkpoint,
    FailureGroup,
    Incident,
    Kind,
    Note,
    Severity,
)
from monitoring.models.user import SignInLink, SignInTry, Token, User
from monitoring.people.rights import Role

__all__ = [
    "MACHINE_KINDS",
    "OPENINGS",
    "QUEUE_KINDS",
    "Alert",
    "Checkpoint",
    "FailureGroup",
    "Incident",
    "Kind",
    "News",
    "Note",
    "Role",
    "Severity",
    "SignInLink",
    "SignInTry",
    "Token",
    "User",
]
