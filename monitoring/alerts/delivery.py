"""Taking one destination's alerts out of the outbox. A crash may repeat a message, and never loses one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from threading import Event, Thread

from django.db import Error, connection
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from monitoring.alerts.destinations import DeliveryError, Destination
from monitoring.alerts.messages import compose_message
from monitoring.alerts.outbox import undelivered, unmuted
from monitoring.models import OPENINGS, Alert, AlertKind
from windows import clock
from windows.engine.advisory_locks import LockTopic, advisory_lock
from windows.engine.connections import release_connection
from windows.engine.locks import write_transaction

QUIET = timedelta(seconds=3)  # a message leaves once nothing has joined it for this long,
MAX_GATHERING = timedelta(seconds=20)  # or once its first alert is this old
MAX_BACK_OFF = 60
CLAIM = timedelta(seconds=15)


def deliver(destination: Destination, console: str, now: datetime, *, hurry: bool = False) -> bool:
    """Send the next message, and say whether there was one. With `hurry`, neither gather nor back off."""
    if not _next(destination, now, hurry):
        return False
    with write_transaction():
        advisory_lock(LockTopic.INCIDENTS)
        if not (alerts := _next(destination, now, hurry)):
            return False
        # Not by id alone: after a fail-over during the sending, those ids may be other alerts'.
        rows = Alert.objects.filter(
            pk__in=[alert.pk for alert in alerts], created_at__lte=max(alert.created_at for alert in alerts)
        )
        page = _page(alerts[0])
        if alerts[0].news == AlertKind.CLEARED and not _wants_clearing(destination, page):
            rows.delete()
            return True
        rows.update(claimed_until=Now() + CLAIM, page=page)
    release_connection()
    try:
        with _claim_renewed(rows):
            destination.send(compose_message(alerts, console, page))
    except Exception as error:
        reason = str(error) if isinstance(error, DeliveryError) else f"twmonitor raised {type(error).__name__}."
        retry_at = now + timedelta(seconds=min(2 << min(alerts[0].failures, 10), MAX_BACK_OFF))
        with write_transaction():
            rows.update(claimed_until=None, failures=F("failures") + 1, error=reason, retry_at=retry_at)
        raise
    with write_transaction():
        rows.update(claimed_until=None, sent_at=now)
    return True


def has_failed_alerts(destination: Destination, now: datetime) -> bool:
    """Whether delivery is failing. Muted alerts do not count, as they are not being tried."""
    return unmuted(now).filter(destination=destination.name, failures__gt=0).exists()


def _next(destination: Destination, now: datetime, hurry: bool) -> list[Alert]:
    unsent = undelivered().filter(destination=destination.name)
    waiting = [alert for alert in unsent if not alert.is_held(now)]
    if not waiting or unsent.filter(claimed_until__gt=Now(), claimed_until__lt=Now() + 2 * CLAIM).exists():
        return []
    first = waiting[0]
    if not hurry and first.retry_at and _is_soon(first.retry_at, now):
        return []
    # An alert may pass others to join the first one's message, but never one about the same trigger.
    alerts, passed = [], set()
    for alert in waiting:
        if alert.news == first.news and alert.incident.subject not in passed:
            alerts.append(alert)
        else:
            passed.add(alert.incident.subject)
    if not hurry and _is_soon(min(alerts[-1].created_at + QUIET, first.created_at + MAX_GATHERING), now):
        return []
    if first.news not in OPENINGS and destination.resolves:
        page = _page(first)
        together = set(_openings(destination.name, page).values_list("incident", flat=True))
        return [alert for alert in alerts if alert is first or (alert.incident_id in together and _page(alert) == page)]
    return alerts


def _is_soon(moment: datetime, now: datetime) -> bool:
    """Whether to wait for `moment`. One beyond the longest back-off was set before the clock stepped back."""
    return now < moment <= now + timedelta(seconds=MAX_BACK_OFF) + clock.TOLERANCE


def _page(alert: Alert) -> str:
    """A retry or a reminder keeps its key, so a paging service drops the repeat. A new cause is a new page."""
    openings = Alert.objects.filter(incident=alert.incident_id, destination=alert.destination, news__in=OPENINGS)
    if alert.news == AlertKind.CLEARED:
        return openings.get(number=alert.number).page
    if alert.news == AlertKind.REMINDER:
        return openings.latest("number").page
    key = f"twmonitor-{alert.incident_id}-{alert.incident.opened_at.timestamp():.0f}"
    return alert.page or (f"{key}-{alert.number}" if alert.news == AlertKind.NEW_CAUSE else key)


def _openings(destination: str, page: str) -> QuerySet[Alert]:
    return Alert.objects.filter(destination=destination, page=page, news__in=OPENINGS)


def _wants_clearing(destination: Destination, page: str) -> bool:
    """One page can stand for many incidents, and is resolved with the last of them."""
    if not destination.resolves:
        return destination.takes_clearings
    lives_on = Q(incident__successor__isnull=False, incident__successor__closed_at=None)
    return not _openings(destination.name, page).filter(Q(incident__closed_at=None) | lives_on).exists()


@contextmanager
def _claim_renewed(rows: QuerySet[Alert]) -> Iterator[None]:
    """A claim is short, so that a crash delays little. A slow endpoint must not outlast it."""
    done = Event()

    def renew() -> None:
        while not done.wait(CLAIM.total_seconds() / 5):
            with suppress(Error), write_transaction():
                rows.update(claimed_until=Now() + CLAIM)
            connection.close()

    thread = Thread(target=renew, name="alert-claim", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
