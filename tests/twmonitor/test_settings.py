import gzip
import logging
import os
import re
import stat
import subprocess
import sys
from io import StringIO
from pathlib import Path
from runpy import run_path
from ssl import CERT_REQUIRED

import pytest
from django.db import OperationalError
from redis import Redis

from monitoring.accounts import users
from twmonitor import environment
from windows.refusal import Refusal

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Reads the settings afresh, under some variables."""

    def load(**variables):
        for name, value in ({"HOME": str(tmp_path), "DATABASE_URL": ""} | variables).items():
            monkeypatch.setenv(f"TWMONITOR_{name}", value)
        return run_path(str(ROOT / "twmonitor" / "settings.py"))

    return load


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LEASE_SECONDS", "2"),
        ("LEASE_SECONDS", "1m"),
        ("PROXIES", "-1"),
        ("MAX_CONCURRENCY", "0"),
        ("SECRET_KEY", "hunter2"),
        ("HOME", f"{__file__}/home"),
        ("BASE_URL", "windows.example.com"),
        ("BASE_URL", "https://example.com/windows"),
        ("BASE_URL", "https://example.com:99999"),
        ("BROKER_URL", "amqp://me:hunter2@localhost"),
        ("BROKER_URL", "redis://:hunter2/x@localhost/0"),
        ("BROKER_URL", "redis://:hunter2#x@localhost/0"),
        ("BROKER_URL", "redis://localhost/first"),
        ("DATABASE_URL", "mysql://me:hunter2@localhost/windows"),
        ("DATABASE_URL", "postgres://me:hunter2@localhost"),
        ("DATABASE_URL", "postgres://me:hunter2/x@localhost/windows"),
        ("DATABASE_URL", "postgres://me:12/hunter2@localhost/windows"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line_without_its_secret(load, name, value):
    with pytest.raises(Refusal, match=rf"\ATWMONITOR_{name}: .*\Z") as refused:
        load(**{name: value})
    assert "hunter2" not in str(refused.value)


def test_a_misspelt_setting_stops_start_up_before_anything_is_made(product):
    product.environment["TWMONITOR_DATABSE_URL"] = "postgres://me:hunter2@localhost/windows"
    result = product.run("up", "--port", 0, code=1)
    assert result.stderr == "Error: TWMONITOR_DATABSE_URL is not a setting. Did you mean TWMONITOR_DATABASE_URL?\n"
    assert not (product.folder / "home").exists()


def test_another_unknown_name_is_only_a_warning(load, caplog):
    load(DB_URL="x", ALERT_URLS_FINANCE="x")
    [warning] = caplog.messages
    assert re.fullmatch(r"Warning: TWMONITOR_DB_URL is not a setting. Did you mean .*_DATABASE_URL.*", warning)


def test_the_manual_lists_exactly_the_settings():
    assert set(re.findall(r"\n\| `TWMONITOR_(\w+)`", (ROOT / "docs/settings.md").read_text())) == set(environment.NAMES)


@pytest.mark.parametrize("query", ["", "?ssl_cert_reqs=required", "?ssl_cert_reqs=CERT_REQUIRED"])
def test_redis_over_tls_checks_the_certificate(load, query):
    client = Redis.from_url(load(BROKER_URL=f"rediss://localhost/0{query}")["BROKER_URL"])
    connection = client.connection_pool.make_connection()
    assert (connection.cert_reqs, connection.check_hostname) == (CERT_REQUIRED, True)


def test_data_and_key_are_private_in_a_home_that_is_not(load, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "twmonitor.sqlite3-wal").touch(mode=0o644)
    load()
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["twmonitor.sqlite3", "twmonitor.sqlite3-wal", "secret-key"], 0o600)


def test_djangos_deployment_check_is_clean_under_an_https_address(tmp_path):
    variables = {"TWMONITOR_HOME": str(tmp_path), "TWMONITOR_BASE_URL": "https://windows.example.com"}
    command = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.django_db
def test_a_sign_in_link_that_fails_is_not_logged(client, monkeypatch):
    def fail(_token):
        raise OperationalError

    monkeypatch.setattr(users, "user_of_link", fail)
    log = StringIO()
    monkeypatch.setattr(logging.getLogger("django.request").handlers[0], "stream", log)
    client.raise_request_exception = False
    client.get("/sign-in/" + "hunter" * 2 + "/")
    assert "/sign-in/***/" in log.getvalue()
    assert "hunterhunter" not in log.getvalue()


@pytest.mark.django_db
def test_plotly_is_sent_compressed_and_is_the_same_script(client):
    """After replacing the script, put `hint` back as its first line, our only change, and run `gzip -9nkf`."""
    path = "static/vendor/plotly/plotly-basic.min.js"
    response = client.get(f"/{path}", headers={"Accept-Encoding": "gzip"})
    assert gzip.decompress(response.getvalue()) == (ROOT / path).read_bytes()
    # Chromium then compiles it on another thread while the page loads, which halves the time that it holds the page.
    hint = b"//# allFunctionsCalledOnLoad\n"
    assert (ROOT / path).read_bytes().startswith(hint)
