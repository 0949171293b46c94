"""`up` and `drain` with nothing installed."""

import signal
import socket
from urllib.request import urlopen

import pytest

from tests.support.product import hour, is_gone, trigger
from tests.support.waiting import wait_until


def test_drain_runs_real_jobs_in_order_and_sees_retries_through(product):
    product.environment |= {"TWMONITOR_SECRET_KEY": "secret" * 9, "DJANGO_SETTINGS_MODULE": "theirs"}
    product.define(
        trigger("Balance", ("self", "-01:00:00"), windows=3, retryPolicy={"count": 1, "intervalInSeconds": 0.1}),
        trigger("Report", "Balance", parameters={"to": "@trigger().outputs.windowEndTime", "quoted": "$(id) 'é'"}),
        Balance='echo "$TW_WINDOW_START $TW_ATTEMPT" >> trace; [ $TW_ATTEMPT = 2 ]',
        Report="env",
    )
    product.run("drain")
    assert (product.folder / "trace").read_text().splitlines() == [f"{hour(i)} {n}" for i in range(3) for n in (1, 2)]
    log = product.run("logs", "Report", hour(0)).stdout.splitlines()
    assert {f"TW_PARAM_to={hour(1)}", "TW_PARAM_quoted=$(id) 'é'", "DJANGO_SETTINGS_MODULE=theirs"} <= set(log)
    assert not [line for line in log if line.startswith("TWMONITOR_")]


def test_drain_fails_if_a_window_is_left_unsucceeded(product):
    product.define(trigger("Load"), trigger("Report", "Load"), Load="exit 3")
    assert "1 waiting, 1 failed" in product.run("drain", code=1).stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_up_becomes_healthy_and_leaves_no_process_behind(product, how):
    up = product.spawn("up", "--port", 0)
    url = up.wait_for(r"(http://127.0.0.1:\d+)/sign-in/")[1]

    def is_healthy():
        try:
            return urlopen(f"{url}/healthz").status == 200
        except OSError:
            return False

    wait_until(is_healthy)
    family = up.descendants()
    assert len(family) == 3
    up.send_signal(how)
    assert up.wait() == (0 if how == signal.SIGINT else -how)
    wait_until(lambda: all(is_gone(process.pid) for process in family))


def test_up_names_a_port_that_is_in_use(product):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1:{port}: Address already in use" in product.run("up", "--port", port, code=1).stderr


def test_no_secret_is_stored_and_a_queue_waits_for_its_own_worker(product):
    (product.folder / "erp.env").write_text("PASSWORD=correct-horse-battery\n")
    # The pause is longer than the worker's beat, so the two halves are stored at different times.
    command = 'printf "%.8s" "$PASSWORD"; sleep 1.3; echo "${PASSWORD#????????} $TW_PARAM_key"'
    product.define(
        trigger("Erp", parameters={"key": {"type": "SecureString", "value": "staple-42"}}),
        trigger("Other"),
        Erp={"command": command, "env_file": str(product.folder / "erp.env"), "queue": "OnPrem"},
    )
    assert "1 queued" in product.run("drain", code=1).stderr
    assert "No worker serves onprem" in product.run("explain", "Erp", hour(0)).stdout
    product.run("drain", "--queue", "onprem")
    assert product.run("logs", "Erp", hour(0)).stdout == "******** ********\n"
    stored = b"".join(path.read_bytes() for path in (product.folder / "home").rglob("*") if path.is_file())
    assert (b"correct-" in stored, b"horse-battery" in stored) == (False, False)


def test_a_job_that_prints_its_environment_and_its_ancestors_shows_no_secret(product):
    product.environment |= {
        "PGPASSWORD": "hunter1",
        "WAREHOUSE": "postgres://etl:hunter2@db/sales",
        "HOOK": "hunter3",
        "TWMONITOR_SECRET_KEY": "hunter4" * 10,
    }
    # Into a file, which nothing masks: its subreaper, the guardian and the worker.
    ancestors = 'p=$PPID; for _ in 1 2 3; do cat /proc/$p/environ; p=$(cut -d" " -f4 /proc/$p/stat); done > seen'
    product.define(
        trigger("Env"),
        trigger("Typo"),
        Env=f"env; {ancestors}",
        Typo=["load --password hunter5"],
        Hook={"url": "http://127.0.0.1/", "token_env": "HOOK"},
    )
    product.run("drain", code=1)
    log = product.run("logs", "Env", hour(0)).stdout
    assert {"PGPASSWORD=********", "WAREHOUSE=postgres://etl:********@db/sales"} <= set(log.splitlines())
    assert "No such file or directory: load …" in (explained := product.run("explain", "Typo", hour(0)).stdout)
    assert "hunter" not in log + explained + (product.folder / "seen").read_text()
