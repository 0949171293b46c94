"""The console's tables: users, incidents and alerts. Triggers and windows are in `windows.models`."""

from monitoring.models.alert import OPENINGS, Alert, AlertKind
from monitoring.models.incident import (
    MACHINE_KINDS,
    QUEUE_KINDS,
    Checkpoint,
    FailureGroup,
    Incident,
    IncidentKind,
    LateReason,
    Note,
    Severity,
)
from monitoring.models.rights import Role
from monitoring.models.user import SignInLink, SignInTry, Token, User

__all__ = [
    "MACHINE_KINDS",
    "OPENINGS",
    "QUEUE_KINDS",
    "Alert",
    "AlertKind",
    "Checkpoint",
    "FailureGroup",
    "Incident",
    "IncidentKind",
    "LateReason",
    "Note",
    "Role",
    "Severity",
    "SignInLink",
    "SignInTry",
    "Token",
    "User",
]
