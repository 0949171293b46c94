import sqlite3
from contextlib import closing

from tests.support.product import trigger
from tests.support.waiting import wait_until


def spoil(product):
    with closing(sqlite3.connect(product.database, timeout=30)) as database, database:
        database.execute("UPDATE windows_window SET status = 'running', attempts = attempts + 1 WHERE reason = ''")
        database.execute("UPDATE windows_trigger SET unmet_rows = (name = 'Load')")


def results(product):
    return {run["trigger"]: (run["status"], run["attempts"]) for run in product.runs()}


def test_a_drain_and_a_scheduler_mend_a_wrong_count_and_free_a_window_that_runs_nothing(product):
    product.define(trigger("Broken"), trigger("Load"), Broken="exit 1")
    product.run("drain", code=1)
    spoil(product)
    assert "not every due window succeeded: 1 failed" in product.run("drain", code=1).stderr
    spoil(product)
    product.spawn("up", "--port", 0).wait_for("Broken has 1 unsucceeded windows, but counted 0")
    wait_until(lambda: results(product) == {"Broken": ("failed", 1), "Load": ("succeeded", 5)})
