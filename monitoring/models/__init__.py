from monitoring.models.alert import Alert, News
from monitoring.models.incident import Incident, Kind, Note
from monitoring.models.user import Role, SignInLink, User

__all__ = ["Alert", "Incident", "Kind", "News", "Note", "Role", "SignInLink", "User"]
