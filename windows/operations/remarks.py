from windows.refusal import Refusal

LONGEST_REMARK = 2000


def remark(text: str) -> str:
    """A person's reason or note, fit to be stored."""
    if len(text) > LONGEST_REMARK:
        raise Refusal(f"That text has {len(text):,} characters, and the most is {LONGEST_REMARK:,}. Shorten it.")
    return text.encode(errors="replace").decode().replace("\0", "?").replace("\r\n", "\n").strip()
