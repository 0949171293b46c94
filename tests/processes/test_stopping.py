"""Hang-ups, and restarts that wait for a long job."""

import json
import os
import pty
import signal
import subprocess

from tests.support.product import PYTHON, hour, is_gone, trigger
from tests.support.receiver import Receiver
from tests.support.servers import free_port
from tests.support.waiting import wait_until


def test_the_next_up_takes_the_port_and_the_work_while_the_last_waits_for_its_job(product, gate):
    port = free_port()
    product.define(trigger("Long"), Long=gate.command)
    old = product.spawn("up", "--port", port)
    old.wait_for("Ctrl-C stops it")
    pids = gate.pids()
    old.send_signal(signal.SIGHUP)
    old.wait_for("Waiting for 1 running job")
    old.send_signal(signal.SIGHUP)

    product.define(trigger("Long"), trigger("Short"), Long=gate.command)
    wait_until(lambda: [run["status"] for run in product.runs("--trigger", "Short")] == ["queued"])
    new = product.spawn("up", "--port", port)
    new.wait_for(f"The console is at http://127.0.0.1:{port}")
    wait_until(lambda: product.runs("--trigger", "Short")[0]["status"] == "succeeded")
    assert not any(map(is_gone, pids))

    gate.open()
    assert old.wait(30) == 0
    assert [(run["status"], run["attempts"]) for run in product.runs()] == [("succeeded", 1)] * 2
    assert json.loads(product.run("status", "--json").stdout)["scheduler_live"]


def test_a_stopping_up_goes_on_alerting(product, gate):
    product.define(
        trigger("Long"), trigger("Bad"), Long=gate.command, Bad="until [ -e go ]; do sleep 0.02; done; exit 1"
    )
    with Receiver().listen() as receiver:
        product.environment["TWMONITOR_ALERT_URLS"] = receiver.url
        up = product.spawn("up", "--port", 0)
        up.wait_for(r"(?s)attempt 1 started.*attempt 1 started")
        up.terminate()
        up.wait_for("Waiting for 2 running jobs")
        (product.folder / "go").touch()
        wait_until(lambda: "Bad failed" in receiver.titles)
        assert not any(map(is_gone, gate.pids()))


def test_a_job_outlives_its_workers_terminal(product, gate):
    product.define(trigger("Long"), Long=gate.command)
    terminal, inside = pty.openpty()
    command = [PYTHON, "-c", "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"]
    command += [PYTHON, "-m", "twmonitor", "worker"]
    product.spawn("scheduler")
    worker = subprocess.Popen(command, stdin=inside, env=product.environment, cwd=product.folder)
    product.spawned.append(worker)
    os.close(inside)
    gate.pids()
    os.close(terminal)
    wait_until(lambda: json.loads(product.run("status", "--json").stdout)["workers"][0]["state"] == "stopping")
    gate.open()
    assert worker.wait(30) == 0
    assert [(run["status"], run["attempts"]) for run in product.runs()] == [("succeeded", 1)]


def test_under_nohup_a_hang_up_stops_nothing(product, gate):
    product.define(trigger("Load"), trigger("Report", "Load"), Load=gate.command)
    drain = product.spawn("drain", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    gate.pids()
    drain.send_signal(signal.SIGHUP)
    drain.wait_for(rf"Waiting for Load {hour(0)}, running on the worker \S+:{drain.pid}\.")
    gate.open()
    assert drain.wait(30) == 0
