from monitoring.models.incident import Incident, Kind, Note
from monitoring.models.user import Role, SignInLink, User

__all__ = ["Incident", "Kind", "Note", "Role", "SignInLink", "User"]
