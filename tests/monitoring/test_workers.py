from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.db.models import F

from tests.support.world import HOUR
from windows.engine.scheduler import SchedulerLoop
from windows.models import Scheduler, Worker


def test_the_page_shows_the_scheduler_and_each_worker_with_its_jobs(operator, world):
    world.trigger("Load")
    world.tick(HOUR)
    world.claim()
    SchedulerLoop().tick()
    page = operator.get("/workers/").text
    assert all(text in page for text in ("Ticking", "1 of 8 slots busy", "<strong>Load</strong>", "Attempt 1"))


def test_a_silent_or_stopping_worker_is_shown_as_such_and_raises_the_banner(operator):
    assert "No worker is live" not in operator.get("/banners/").text
    Worker.objects.update(stopping=True)
    assert "Stopping after 0 jobs" in operator.get("/workers/").text
    assert "No worker is live" in operator.get("/banners/").text
    Worker.objects.update(stopping=False, seen_at=F("seen_at") - timedelta(seconds=11))
    assert "Silent since" in operator.get("/workers/").text
    assert "No worker is live" in operator.get("/banners/").text


def test_a_scheduler_whose_ticks_keep_failing_is_not_healthy(client, world, monkeypatch):
    ticker = SchedulerLoop()
    monkeypatch.setattr("windows.engine.scheduler.tick", lambda _now: 1 / 0)
    for _ in range(2):
        Scheduler.objects.update(seen_at=F("seen_at") - timedelta(seconds=11))
        with pytest.raises(ZeroDivisionError):
            ticker.tick()
    assert client.get("/healthz").status_code == 503
    monkeypatch.setattr("windows.engine.scheduler.tick", lambda _now: None)
    ticker.tick()
    assert client.get("/healthz").status_code == 200


@pytest.mark.parametrize("path", ["/", "/banners/", "/metrics"])
def test_while_the_database_is_away_the_console_says_so(operator, path, caplog):
    def refuse(*_):
        raise OperationalError("connection refused")

    with connection.execute_wrapper(refuse):
        response = operator.get(path, headers={"Authorization": "Bearer twm_" + "a" * 40})
    assert (response.status_code, response["Retry-After"]) == (503, "5")
    assert "The database does not answer" in response.text
    assert "connection refused" in caplog.text
