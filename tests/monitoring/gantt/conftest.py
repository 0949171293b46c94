"""Models are imported late, because pytest may read this file before Django has started."""

import pytest


@pytest.fixture
def history(db):
    from tests.monitoring.gantt.history import store

    return store


@pytest.fixture
def stored_days(history):
    """Hour 29 failed, so day 1 waits."""
    load = history("Load", 60, {29: "failed"})
    return load, history("Rollup", 2, {1: "waiting"}, hours=24, needs=[(load, "00:00:00", "")])
