"""However a backup comes back, it repeats no work until a person has looked."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

from tests.support.product import hour, trigger
from twmonitor.storage import marks

JOB = "echo $TW_WINDOW_START >> trace"
DOUBT = f"2 windows from {hour(1)} to {hour(3)} may already have run"


def run_past_a_backup(product, back_up):
    """One of three windows has run when the backup is made, and the other two run after it."""
    product.define(trigger("Pay"), Pay=JOB)
    product.run("drain")
    product.define(trigger("Pay", windows=3), Pay=JOB)
    back_up(product.folder / "saved")
    product.run("drain")
    return product.folder / "saved"


def assert_nothing_runs_again(product):
    trace = (product.folder / "trace").read_text()
    assert "2 not opened" in product.run("drain", code=1).stderr
    assert (product.folder / "trace").read_text() == trace
    [pay] = json.loads(product.run("triggers", "--json").stdout)
    assert (pay["name"], pay["state"]) == ("Pay", "Stopped")
    assert DOUBT in pay["state_reason"]


def test_a_backup_comes_back_whole_and_stopped_by_restore_and_by_cp(product):
    saved = run_past_a_backup(product, lambda file: product.run("backup", file))
    content = saved.read_bytes()
    assert "--yes" in product.run("restore", saved, code=1).stderr
    with closing(sqlite3.connect(product.database)) as other:
        other.execute("SELECT * FROM windows_trigger")
        assert "Stop it" in product.run("restore", saved, "--yes", code=1).stderr
    assert "This database is a backup of 2" in product.run("restore", saved, "--yes").stderr
    assert_nothing_runs_again(product)
    assert saved.read_bytes() == content
    [kept] = product.database.parent.glob("replaced-*")
    with closing(sqlite3.connect(kept)) as database:
        assert database.execute("SELECT count(*) FROM windows_attempt").fetchone() == (3,)
        assert marks.read_mark(database).kind == marks.MarkKind.BACKUP

    product.run_in_one_process(["waive", "Pay", hour(1), "--reason", "It ran.", "--yes"], ["start", "Pay"])
    product.run("drain")
    assert sorted((product.folder / "trace").read_text().split()) == [hour(0), hour(1), hour(2), hour(2)]

    wal = product.database.with_name("twmonitor.sqlite3-wal")
    with closing(sqlite3.connect(product.database)) as database:
        database.executescript("UPDATE windows_trigger SET name = 'Later'; DELETE FROM windows_event")
        left_by_a_crash = wal.read_bytes()
    wal.write_bytes(left_by_a_crash)
    shutil.copy(saved, product.database)
    assert_nothing_runs_again(product)

    product.database.write_text("damaged" * 1000)
    product.run("restore", saved, "--yes")
    assert len(product.runs()) == 1


def test_a_file_that_is_no_good_backup_changes_nothing(product):
    product.run_in_one_process(["migrate"], ["backup", "newer"])
    whole = (product.folder / "newer").read_bytes()
    with closing(sqlite3.connect(product.folder / "newer")) as database, database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('windows', '9999_later', '')")
    for name, content in {"text": b"PGDMP" * 100, "empty": b"", "cut": whole[: len(whole) // 2]}.items():
        (product.folder / name).write_bytes(content)
    before = product.database.read_bytes()
    causes = {"text": "not a database", "empty": "not a twmonitor database", "cut": "malformed", "newer": "is newer"}
    for name, cause in causes.items():
        assert cause in product.run("restore", name, "--yes", code=1).stderr
    assert product.database.read_bytes() == before
    assert {path.name for path in product.database.parent.iterdir()} == {
        "schema.lock",
        "secret-key",
        "twmonitor.sqlite3",
    }


def test_mark_does_the_same_after_pg_restore(product, postgres):
    product.environment["TWMONITOR_DATABASE_URL"] = url = postgres.new_database()
    run_past_a_backup(
        product, lambda file: subprocess.check_call([postgres.programs / "pg_dump", "-Fc", "-f", file, url])
    )
    product.environment["TWMONITOR_DATABASE_URL"] = url = postgres.new_database()
    assert "restore --mark" in product.run("restore", "saved", code=1).stderr
    subprocess.run([postgres.programs / "pg_restore", "-d", url, product.folder / "saved"], check=True)
    assert "1 stopped trigger" in product.run("restore", "--mark").stdout
    assert_nothing_runs_again(product)


def test_a_mark_is_spent_once_a_version_that_knows_no_marks_has_run_jobs_on_the_file():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE windows_attempt (id)")
        marks.write_mark(database, marks.MarkKind.BACKUP)
        assert marks.read_mark(database)
        database.execute("INSERT INTO windows_attempt VALUES (1)")
        assert not marks.read_mark(database)
