"""Runs the suite on SQLite or, with --postgres, on a PostgreSQL server of its own."""

import os
import shutil
import tempfile
from pathlib import Path

import django.conf
import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import Postgres, Redis

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.windows.promises.lockstep")
pytest_plugins = ["tests.support.browser", "tests.support.factory", "tests.support.product"]

TEST_DATABASE = pytest.StashKey[Postgres]()


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="give the tests' Django a PostgreSQL database")
    parser.addoption("--histories", type=int, default=40, help="how many random histories the state machine tries")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    for name in [name for name in os.environ if name.startswith("TWMONITOR_")]:
        del os.environ[name]
    home = tempfile.mkdtemp(prefix="twmonitor-test-")
    config.add_cleanup(lambda: shutil.rmtree(home))
    os.environ.update(TWMONITOR_HOME=home, DJANGO_SETTINGS_MODULE="twmonitor.settings")
    if config.getoption("--postgres"):
        config.stash[TEST_DATABASE] = server = Postgres()
        os.environ["TWMONITOR_DATABASE_URL"] = server.url()
    else:
        # A file, not memory, so that threads meet the same locks as in production.
        django.conf.settings.DATABASES["default"]["TEST"] = {"NAME": str(Path(home) / "test.sqlite3")}
    django.setup()
    del os.environ["DJANGO_SETTINGS_MODULE"]  # or xdist's workers would start Django on this process's database
    config.pluginmanager.import_plugin("tests.support.world")  # it imports models


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The state machine is the longest test by far. Started last, it would run on alone."""
    items.sort(key=lambda item: item.path.name != "test_promises.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI. {report.longrepr[-1]}"
    return report


def serve(server):
    if server.missing:
        pytest.skip(server.missing)
    with server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(pytestconfig):
    if TEST_DATABASE in pytestconfig.stash:
        yield from serve(pytestconfig.stash[TEST_DATABASE])
    else:
        yield


@pytest.fixture(scope="session")
def postgres():
    """A server for tests that run the product as separate processes. Each takes a `new_database()`."""
    yield from serve(Postgres())


@pytest.fixture
def redis():
    yield from serve(Redis())


@pytest.fixture
def own_postgres():
    """A server that the test may stop."""
    yield from serve(Postgres())
