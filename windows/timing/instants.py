"""Reading and printing moments in time."""

from datetime import UTC, datetime, tzinfo

# Arithmetic stops at these instead of overflowing: "9999-12-31" is a common way to say "no end".
EARLIEST = datetime(1, 1, 3, tzinfo=UTC)
LATEST = datetime(9999, 12, 29, tzinfo=UTC)


def parse_time(text: str, zone: tzinfo = UTC) -> datetime:
    """Read an ISO 8601 time or date, in `zone` if it has no offset, and give it in UTC."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(f'"{text[:60]}" is not an ISO 8601 time. Write it like "2026-03-01T10:00:00Z".') from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    return min(max(moment, EARLIEST), LATEST).astimezone(UTC)


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def format_local_time(moment: datetime, zone: tzinfo) -> str:
    return moment.astimezone(zone).isoformat(timespec="seconds")


def format_date(moment: datetime, zone: tzinfo) -> str:
    return moment.astimezone(zone).date().isoformat()
