"""How names are compared, and the two that have a meaning of their own."""

from unicodedata import normalize

DEFAULT_QUEUE = "default"
ANY_PIPELINE = "*"


def name_key(name: str) -> str:
    """What two names of triggers, pipelines, pools or queues must share to be the same name."""
    return normalize("NFC", name.strip()).casefold()
