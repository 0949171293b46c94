"""Root cause, impact and cascade on a blocked chain, in generated history."""

from benchmarks.report import report
from benchmarks.rig import inside, installation, timed
from tests.support.product import trigger


def questions(size):
    """Milliseconds for each, from a fresh reading of the database."""
    from django.utils import timezone

    from windows import operations
    from windows.diagnosis import StatusSnapshot, impact, root_causes
    from windows.models import Graph, Window
    from windows.models.selection import count
    from windows.timing import IndexSet

    now, chain = timezone.now(), Graph.load().named("Chain")
    first = {chain.pk: IndexSet.of([0])}

    def root_cause():
        [cause] = root_causes(StatusSnapshot(now), chain, size)
        assert list(cause.windows) == [0]

    def blocked():
        assert count(impact(StatusSnapshot(now), first)) >= size

    def cascade():
        plan = operations.plan_rerun(first, now, downstream=True)
        operations.preview(plan, now)
        return plan.size

    times = {"root cause": timed(root_cause), "impact": timed(blocked), "cascade, blocked": timed(cascade)}
    timed_out = {"status": "failed", "reason": "dependency_timeout", "watch_trigger": None, "wake_at": None}
    Window.objects.filter(status="waiting").update(**timed_out)
    settle()
    times |= {"root cause, timed out": timed(root_cause), "impact, timed out": timed(blocked)}
    assert cascade() > size
    return times | {"cascade, timed out": timed(cascade)}


def settle():
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "PRAGMA wal_checkpoint")


def measure(back_end, size):
    with installation(back_end) as product:
        minutes = {"frequency": "Minute", "windows": size // 60 + 1}
        product.define(
            trigger("Chain", ("self", "-00:01:00"), **minutes), trigger("Hourly", "Chain", windows=size // 60)
        )
        inside(product, "benchmarks.history:generate", {"Chain": [0]})
        return inside(product, "benchmarks.triage:questions", size)


def triage(back_end):
    small, large = measure(back_end, 100), measure(back_end, 100_000)
    for name, ms in large.items():
        note = f"{ms / small[name]:.1f} times that on 100 windows"
        report(f"Chain of 100,000: {name}", ms, "ms", 2000 if "cascade" in name else 50, note)
