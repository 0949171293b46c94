"""What the console and the API serve, by name. Call `addresses` and `query_counts` through `rig.inside`."""


def addresses():
    from monitoring.models import Incident
    from monitoring.runs.paging import Cursor
    from windows.models import Graph, Window
    from windows.timing import format_time

    graph = Graph.load()
    events, week, ledger, years = map(graph.named, ("Events", "Week", "Ledger", "Years"))
    failed = Window.objects.with_status("failed").get(trigger=events)
    fan_in, last = week.grid.index_at(failed.start), ledger.next_index - 1
    deep, run = Cursor(events.grid.boundary(10), events.pk), failed.run_id
    early = f"from={format_time(events.grid.boundary(0))}&to={format_time(events.grid.boundary(30))}"
    chain_end = f"/api/v1/triggers/Ledger/windows/{format_time(ledger.grid.boundary(last))}"
    return {
        "overview": "/",
        "incident": f"/incidents/{Incident.objects.filter(trigger=ledger).values_list('pk', flat=True).first()}/",
        "incidents": "/incidents/",
        "runs": "/runs/",
        "runs, last page": f"/runs/?before={deep}",
        "runs, one trigger": "/runs/?trigger=Events",
        "runs, waiting": "/runs/?status=waiting",
        "runs, failed": "/runs/?status=failed",
        "runs, succeeded": "/runs/?status=succeeded",
        "runs, stale": "/runs/?stale=1",
        "runs, a time range": f"/runs/?{early}",
        "runs, a RunID": f"/runs/?run={run}",
        "dependencies, end of chain": f"/triggers/{ledger.pk}/windows/{last}/",
        "dependencies, fan-in": f"/triggers/{week.pk}/windows/{fan_in}/",
        "Gantt page, fan-in": f"/triggers/{week.pk}/windows/{fan_in}/gantt/",
        "Gantt, fan-in": f"/triggers/{week.pk}/windows/{fan_in}/figure/",
        "Gantt, end of chain": f"/triggers/{ledger.pk}/windows/{last}/figure/",
        "timeline page": "/timeline/",
        "timeline": "/timeline/figure/",
        "timeline, all time": "/timeline/figure/?last=all",
        "panel, head of chain": f"/panel/?window={ledger.pk}:0",
        "plan, cascade": f"/runs/plan/rerun/?window={ledger.pk}:0&downstream=1",
        "triggers": "/triggers/",
        "trigger": f"/triggers/{ledger.pk}/",
        "trigger, definition": f"/triggers/{ledger.pk}/definition/",
        "history, a day of minutes": f"/triggers/{events.pk}/figure/",
        "history, a month of hours": f"/triggers/{years.pk}/figure/",
        "history, a year of hours": f"/triggers/{years.pk}/figure/?range=year",
        "history, a year of hours by an output": f"/triggers/{years.pk}/figure/?range=year&colour=output:rows",
        "trigger graph": "/triggers/graph/",
        "editor": f"/triggers/{week.pk}/edit/",
        "batches": "/batches/",
        "workers": "/workers/",
        "audit log": "/audit/",
        "banners": "/banners/",
        "API runs": "/api/v1/runs",
        "API runs, one trigger": "/api/v1/runs?trigger=Events",
        "API triggers": "/api/v1/triggers",
        "API explain": f"{chain_end}/explain",
        "API incidents": "/api/v1/incidents",
        "metrics": "/metrics",
    }


def query_counts(cookies, token):
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    client, counts = Client(headers={"Authorization": f"Bearer {token}"}), {}
    client.cookies.load(cookies)
    for name, path in addresses().items():
        client.get(path)
        with CaptureQueriesContext(connection) as queries:
            client.get(path)
        counts[name] = len(queries)
    return counts


def idle_tick():

    from benchmarks.rig import timed
    from windows.engine.scheduler import SchedulerLoop

    ticker = SchedulerLoop()
    return timed(ticker.tick, 200)
