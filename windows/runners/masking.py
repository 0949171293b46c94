"""A worker's secrets, and replacing them in a job's output in each of the ways that programs print them."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote

from django.conf import settings

from windows.definitions.parameters import MASK, MIN_SECRET
from windows.definitions.secret_signs import looks_secret, secret_parts

_OUR_URL_LISTS = ("TWMONITOR_ALERT_URLS", "TWMONITOR_HEARTBEAT_URL")
_MIN_ENCODED = 7


def worker_secrets(inherited: Mapping[str, str]) -> list[str]:
    """This process's own, which a job may come by some other way, and those in what jobs inherit."""
    return [settings.SECRET_KEY, *_secrets_in(os.environ), *_secrets_in(inherited)]


def _secrets_in(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if name.startswith(_OUR_URL_LISTS):
            yield from value.split()
        elif looks_secret(name, value):
            yield value
        yield from secret_parts(value)


class Masker:
    """Hides secrets in a stream, wherever the writes happen to divide it."""

    def __init__(self) -> None:
        self._secrets: set[bytes] = set()
        self._held = b""  # the end of the stream, while it may be the beginning of a secret
        self._hidden = 0  # how much of that a mask already stands for

    def hide(self, secrets: Iterable[str]) -> None:
        self._secrets.update(*map(_spellings, secrets))

    def masked(self, text: str) -> str:
        """A whole text, apart from the stream."""
        other = Masker()
        other._secrets = self._secrets
        return other.feed(text.encode(errors="replace"), final=True).decode(errors="replace")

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
    """The secret, each of its lines and any password inside it, in the forms that programs print."""
    pieces = {secret, *map(str.strip, secret.splitlines()), *secret_parts(secret)}
    texts = {text for piece in pieces if len(piece) >= MIN_SECRET for text in _escaped(piece)}
    encoded = {form for piece in pieces for form in _in_base64(piece.encode(errors="surrogateescape"))}
    return frozenset({text.encode(errors="surrogateescape") for text in texts} | encoded)


def _escaped(text: str) -> Iterable[str]:
    yield from (text, repr(text)[1:-1], json.dumps(text)[1:-1], quote(text, safe="", errors="surrogateescape"))
    # As bash's `set`, dash's `set` and bash's `export` quote it.
    yield from (text.replace("'", r"'\''"), text.replace("'", "'\"'\"'"), re.sub(r'["$`\\]', r"\\\g<0>", text))


def _in_base64(secret: bytes) -> Iterable[bytes]:
    """As in the Basic header that `curl -v` prints. What comes before it gives one of three alignments."""
    for shift in range(3) if len(secret) >= _MIN_ENCODED else ():
        # The characters at either end also depend on the neighbouring bytes.
        yield b64encode(bytes(shift) + secret)[(0, 2, 3)[shift] : (shift + len(secret)) * 8 // 6]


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
