"""Putting alerts together as one message that any service will show as plain text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from monitoring.models import Alert, AlertKind
from windows.wording import counted

MAX_BODY_LENGTH = 2000
_MAX_TITLE = 120
_LISTED = 10
# Chat services obey <...> and @name even in plain text. After a zero-width space, the name is no mention.
_HARMLESS = str.maketrans({"<": "‹", ">": "›", "@": "@\u200b"})
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Message(NamedTuple):
    news: AlertKind
    title: str
    lines: list[str]
    link: str
    page: str  # a paging service resolves the page that it opened under the same key

    def body(self, room: int) -> str:
        """However little room there is, the link survives."""
        text = _cut("\n".join(self.lines), min(room, MAX_BODY_LENGTH) - len(self.link) - 1)
        return f"{text}\n{self.link}".strip()


def compose_message(alerts: Sequence[Alert], console: str, page: str) -> Message:
    first = alerts[0]
    if first.news == AlertKind.CLEARED:
        # An incident has a clearing for each of its openings. The first says it for all.
        alerts = list({alert.incident_id: alert for alert in reversed(alerts)}.values())[::-1]
    if len(alerts) == 1:
        title, lines, link = first.title, first.text.split("\n"), f"{console}/incidents/{first.incident_id}/"
    else:
        title, link = f"{counted(len(alerts), 'incident')}: {first.title}, and {len(alerts) - 1:,} more", f"{console}/"
        room = (MAX_BODY_LENGTH - 400) // min(len(alerts), _LISTED)
        lines = [_cut(f"{alert.title}: {alert.text}", room) for alert in alerts[:_LISTED]]
        if others := alerts[_LISTED:]:
            lines.append(f"And {len(others):,} more.")
    title = f"Cleared: {title}" if first.news == AlertKind.CLEARED else title
    return Message(AlertKind(first.news), _cut(_plain(title), _MAX_TITLE), [*map(_plain, lines)], link, page)


def _plain(line: str) -> str:
    return _CONTROL.sub(" ", line).translate(_HARMLESS)


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: max(room - 1, 0)]}…"
