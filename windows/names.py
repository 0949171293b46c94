from unicodedata import normalize


def name_key(name: str) -> str:
    """What two names of triggers or pipelines must share to be the same name."""
    return normalize("NFC", name.strip()).casefold()
