from codecs import getincrementaldecoder
from typing import NamedTuple

from windows.models import Attempt

PRUNED = "The attempts and logs of this run were pruned."


class LogText(NamedTuple):
    text: str
    position: int  # where to read on from


def read_log(attempt: Attempt, position: int = 0) -> LogText:
    """What the job wrote from `position` on, with a line that says so where output was dropped."""
    decoder = getincrementaldecoder("utf-8")("replace")
    # A reader that stopped inside a character resumes up to three bytes back, inside the chunk before.
    chunks = attempt.chunks.order_by("position")
    start = chunks.filter(position__lte=position).values_list("position", flat=True).last()
    parts = []
    for begins, data in chunks.filter(position__gte=start or 0).values_list("position", "data"):
        if begins > position:
            parts.append(f"{decoder.decode(b'', final=True)}\n[{begins - position:,} bytes of output dropped]\n")
        parts.append(decoder.decode(bytes(data[max(position - begins, 0) :])))
        position = max(position, begins + len(data))
    parts.append(decoder.decode(b"", final=attempt.ended_at is not None))
    return LogText("".join(parts).replace("\0", "\ufffd"), position - len(decoder.getstate()[0]))
