import json

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.product import hour, trigger
from windows.definitions.findings import InvalidDefinitions
from windows.definitions.parameters import MASK
from windows.models import Graph
from windows.operations.apply import apply
from windows.operations.export import exported


def secure(value):
    return {"type": "SecureString", "value": value}


@pytest.fixture
def store(world, tmp_path):
    def store(*triggers):
        (tmp_path / "triggers.json").write_text(json.dumps(triggers))
        return apply([tmp_path], "ada", world.now)

    return store


TEXT = st.text("ab é\n'[日", max_size=4)
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2.5, "@@x", "@trigger().outputs.windowEndTime", MASK])
    | TEXT
    | TEXT.map(lambda text: secure(f"hunter2{text}"))
    | st.just({"Type": "secureObject", "Value": {"key": "hunter2"}}),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("xyz"), inner, max_size=2),
    max_leaves=4,
)
SPANS = st.sampled_from(["00:10:00", "24:00:00", "P1D", "PT36H", "7.00:00:00", "00:00:01.5"])
GRIDS = st.sampled_from([{"frequency": each} for each in ("Second", "minute", "Hour", "Day", "Month")]) | st.builds(
    dict, frequency=st.sampled_from(["Day", "Week", "Month"]), timeZone=st.sampled_from(["Europe/Berlin", "utc"])
)
FIELDS = st.fixed_dictionaries(
    {"startTime": st.sampled_from(["2026-03-01", "2026-10-25T02:30:00+01:00", "2026-01-31T00:00:00.1234567Z"])},
    optional={
        "interval": st.sampled_from([1, "15", 24]),
        "delay": SPANS,
        "lateAfter": SPANS | st.just("never"),
        "dependencyTimeout": SPANS | st.just("never"),
        "retryPolicy": st.just({"count": 2, "intervalInSeconds": 29.9}),
        "parameters": st.dictionaries(st.sampled_from(["p", "Q", "type"]), VALUES),
    },
)
NEEDS = st.lists(st.tuples(st.sampled_from(["self", "LOAD"]), (SPANS | st.just("P1M")).map("-{}".format), SPANS))


@settings(max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(grid=GRIDS, fields=FIELDS, needs=NEEDS, end=st.sampled_from([None, "2027-01-01", "9999-12-31"]))
def test_applying_an_export_changes_nothing(store, grid, fields, needs, end):
    with transaction.atomic():
        store(trigger("Load"), trigger("Größe 2", *needs, endTime=end, **grid | fields) | {"owner": ["data"]})
        documents = exported(Graph.load())
        assert "hunter2" not in json.dumps(documents)
        assert store(*documents).changes == []
        assert exported(Graph.load()) == documents
        transaction.set_rollback(True)


def test_an_edited_export_keeps_its_secrets(world, store):
    parameters = {"key": secure("one"), "nested": {"keys": [secure("two")]}}
    store(trigger("Load", parameters=parameters))
    [document] = exported(Graph.load())
    document["properties"]["typeProperties"]["maxConcurrency"] = 2
    store(document)
    assert (world["Load"].max_concurrency, world["Load"].parameters) == (2, parameters)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Copy", {"key": secure(MASK)}),
        ("Load", {"renamed": secure(MASK)}),
        ("Load", {"plain": secure(MASK)}),
        ("Load", {"keys": [secure(MASK)]}),
    ],
)
def test_a_mask_with_no_secret_behind_it_is_an_error(store, name, parameters):
    store(trigger("Load", parameters={"key": secure("a"), "plain": "b", "keys": [secure("c"), secure("d")]}))
    with pytest.raises(InvalidDefinitions, match=r"parameters\..*is masked"):
        store(trigger(name, parameters=parameters))


def test_ending_an_upstream_warns_of_the_stored_triggers_that_it_strands(store):
    store(trigger("Load", endTime=None), trigger("Report", "Load", endTime=None))
    warnings = store(trigger("Load", windows=5)).project.findings.warnings
    assert f"Report's windows from {hour(5)} on can never run" in warnings[0].message
