"""The `TWMONITOR_*` variables, read without starting Django."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from windows.definitions.limits import DEFAULT_LIMITS, Limits
from windows.refusal import Refusal

DATABASE_FILE = "twmonitor.sqlite3"

# Read before Django is started under a settings module of ours.
_THEIR_SETTINGS = {name: value for name, value in os.environ.items() if name == "DJANGO_SETTINGS_MODULE"}


def for_jobs() -> dict[str, str]:
    """The environment that this process was given, less the product's own settings."""
    ours = ("TWMONITOR_", "DJANGO_SETTINGS_MODULE")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | _THEIR_SETTINGS


def text(name: str, default: str = "") -> str:
    return os.environ.get(f"TWMONITOR_{name}", "").strip() or default


def alert_routes() -> dict[str, str]:
    """Each TWMONITOR_ALERT_URLS_* that is not blank, by the ending of its name."""
    prefix = "TWMONITOR_ALERT_URLS_"
    return {
        key.removeprefix(prefix): urls for key, urls in os.environ.items() if key.startswith(prefix) and urls.strip()
    }


def number(name: str, default: int, *, least: int = 1) -> int:
    value = text(name, str(default))
    if not (value.isdecimal() and least <= int(value) <= 1_000_000):
        raise Refusal(f'TWMONITOR_{name}: "{value}" will not do. Use a whole number from {least} to 1000000.')
    return int(value)


def limits() -> Limits:
    return Limits(
        concurrency=number("MAX_CONCURRENCY", DEFAULT_LIMITS.concurrency),
        dependencies=number("MAX_DEPENDENCIES", DEFAULT_LIMITS.dependencies),
    )


def home() -> Path:
    """The folder for the embedded database and the secret key, made on first use."""
    path = _home_path()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"TWMONITOR_HOME: cannot use {path}: {error.strerror}. Name a folder you can write to.") from None
    return path


def has_database() -> bool:
    """Whether there is anything stored to look at. Unlike `home`, it creates nothing."""
    return bool(text("DATABASE_URL")) or os.access(_home_path() / DATABASE_FILE, os.F_OK)


def _home_path() -> Path:
    return Path(text("HOME", "~/.local/share/twmonitor")).expanduser().absolute()


def secret_key() -> str:
    if key := text("SECRET_KEY"):
        return key
    path = home() / "secret-key"
    if not path.exists():
        # Linked into place whole, so that of two first starts neither reads half a key or replaces the other's.
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text()


def broker_url() -> str:
    url = text("BROKER_URL", "memory://")
    if not url.startswith(("memory://", "redis://", "rediss://")):
        raise Refusal("TWMONITOR_BROKER_URL: use a redis:// or rediss:// URL, or leave it unset for one machine.")
    return url


def database(lease_seconds: int) -> dict[str, Any]:
    url = text("DATABASE_URL")
    if not url:
        return _sqlite(home() / DATABASE_FILE, lease_seconds)
    if not url.startswith(("postgres://", "postgresql://")):
        raise Refusal("TWMONITOR_DATABASE_URL: use a postgres:// URL, or leave it unset for SQLite in TWMONITOR_HOME.")
    return _postgresql(url, lease_seconds)


def _sqlite(path: Path, lease_seconds: int) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": max(lease_seconds / 3, 2),
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def _postgresql(url: str, lease_seconds: int) -> dict[str, Any]:
    import environ

    try:
        config: dict[str, Any] = environ.Env.db_url_config(url)
    except ValueError:
        config = {}
    if not config.get("NAME"):
        raise Refusal("TWMONITOR_DATABASE_URL: write it as postgres://USER:PASSWORD@HOST:PORT/NAME.")
    # A frozen process loses its locks well within a lease, and those who wait for them outlast it.
    idle_ms = max(lease_seconds * 250, 1000)
    limits = f"-c idle_in_transaction_session_timeout={idle_ms} -c lock_timeout={idle_ms * 4 // 3}"
    given = config.get("OPTIONS", {})
    config["CONN_HEALTH_CHECKS"] = True
    config["OPTIONS"] = {
        "connect_timeout": 5,
        "tcp_user_timeout": 10_000,
        "keepalives_idle": 5,
        **given,
        "prepare_threshold": 1,  # the ORM's own cursors never prepare: see windows.models.statements
        "options": f"{limits} {given.get('options', '')}",
        # The pool's own back-off doubles without limit. Giving up early makes the next request try afresh.
        "pool": {"min_size": 1, "max_size": 10, "timeout": 3, "reconnect_timeout": 1},
    }
    return config
