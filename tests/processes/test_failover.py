"""PostgreSQL fails over to a standby that missed the last writes, and so gives the same ids again."""

import signal

from tests.support.product import hour, is_gone, trigger
from tests.support.servers import Standby
from tests.support.waiting import wait_until

# It fails if another job of its trigger is alive, and otherwise waits to be told its exit code.
JOB = (
    'exec 9> "lock-$TW_TRIGGER"; flock -n 9 || exit 99; echo "I am $TW_TRIGGER"; echo $$ >> "began-$TW_TRIGGER"; '
    'until [ -s "end-$TW_TRIGGER" ]; do sleep 0.05; done; exit $(cat "end-$TW_TRIGGER")'
)


def pids(product, name, count=1):
    path = product.folder / f"began-{name}"
    wait_until(lambda: path.exists() and len(path.read_text().split()) >= count, what=f"job {count} of {name}")
    return [int(pid) for pid in path.read_text().split()]


def statuses(product):
    return dict(product.query("SELECT name, status FROM windows_window JOIN windows_trigger t ON t.id = trigger_id"))


def test_a_fail_over_puts_no_result_or_log_on_another_window(product, own_postgres, redis):
    product.use(own_postgres, redis)
    names = ["Kept", "Done", "Lost", "Next"]
    slow_to_end = f'trap "touch ending; until [ -e began-Next ]; do sleep 0.05; done; echo Bye; exit" TERM; {JOB}'
    product.define(*map(trigger, names), start=False, **dict.fromkeys(names, JOB) | {"Lost": slow_to_end})
    product.spawn("scheduler")
    product.spawn("worker")
    product.run("start", "Kept", "Done", "--yes")
    wait_until(lambda: pids(product, "Kept") and pids(product, "Done"))
    with Standby(own_postgres) as standby:
        product.run("start", "Lost")
        [lost] = pids(product, "Lost")
        (product.folder / "end-Done").write_text("0")
        wait_until(lambda: statuses(product)["Done"] == "succeeded")
        standby.take_over()

        wait_until((product.folder / "ending").exists, what="the job whose attempt was lost to be told to end")
        product.query("SELECT setval('windows_attempt_id_seq', 2)")  # whether ids come again depends on the WAL
        product.run("start", "Next")
        wait_until(lambda: pids(product, "Next") and is_gone(lost))
        (product.folder / "end-Next").write_text("1")
        (product.folder / "end-Kept").write_text("0")
        wait_until(lambda: statuses(product) == {"Kept": "succeeded", "Done": "succeeded", "Next": "failed"})
        assert [len(pids(product, name)) for name in names] == [1, 1, 1, 1]
        assert product.run("logs", "Next", hour(0)).stdout == "I am Next\n"


def test_after_a_fail_over_no_two_workers_share_a_lease_and_none_runs_a_window_twice_at_once(
    product, own_postgres, redis
):
    product.use(own_postgres, redis)
    product.define(trigger("Load"), Load=f'trap "sleep 1; exit 1" TERM; {JOB}')
    product.spawn("scheduler")
    wait_until(lambda: statuses(product) == {"Load": "queued"})
    with Standby(own_postgres) as standby:
        first = product.spawn("worker")
        pids(product, "Load")
        first.send_signal(signal.SIGSTOP)
        standby.take_over()
        second = product.spawn("worker", "--queue", "other")
        wait_until(lambda: product.query("SELECT pid FROM windows_worker") == [(second.pid,)])
        first.send_signal(signal.SIGCONT)
        old, _ = pids(product, "Load", 2)
        assert is_gone(old)
        (product.folder / "end-Load").write_text("0")
        wait_until(lambda: statuses(product) == {"Load": "succeeded"})
        ran_on = product.query("SELECT pid FROM windows_attempt JOIN windows_worker w ON w.id = worker_id")
        assert ran_on == [(first.pid,)]
