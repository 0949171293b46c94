"""A scheduler and two workers, as separate processes, on PostgreSQL and Redis."""

from tests.support.product import trigger
from tests.support.waiting import wait_until

NOTE = 'echo "$TW_TRIGGER $TW_WINDOW_START $PPID" >> trace'
# Each worker has one slot, so these jobs can all end only if both workers take one.
MEET = f"{NOTE}; until [ $(cut -d' ' -f3 trace | sort -u | wc -l) = 2 ]; do sleep 0.02; done"


def test_two_workers_share_the_windows_and_keep_dependency_order(product, postgres, redis):
    product.use(postgres, redis)
    day = trigger("Day", "Load", windows=48, interval=24)
    product.define(trigger("Load", windows=48), day, Load=MEET, Day=NOTE)
    processes = [product.spawn("scheduler"), *(product.spawn("worker", "--slots", 1) for _ in range(2))]
    trace = product.folder / "trace"
    wait_until(lambda: trace.exists() and trace.read_text().count("Day") == 2)
    for process in processes:
        process.terminate()
    assert [process.wait() for process in processes] == [0, 0, 0]

    lines = [line.split()[:2] for line in trace.read_text().splitlines()]
    assert len(lines) == len(set(map(tuple, lines))) == 50
    for date in ("2026-03-01", "2026-03-02"):
        assert [name for name, start in lines if start.startswith(date)] == 24 * ["Load"] + ["Day"]
    assert {run["status"] for run in product.runs()} == {"succeeded"}


def test_a_worker_on_a_machine_with_no_database_makes_none(product):
    assert "Set TWMONITOR_DATABASE_URL" in product.run("worker", code=1).stderr
    assert not (product.folder / "home").exists()
