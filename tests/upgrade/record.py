"""Has a released version write a database of each kind, and keeps it as SQL, with what that version said about it.

    PRODUCT_PYTHON=/path/to/its/venv/bin/python python -m tests.upgrade.record

The files go in a folder named after that version. Never edit them: they stand for what users have on their disks.
"""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.job_service import JobService
from tests.support.product import PYTHON, Product, hour, trigger
from tests.support.receiver import Receiver
from tests.support.servers import Postgres
from tests.support.waiting import wait_until

PASSWORD = "correct horse battery"
READINGS = [
    "runs --json",
    "export",
    "audit --json",
    "batches --json",
    "incidents --json",
    "alert pending --json",
    "user list --json",
    "token list --json",
    f"logs Load {hour(0)} --all",
    f"logs Load {hour(2)} --all",
    f"logs Balance {hour(1)} --all",
]

# Every job notes that it ran in the folder $JOBS, where files also make it fail or hang.
JOB = (
    'cd "$JOBS"; window="$TW_TRIGGER $TW_WINDOW_START"; echo "$window" >> trace; printf "é\\377 %s\\n" "$window"; '
    'while [ -e "hang $window" ]; do sleep 0.02; done; [ ! -e "fail $window" ]'
)
# The command line would finish the batch. The console leaves all but its first step to the scheduler, as this does.
WAIVE_IN_THE_BACKGROUND = """
from twmonitor.boot import boot
boot()
from django.utils.timezone import now
from windows import operations, models, timing
windows = {models.Graph.load().named("Parked").pk: timing.IndexSet.between(1, 1101)}
operations.carry_out(operations.plan_waive(windows, now(), "Not needed."), "ada", now())
"""


def define(product, service):
    pipeline = {"command": JOB, "workdir": "/"}
    secret = {"key": {"type": "SecureString", "value": "hunter2-secret"}}
    utc_day = {"day": "@formatDateTime(trigger().outputs.windowStartTime, 'yyyy-MM-dd')"}
    local_days = {"frequency": "Day", "timeZone": "Europe/Berlin", "startTime": "2026-03-01", "endTime": "2026-03-02"}
    triggers = [
        trigger("Load", windows=4, parameters=secret),
        trigger("Report", "Load", windows=4, dependencyTimeout="never"),
        trigger("Balance", ("self", "-01:00:00"), windows=3, dependencyTimeout="never"),
        trigger("Close", parameters=utc_day, **local_days),
        trigger("Parked"),
        trigger("TakenOver", windows=5),
        trigger("Remote"),
    ]
    pipelines = {each["name"]: pipeline for each in triggers} | {
        "Load": pipeline | {"pool": "erp"},
        "Balance": pipeline | {"idempotent": True},
        "Remote": {"url": service.url, "timeout": "P36500D"},
    }
    product.define(*triggers, pools={"erp": 2}, start=False, **pipelines)
    product.run("start", "Load", "Report", "Balance", "Close", "Parked")
    product.run("start", "TakenOver", "--from", hour(4))
    return lambda: product.define(trigger("Parked", windows=1102), start=False, Parked=pipeline)


def make_history(product, service):
    extend_parked = define(product, service)
    for index in (1, 2):
        (product.folder / f"fail Load {hour(index)}").touch()
    product.run("drain", code=1)
    product.run("waive", "Load", hour(1), "--reason", "The source is gone.", "--yes")
    product.run("rerun", "Load", hour(0), "--yes")
    product.run("drain", code=1)
    [incident] = json.loads(product.run("incidents", "--json").stdout)
    product.run("incident", "ack", incident["id"])
    product.run("incident", "note", incident["id"], "Asked the vendor.")
    product.run("user", "add", "ada", "--role", "admin", "--password-stdin", input=PASSWORD)
    product.run("user", "add", "vic", "--role", "viewer")

    (product.folder / f"hang Balance {hour(1)}").touch()
    product.run("rerun", "Balance", "--from", hour(0), "--cap", "1", "--reason", "New rates.", "--yes")
    product.run("start", "Remote")
    worker = product.spawn("drain")
    wait_until(lambda: service.count("GET") and product.run("logs", "Balance", hour(1)).stdout.count("é"))
    worker.kill()
    worker.wait()

    product.run("stop", "Parked", "--reason", "Until the audit.")
    extend_parked()
    subprocess.run([PYTHON, "-c", WAIVE_IN_THE_BACKGROUND], env=product.environment, cwd=product.folder, check=True)


def record(product, dump, name):
    with JobService(POST=[(202, {"Location": "/jobs/1"})], GET=[(202,)]) as service, Receiver() as deaf:
        product.environment |= {
            "JOBS": str(product.folder),
            "SUDO_USER": "ada",
            "TWMONITOR_LEASE_SECONDS": "3",
            "TWMONITOR_ALERT_URLS": deaf.url,
        }
        make_history(product, service)
    token = product.run("token", "add", "vic", "--label", "Dashboard").stdout.strip()
    said = {command: product.run(*command.split()).stdout for command in READINGS}
    said = {command: text if command.startswith("logs") else json.loads(text) for command, text in said.items()}
    facts = {"token": token, "job_service": service.url, "alert_url": deaf.url, "said": said}
    folder = Path(__file__).parent / product.run("--version").stdout.split()[-1]
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(facts) + "\n")
    (folder / f"{name}.sql").write_text(dump() + "\n")


def main():
    with TemporaryDirectory() as folder:
        product = Product(Path(folder))

        def dump_sqlite():
            with closing(sqlite3.connect(product.database)) as database:
                return "\n".join(database.iterdump())

        record(product, dump_sqlite, "sqlite")

    with TemporaryDirectory() as folder, Postgres() as server:
        product = Product(Path(folder))
        product.environment["TWMONITOR_DATABASE_URL"] = url = server.new_database()

        def dump_postgresql():
            text = subprocess.check_output([server.programs / "pg_dump", "--inserts", "--no-owner", url], text=True)
            return re.sub(r"^(--.*|\\(un)?restrict .*|)\n", "", text, flags=re.MULTILINE)

        record(product, dump_postgresql, "postgresql")


if __name__ == "__main__":
    main()
