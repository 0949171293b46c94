"""Checking the reasons and notes that people type."""

from windows.refusal import Refusal

MAX_COMMENT_LENGTH = 2000


def clean_comment(text: str) -> str:
    """A person's reason or note, fit to be stored."""
    if len(text) > MAX_COMMENT_LENGTH:
        raise Refusal(f"That text has {len(text):,} characters, and the most is {MAX_COMMENT_LENGTH:,}. Shorten it.")
    return text.encode(errors="replace").decode().replace("\0", "?").replace("\r\n", "\n").strip()
