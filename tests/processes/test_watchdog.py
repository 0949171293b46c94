"""A process is never up and idle. The faults are put into the real command as it starts."""

from tests.support.product import is_gone, trigger

ENDS_ONCE = """
def ending_once(run):
    calls = itertools.count()
    return lambda *arguments: run(*arguments) if next(calls) else sys.exit()
"""


def test_threads_that_end_are_restarted(product, altered):
    product.define(trigger("Load", retryPolicy={"count": 1, "intervalInSeconds": 1}), Load="[ $TW_ATTEMPT = 2 ]")
    change = f"""{ENDS_ONCE}
twmonitor.celery.send_ticks = ending_once(twmonitor.celery.send_ticks)
twmonitor.services.alerting.reconcile = ending_once(twmonitor.services.alerting.reconcile)
ticks, tick = itertools.count(), windows.engine.scheduler.tick
windows.engine.scheduler.tick = lambda now: sys.exit() if next(ticks) == 1 else tick(now)
"""
    drain = altered(change, "drain")
    assert drain.wait(30) == 0, drain.output
    for name in ("beat", "tick", "incidents"):
        assert f"The {name} thread ended, and is restarted" in drain.output


def test_a_stuck_tick_stops_the_process_with_an_error_once_its_job_has_finished(product, gate, altered):
    product.define(trigger("Load"), Load=gate.command)
    change = """
twmonitor.services.watchdog.STALL_SECONDS = 3
twmonitor.cli.shutdown.CLOSING_SECONDS = 3
tick = windows.engine.scheduler.tick
windows.engine.scheduler.tick = lambda now: time.sleep(600) if os.path.exists("began-1") else tick(now)
"""
    up = altered(change, "up", "--port", 0)
    pids = gate.pids()
    up.wait_for(r"(?s)The tick thread has been stuck.*in <lambda>")
    up.wait_for("Waiting for 1 running job")
    assert not any(map(is_gone, pids))
    gate.open()
    assert up.wait(30) == 1
    assert [run["status"] for run in product.runs()] == ["succeeded"]


def test_a_worker_whose_heartbeat_ends_exits_with_an_error(product, altered):
    product.define(trigger("Load"))
    worker = altered("windows.engine.worker_pool.WorkerPool._beat = lambda self: sys.exit()", "worker")
    assert worker.wait(30) == 1
    assert "Error: The lease thread has ended" in worker.output
