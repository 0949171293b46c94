import pytest

from tests.support.product import trigger
from windows.definitions.changes import trigger_differences
from windows.definitions.merging import merge
from windows.definitions.trigger import TriggerDefinition

EARLIER, LATER = "-01:00:00", "01:00:00"


def report(*needs, annotations=(), **options):
    document = trigger("Report", *needs, **{"endTime": None} | options)
    document["properties"]["annotations"] = list(annotations)
    return TriggerDefinition.model_validate(document)


def secret(value):
    return {"token": {"type": "SecureString", "value": value}}


def result(merged):
    return TriggerDefinition.model_validate(merged.document)


@pytest.mark.parametrize(
    ("base", "one", "other", "both"),
    [
        (report(), report(delay="PT0S", retryPolicy={}), report(delay=LATER), report(delay=LATER)),
        (report(), report(frequency="Minute", interval=60), report(interval=2), report(interval=2)),
        (report(delay=LATER), report(), report(delay=LATER, interval=2), report(interval=2)),
        (
            report("A", "B"),
            report(("A", EARLIER), "B"),
            report("A", ("B", LATER)),
            report(("A", EARLIER), ("B", LATER)),
        ),
        (report("A", "B"), report("B"), report("a", ("B", LATER)), report(("B", LATER))),
        (report("A", "B"), report("B", "A"), report("A"), report("A")),
        (report("A", "B"), report("B", "A"), report(("A", LATER), "B", "C"), report("B", ("A", LATER), "C")),
        (report("A"), report("B", "A"), report("A", delay=LATER), report("B", "A", delay=LATER)),
        (report("A", ("A", LATER)), report(("A", LATER)), report("A", ("A", EARLIER)), report(("A", EARLIER))),
        (report(), report("A"), report("a"), report("A")),
        (report(annotations="ab"), report(annotations="b"), report(annotations="abc"), report(annotations="bc")),
        (
            report(parameters={"by": {"x": 1, "y": 2}}),
            report(parameters={"by": {"y": 2, "x": 1}, "new": None}),
            report(parameters={"by": {"x": True}}),
            report(parameters={"by": {"x": True}, "new": None}),
        ),
    ],
)
def test_separate_changes_are_both_kept_whoever_merges(base, one, other, both):
    for merged in (merge(base, one, other), merge(base, other, one)):
        assert (merged.clashes, trigger_differences(result(merged), both)) == ({}, [])


def test_dependencies_that_each_added_are_both_kept():
    assert trigger_differences(result(merge(report(), report("A"), report("B"))), report("B", "A")) == []


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "field"),
    [
        (report(), report(maxConcurrency=2), report(maxConcurrency=3), "maxConcurrency"),
        (report(), report(frequency="Day"), report(interval=2), "recurrence"),
        (report("A"), report(("A", EARLIER)), report(), "dependency on A"),
        (report("A"), report(), report(("A", EARLIER)), "dependency on A"),
        (report(), report("A"), report(("A", EARLIER)), "dependency on A"),
        (report(parameters={"a": 1}), report(), report(parameters={"a": 2}), "pipeline.parameters.a"),
    ],
)
def test_a_clash_is_marked_and_either_side_can_be_kept(base, mine, theirs, field):
    merged = merge(base, mine, theirs)
    assert [clash.field for clash in merged.clashes.values()] == [field]
    assert trigger_differences(result(merged), mine) == []
    assert trigger_differences(result(merge(base, mine, theirs, merged.clashes)), theirs) == []


def test_two_new_secrets_clash_and_neither_is_shown():
    sides = [report(parameters=secret(value)) for value in ("old-secret", "my-secret", "their-secret")]
    merged = merge(*sides, take_theirs=["0"])
    assert len(merged.clashes) == 1
    assert "-secret" not in str(merged)


@pytest.mark.parametrize(
    ("new", "lines"),
    [
        (report(*"BCDE", annotations="xy"), ['dependsOn[0]: "A, offset 00:00:00" -> (none)']),
        (report(*"ABCDE", annotations="y"), ['annotations[0]: "x" -> (none)']),
        (report(*"ABCDE", annotations="yx"), ['annotations order: "x"; "y" -> "y"; "x"']),
        (
            report("F", ("a", EARLIER), *"BCDE", annotations="xy"),
            ['dependsOn[0]: (none) -> "F, offset 00:00:00"', 'dependsOn[1].offset: "00:00:00" -> "-01:00:00"'],
        ),
    ],
)
def test_an_entry_that_only_moved_up_or_down_is_no_difference(new, lines):
    assert list(map(str, trigger_differences(report(*"ABCDE", annotations="xy"), new))) == lines
