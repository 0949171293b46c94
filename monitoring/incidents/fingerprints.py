"""Telling which failed windows failed in the same way."""

import re
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from django.db.models import BigIntegerField, BinaryField, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce, Greatest, Length, Substr

from windows.models import Attempt, LogChunk, Reason, Status, Trigger, Window
from windows.models.statements import compiled
from windows.timing import IndexSet
from windows.wording import first_sentence

TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TAIL_BYTES = 1000
_COMPARED = 300  # characters, from the end of the line: a long one is cut at a place that moves with its numbers
_LOG_IS_NO_CLUE = (Reason.WORKER_LOST, Reason.DEPENDENCY_TIMEOUT, Reason.RETRY_TIMEOUT)
_CALENDAR_WORDS = (
    "mon(day)?|tue(sday)?|wed(nesday)?|thu(rsday)?|fri(day)?|sat(urday)?|sun(day)?|jan(uary)?|feb(ruary)?|mar(ch)?|"
    "apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?|[ap]m|(?-i:[A-Z]{1,2}[SDE]T)"
)
_VARYING = re.compile(
    # A temporary file's name, a UUID, a long hexadecimal id, a number with its unit, a name from the calendar.
    r"(?<=/)tmp\.?\w{6,10}\b|"
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![a-z0-9])(0x)?[0-9a-f]{7,}(?![a-z0-9])|"
    rf"\d+( ?([kmgt]i?b|[mnµ]?s|st|nd|rd|th)\b)?|(?<![a-z])({_CALENDAR_WORDS})(?![a-z])",
    re.IGNORECASE,
)
_RUN_OF_BLANKS = re.compile(r"#([\s,.:/+-]*#)+")


class Failure(NamedTuple):
    position: int
    reason: str
    detail: str
    last_line: str

    @property
    def coarse_fingerprint(self) -> str:
        """Of its reason and its exit code or signal. There are only so many of those."""
        return _digest(self.reason, first_sentence(self.detail) if self.reason == Reason.EXIT_CODE else "")

    @property
    def fingerprint(self) -> str:
        if self.reason in _LOG_IS_NO_CLUE:
            return self.coarse_fingerprint
        return _digest(self.coarse_fingerprint, normalise_message(self.detail), normalise_message(self.last_line))


def read_failures(trigger: Trigger, indexes: IndexSet) -> Iterator[Failure]:
    """Those of these windows that are failed. It reads no more of a long log than of a short one."""
    for index, status, reason, detail, *ends in _with_log_ends(trigger.pk, indexes):
        if status == Status.FAILED:
            yield Failure(index, reason, detail, _last_line(b"".join(filter(None, ends))))


@compiled
def _with_log_ends(trigger_id: int, indexes: IndexSet) -> QuerySet[Window, Any]:
    attempts = Attempt.objects.filter(window=OuterRef(OuterRef("pk")), run_id=OuterRef(OuterRef("run_id")))
    holders = attempts.order_by("-number").values_list(Coalesce("leader", "pk", output_field=BigIntegerField()))
    chunks = LogChunk.objects.filter(attempt=Subquery(holders[:1]))
    tail = Substr("data", Greatest(Length("data") - _TAIL_BYTES, 1), output_field=BinaryField())
    tails = chunks.order_by("-position").values_list(tail)
    rows = Window.objects.filter(trigger=trigger_id, index__in=indexes).order_by("index")
    # Two chunks, as output is stored once a second, whether or not its line is finished.
    return rows.values_list("index", "status", "reason", "detail", Subquery(tails[1:2]), Subquery(tails[:1]))


def normalise_message(line: str) -> str:
    """ "No file for Mon 2 March" and "No file for Tue 30 June" both become "No file for #"."""
    return _RUN_OF_BLANKS.sub("#", _VARYING.sub("#", " ".join(line.split())))[-_COMPARED:]


def _last_line(output: bytes) -> str:
    lines = TERMINAL_CODES.sub("", output.decode(errors="replace")).strip().splitlines()
    return lines[-1].strip()[-_TAIL_BYTES:] if lines else ""


def _digest(*parts: str) -> str:
    return sha256("\n".join(parts).encode()).hexdigest()[:32]
