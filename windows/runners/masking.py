import json
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote

from windows.definitions.parameters import MASK
from windows.runners.secrets import secret_parts

# Hiding every "1" or "no" would ruin a log and protect nothing.
SHORTEST_SECRET = 4


class Masker:
    """Hides secrets in a stream, wherever the writes happen to divide it."""

    def __init__(self) -> None:
        self._secrets: set[bytes] = set()
        self._held = b""  # the end of the stream, while it may be the beginning of a secret
        self._hidden = 0  # how much of that a mask already stands for

    def hide(self, secrets: Iterable[str]) -> None:
        self._secrets.update(*map(_spellings, secrets))

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        """What may be stored now."""
        if not self._secrets:
            return data
        data = self._held + data
        keep = len(data) if final else min(_unfinished_at(data, secret) for secret in self._secrets)
        parts, done = [], self._hidden
        for start, end in sorted(span for secret in self._secrets for span in _occurrences(data, secret)):
            if start >= keep:
                break
            if start >= done:
                parts += [data[done:start], MASK.encode()]
            done = max(done, end)
        parts.append(data[done:keep])
        self._held, self._hidden = data[keep:], max(done - keep, 0)
        return b"".join(parts)


@lru_cache(maxsize=1024)
def _spellings(secret: str) -> frozenset[bytes]:
    """The secret, each of its lines and any password inside it, also as Python, JSON, URLs and shells escape them."""
    pieces = {secret, *map(str.strip, secret.splitlines()), *secret_parts(secret)}
    return frozenset(
        spelling.encode(errors="surrogateescape")
        for piece in pieces
        if len(piece) >= SHORTEST_SECRET
        for spelling in (
            piece,
            repr(piece)[1:-1],
            json.dumps(piece)[1:-1],
            quote(piece, safe="", errors="surrogateescape"),
            piece.replace("'", "'\\''"),
            piece.replace("'", "'\"'\"'"),
            re.sub(r'["$`\\]', r"\\\g<0>", piece),
        )
    )


def _occurrences(data: bytes, secret: bytes) -> Iterable[tuple[int, int]]:
    start = data.find(secret)
    while start >= 0:
        yield start, start + len(secret)
        start = data.find(secret, start + 1)


def _unfinished_at(data: bytes, secret: bytes) -> int:
    start = data.find(secret[:1], max(len(data) - len(secret) + 1, 0))
    while start >= 0 and not secret.startswith(data[start:]):
        start = data.find(secret[:1], start + 1)
    return len(data) if start < 0 else start
