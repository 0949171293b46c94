from monitoring.models.alert import Alert, News
from monitoring.models.incident import Incident, Kind, Note
from monitoring.models.user import SignInLink, SignInTry, Token, User
from monitoring.people.rights import Role

__all__ = ["Alert", "Incident", "Kind", "News", "Note", "Role", "SignInLink", "SignInTry", "Token", "User"]
