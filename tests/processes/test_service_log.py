"""What the services say about their own work."""

import re
import subprocess

from tests.support.product import PYTHON, hour, trigger


def test_each_job_and_lease_gets_its_lines_without_secrets_or_output(product):
    secure = {"key": {"type": "SecureString", "value": "staple-42"}}
    product.define(
        trigger("Load", parameters=secure, retryPolicy={"count": 1, "intervalInSeconds": 0.1}),
        Load='echo "chatter $TW_PARAM_key"; [ $TW_ATTEMPT = 2 ] || exit 3',
    )
    product.environment["TWMONITOR_LOG_LEVEL"] = "Info"
    log = product.run("drain").stderr
    lines = [re.sub(r"[\d.]+ s\b", "N s", line) for line in re.findall(r" INFO (.*)", log)]
    assert [line for line in lines if line.startswith("Load")] == [
        f"Load {hour(0)}: attempt 1 started.",
        f"Load {hour(0)}: attempt 1 failed after N s. The job exited with code 3.",
        f"Load {hour(0)}: attempt 2 started.",
        f"Load {hour(0)}: attempt 2 succeeded after N s.",
    ]
    assert len([line for line in lines if "lease" in line]) == 2
    assert not re.search("chatter|staple", log)


def test_drain_logs_no_job_unasked_and_names_the_retry_that_it_waits_for(product):
    product.define(trigger("Load", windows=2, retryPolicy={"count": 1, "intervalInSeconds": 7200}), Load="exit 1")
    drain = product.spawn("drain")
    drain.wait_for(r"Waiting for a retry of Load \S+, due at \S+Z \(1 more retrying\)\.")
    assert "INFO" not in drain.output


def test_jobs_run_on_while_nobody_reads_the_log(product):
    product.define(trigger("Load", windows=60))
    product.environment["TWMONITOR_LOG_LEVEL"] = "info"
    command = [PYTHON, "-m", "twmonitor", "drain"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pipesize": 4096}
    with subprocess.Popen(command, env=product.environment, text=True, **pipes) as drain:
        product.spawned.append(drain)
        assert drain.stdout.readline() == "Every due window has succeeded.\n"
        drain.stderr.read()


def test_an_attempt_that_is_lost_with_its_worker_is_logged_by_whoever_records_it(product, gate):
    product.define(trigger("Load"), Load=gate.command)
    killed = product.spawn("drain")
    gate.pids()
    killed.kill()
    killed.wait()
    log = product.run("drain", code=1).stderr
    assert re.search(rf"WARNING Load {hour(0)}: attempt 1 is recorded as lost, with its worker \S+:{killed.pid}\.", log)


def test_an_unknown_level_is_refused(product):
    product.environment["TWMONITOR_LOG_LEVEL"] = "loud"
    assert "Use info, warning or error" in product.run("drain", code=1).stderr
