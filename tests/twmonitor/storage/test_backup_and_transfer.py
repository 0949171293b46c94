import json
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.support.product import hour, trigger
from tests.support.waiting import wait_until
from twmonitor.storage.backup import back_up
from windows.refusal import Refusal


def test_a_backup_taken_during_a_backfill_drains_to_the_end_in_a_new_home(product, postgres):
    job = f"echo $TW_WINDOW_START >> trace; until [ $TW_WINDOW_START != {hour(2)} -o -e open ]; do sleep 0.02; done"
    product.environment["TWMONITOR_LEASE_SECONDS"] = "4"
    product.define(trigger("Load", ("self", "-01:00:00"), windows=5), Load={"command": job, "idempotent": True})
    drain, trace, saved = product.spawn("drain"), product.folder / "trace", product.folder / "saved"
    wait_until(lambda: trace.exists() and hour(2) in trace.read_text())
    product.run("backup", saved)
    product.environment["TWMONITOR_DATABASE_URL"] = postgres.new_database()
    assert "is running on the embedded database" in product.run("transfer", code=1).stderr
    del product.environment["TWMONITOR_DATABASE_URL"]
    (product.folder / "open").touch()
    assert drain.wait(60) == 0
    assert saved.stat().st_mode & 0o777 == 0o600

    trace.unlink()
    (home := product.folder / "restored").mkdir()
    shutil.copy(saved, home / "twmonitor.sqlite3")
    product.environment["TWMONITOR_HOME"] = str(home)
    assert f"3 windows from {hour(2)} to {hour(5)} may already have run" in product.run("start", "--all", "-y").stderr
    product.run("drain")
    assert trace.read_text().split() == [hour(2), hour(3), hour(4)]


def test_a_backup_that_cannot_be_made_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TWMONITOR_HOME", str(tmp_path))
    monkeypatch.setenv("TWMONITOR_DATABASE_URL", "postgres:///unused")
    with pytest.raises(Refusal, match="pg_dump"):
        back_up(tmp_path / "new")
    monkeypatch.delenv("TWMONITOR_DATABASE_URL")
    with pytest.raises(Refusal, match="no database"):
        back_up(tmp_path / "new")
    (damaged := tmp_path / "twmonitor.sqlite3").write_text("damaged" * 100)
    for name, cause in {"new": "not a database", damaged.name: "overwrites"}.items():
        with pytest.raises(Refusal, match=cause):
            back_up(tmp_path / name)
    damaged.write_text("")
    with pytest.raises(Refusal, match="Cannot write"):
        back_up(tmp_path / "absent" / "new")
    assert set(tmp_path.iterdir()) == {damaged, tmp_path / "schema.lock"}


def test_history_of_every_kind_reads_the_same_on_postgresql_and_goes_on_there(product, postgres):
    load = rf"printf 'a\000\377\\\t é\n'; [ $TW_WINDOW_START = {hour(0)} -o -e mended ]"
    product.define(trigger("Load", windows=3), trigger("Report", "Load", windows=3), Load=load)
    product.run("drain", code=1)
    product.run_in_one_process(
        ["rerun", "Load", hour(0), "--yes"],
        ["waive", "Load", hour(1), "--reason", "Gone 'é'", "--yes"],
        ["user", "add", "admin2", "--role", "admin"],
        ["token", "add", "admin2"],
    )
    product.run("drain", code=1)

    def seen():
        lists = [["runs"], ["incidents"], ["audit"], ["user", "list"], ["token", "list"]]
        *found, log = product.run_in_one_process(
            *([*each, "--json"] for each in lists), ["logs", "Load", hour(0), "--all"]
        )
        return {each[0]: json.loads(text) for each, text in zip(lists, found, strict=True)} | {"log": log}

    before = seen()
    assert all(before.values())
    assert any(run["stale"] for run in before["runs"])
    source = product.database
    product.environment["TWMONITOR_DATABASE_URL"] = url = postgres.new_database()

    def in_sqlite(statement):
        with closing(sqlite3.connect(source)) as embedded, embedded:
            return embedded.execute(statement).fetchall()

    in_sqlite("UPDATE monitoring_token SET label = char(0)")
    assert "monitoring_token" in product.run("transfer", code=1).stderr
    in_sqlite("UPDATE monitoring_token SET label = ''")
    product.run("transfer")
    logs = "SELECT data FROM windows_logchunk ORDER BY id"
    with psycopg.connect(url) as target:
        assert target.execute(logs).fetchall() == in_sqlite(logs)
    assert seen() == before

    assert "transferred already" in product.run("transfer", code=1).stderr
    in_sqlite("UPDATE twmonitor_mark SET kind = 'transferring'")  # as if it was killed just after the commit
    assert "is not empty" in product.run("transfer", code=1).stderr
    del product.environment["TWMONITOR_DATABASE_URL"]
    for command in (["drain"], ["backup", "saved"]):
        assert "was transferred to PostgreSQL" in product.run(*command, code=1).stderr
    assert "2 stopped triggers" in product.run("restore", source, "--yes").stderr
    product.environment["TWMONITOR_DATABASE_URL"] = url

    (product.folder / "mended").touch()
    product.run("rerun", "Load", hour(2), "--yes")
    product.run("drain")
