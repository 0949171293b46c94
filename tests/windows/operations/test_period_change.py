"""A trigger is replaced by one of another period, and its dependents list both, the old one with `until`."""

import json
import re
from copy import deepcopy

import pytest

from tests.support.product import hour, trigger
from tests.support.world import DAY, HOUR, PREVIOUS_HOUR
from windows.definitions.findings import InvalidDefinitions
from windows.definitions.limits import Limits
from windows.diagnosis import StatusSnapshot
from windows.diagnosis.forecast import forecasts
from windows.diagnosis.lateness import late_windows
from windows.models import Version
from windows.operations import Consent, accept, plan_accept, plan_rerun, plan_start
from windows.operations.apply import apply
from windows.operations.export import document_of
from windows.operations.renaming import rename
from windows.timing import parse_time

QUARTERS = {"frequency": "Minute", "interval": 15}


@pytest.fixture
def deploy(world, tmp_path):
    (tmp_path / "pipelines.toml").write_text("['*']\ncommand = 'true'\n")

    def deploy(*triggers, **options):
        (tmp_path / "triggers.json").write_text(json.dumps(triggers))
        return apply([tmp_path], "ada", world.now, **{"start": True} | options)

    return deploy


def fields(document):
    return document["properties"]["typeProperties"]


def endless(name, *needs, until=None, **properties):
    """`until` is for the first of `needs`."""
    document = trigger(name, *needs, **{"endTime": None} | properties)
    if until:
        fields(document)["dependsOn"][0]["until"] = until
    return document


def daily(*needs, **properties):
    return endless("Daily", *needs, **{"frequency": "Day"} | properties)


def change(at=36, ends=None, begins=None):
    """Hours become quarter hours at hour `at`."""
    return (
        endless("Load", endTime=hour(ends or at)),
        endless("Fine", startTime=hour(begins or at), **QUARTERS),
        daily("Load", "Fine", until=hour(at)),
    )


def needs(world, name, index):
    return [len(edge.link.needs(index)) for edge in world[name].upstreams]


def refusal(deploy, *triggers, **options):
    with pytest.raises(InvalidDefinitions) as refused:
        deploy(*triggers, **options)
    return refused.value.findings.errors[-1]


def follow(steps, old, edited, *dependents):
    """Do to the files what the printed steps say, taking every name, time and entry from their text."""
    name, start = re.search(r'new trigger: "name": "(\w+)", "startTime": "(.+?)"', steps).groups()
    new, old, dependents = deepcopy(edited) | {"name": name}, deepcopy(old), deepcopy(dependents)
    fields(new)["startTime"] = start
    if "and no endTime" in steps:
        fields(new)["endTime"] = None
    if '"offset": "previous"' in steps:
        fields(new)["dependsOn"][0]["offset"] = "previous"
    fields(new)["dependsOn"] += map(json.loads, re.findall(r"last window: (.*)", steps))
    fields(old)["endTime"] = re.search(r'"endTime": "(.+?)"', steps)[1]
    for dependent in dependents:
        assert dependent["name"] in re.search(r"In (.*), repeat each dependency", steps)[1]
        entry = fields(dependent)["dependsOn"][-1]
        fields(dependent)["dependsOn"].append(entry | {"referenceTrigger": {"referenceName": name}})
        entry["until"] = re.search(r'Then give .* "until": "(.+?)"', steps)[1]
    return old, new, *dependents


def test_after_the_printed_steps_a_day_needs_24_then_a_mix_then_96_and_a_cascade_is_as_large(world, deploy):
    def cascade():
        return world.named(plan_rerun(world.select(Load=range(3, 4)), world.now, downstream=True).everything)

    deploy(endless("Load"), daily("Load"), endless("Week", ("Daily", "-P1D", "P2D"), interval=24, startTime=hour(24)))
    world.tick(58.5 * HOUR)
    world.run_all()
    before = cascade()
    assert before == {("Load", 3), ("Daily", 0), ("Week", 0)}

    edited = endless("Load", **QUARTERS)
    applied = deploy(*follow(refusal(deploy, edited).snippet, endless("Load"), edited, daily("Load")))
    assert (applied.project.findings.warnings, applied.questions, applied.starts[0].unwaited) == ([], [], [])
    assert [needs(world, "Daily", day) for day in range(4)] == [[24, 0], [24, 0], [12, 48], [0, 96]]
    assert (cascade(), world.stale()) == (before, set())

    world.tick(13.5 * HOUR)
    assert ("Daily", 2) not in world.run_all(failing=[("LoadV2", 47)])
    world.rerun("LoadV2", 47)
    assert ("Daily", 2) in world.run_all()
    assert cascade() == before


@pytest.mark.parametrize("period", [QUARTERS, {"interval": 6}, {"frequency": "Day", "timeZone": "Asia/Kolkata"}])
def test_a_chain_carries_on_from_the_last_window_of_the_trigger_that_it_replaces(world, deploy, period):
    old = endless("Balance", PREVIOUS_HOUR)
    deploy(old)
    world.tick(2 * HOUR)
    edited = endless("Balance", PREVIOUS_HOUR, **period | {"startTime": "2026-03-01T00:00:00"})
    applied = deploy(*follow(refusal(deploy, edited).snippet, old, edited))
    assert (applied.questions, applied.starts[0].unwaited, applied.starts[0].warnings) == ([], [], [])
    last = ("Balance", world["Balance"].stop_index - 1)
    world.traveller.move_to(world["BalanceV2"].due_at(2))
    world.tick()
    assert world.run_all(failing=[last])[-1] == last
    world.rerun(*last)
    assert world.run_all() == [last, *(("BalanceV2", index) for index in range(3))]
    assert plan_rerun(world.select(Balance=range(1)), world.now, downstream=True).size == last[1] + 4


def test_the_steps_hold_for_a_second_change_and_a_rename_keeps_until(world, deploy):
    first = endless("Load", PREVIOUS_HOUR)
    deploy(first, daily("Load"))
    world.tick(2 * HOUR)
    edited = endless("Load", PREVIOUS_HOUR, **QUARTERS)
    first, second, day = follow(refusal(deploy, edited).snippet, first, edited, daily("Load"))
    deploy(first, second, day)
    world.tick(2 * HOUR)
    edited = deepcopy(second)
    fields(edited)["interval"] = 5
    applied = deploy(first, *follow(refusal(deploy, edited).snippet, second, edited, day))
    assert (applied.questions, applied.project.findings.warnings) == ([], [])
    rename(world["Load"].pk, "Hourly", "ada", world.now)
    assert (world["LoadV3"].is_started, needs(world, "Daily", 0)) == (True, [3, 8, 19 * 12])
    assert fields(document_of(Version.objects.filter(trigger__name="Daily").last()))["dependsOn"][0]["until"] == hour(3)


def test_the_successor_of_a_trigger_that_has_ended_begins_at_its_end(world, deploy):
    old, edited = trigger("Load", windows=2), trigger("Load", windows=2, **QUARTERS)
    deploy(old)
    world.tick(4 * HOUR)
    [start] = deploy(*follow(refusal(deploy, edited).snippet, old, edited)).starts
    assert start.due == 8


def test_the_steps_move_a_trigger_to_business_days(world, deploy):
    deploy(endless("Load"), daily("Load"))
    world.tick(2 * HOUR)
    edited = endless("Load", frequency="Week", schedule={"weekDays": ["Monday", "Friday"], "hours": [7]})
    assert not deploy(*follow(refusal(deploy, edited).snippet, endless("Load"), edited, daily("Load"))).questions
    assert world["LoadV2"].grid.start == world["Load"].end_time == parse_time("2026-03-02T07:00Z")
    assert needs(world, "Daily", 1) == [7, 1]


def test_with_no_shared_edge_the_steps_cover_the_least_time_twice(world, deploy):
    def mornings(at):
        schedule = {"weekDays": ["Monday", "Tuesday", "Friday"], "hours": [at]}
        return endless("Load", frequency="Week", schedule=schedule, startTime=hour(24 + at))

    deploy(mornings(7))
    world.tick(4 * DAY)
    assert "both cover 2026-03-09T08:00:00Z to 2026-03-10T07:00:00Z" in refusal(deploy, mornings(8)).snippet


@pytest.mark.parametrize(
    ("triggers", "gap"),
    [
        (change(begins=37), f"from {hour(36)}, when it stops waiting for Load, to {hour(37)}"),
        (change(ends=35), f"from {hour(35)}, when Load's last window ends, to {hour(36)}"),
        ((endless("Load"), daily("Load", until=hour(36))), f"from {hour(36)} on"),
        ((endless("Load"), daily("Load", ("self", "-P1D"), until=hour(36))), f"from {hour(36)} on"),
        (
            (*change(begins=37)[:2], endless("Other"), daily("Load", "Other", "Fine", until=hour(36))),
            "when Fine begins",
        ),
    ],
)
def test_time_that_neither_trigger_covers_is_an_error(deploy, triggers, gap):
    error = refusal(deploy, *triggers)
    assert error.location.field.endswith("dependsOn[0].until")
    assert gap in error.message


def test_one_successor_does_not_hide_the_gap_of_a_second_source(deploy):
    both = daily("Load", "Other", "Fine", "Late", until=hour(36))
    fields(both)["dependsOn"][1]["until"] = hour(36)
    error = refusal(deploy, *change()[:2], endless("Other"), endless("Late", startTime=hour(40)), both)
    assert "when Late begins" in error.message


@pytest.mark.parametrize("edited", [change(ends=35)[0], change(begins=37)[1]], ids=["endTime", "startTime"])
def test_an_edit_of_either_upstream_alone_cannot_open_a_gap(deploy, edited):
    deploy(*change())
    assert "no trigger covers what Daily needs" in refusal(deploy, edited).message


def test_ending_a_dependency_that_nothing_replaces_is_asked_about_once(world, deploy):
    deploy(endless("Load"), endless("Other"), daily("Load", "Other"))
    retired = daily("Load", "Other", until=hour(36))
    [question] = deploy(retired).questions
    assert f"From {hour(36)} on, Daily will not wait for Load" in question.text
    assert world["Daily"].upstreams[0].until is None
    deploy(retired, consent=Consent(questions=(question,)))
    fields(retired)["maxConcurrency"] = 2
    assert not deploy(retired).questions
    assert needs(world, "Daily", 2) == [0, 24]


def test_a_source_that_is_added_long_after_another_was_retired_is_not_taken_for_its_successor(deploy):
    later, retired = endless("Later", startTime="2026-10-01"), "2026-09-01"
    triggers = endless("Load"), endless("Other"), later, daily("Load", "Other", "Later", until=retired)
    [question] = deploy(*triggers).questions
    assert "Daily will not wait for Load" in question.text
    assert "when Later begins" in refusal(deploy, *triggers[:3], daily("Load", "Later", until=retired)).message


def test_an_until_in_the_past_counts_only_the_windows_that_lose_lineage(world, deploy):
    deploy(endless("Load"), daily("Load"))
    world.tick(3 * DAY)
    world.run_all()
    [question] = deploy(*change(at=48)[1:]).questions
    assert question.effect.startswith("Up to 1 window will lose")


def test_adding_or_moving_until_checks_waiting_windows_again_and_leaves_history_fresh(world, deploy):
    deploy(endless("Load", endTime=hour(36)), change()[1], daily("Load"))
    world.tick(2 * DAY)
    world.run_all()
    world.tick(HOUR / 10)
    world.rerun("Load", 3)
    world.run_all()
    accept(plan_accept(world.select(Daily=range(1)), world.now), "ada", world.now)
    assert world.statuses("Daily") == ["succeeded", "waiting"]

    [applied] = deploy(change()[2]).changes
    assert f'dependsOn[0].until: (none) -> "{hour(36)}"' in map(str, applied.differences)
    assert (world.statuses("Daily")[1], world.stale()) == ("queued", set())

    later = endless("Load", endTime=hour(40)), daily("Load", "Fine", until=hour(40))
    deploy(*later, consent=Consent(questions=tuple(deploy(*later).questions)))
    assert (world.statuses("Daily")[1], world.stale()) == ("waiting", set())


def test_moving_until_later_makes_stale_what_ran_without_the_added_windows(world, deploy):
    deploy(*change())
    world.tick(2 * DAY)
    world.run_all()
    world.tick(HOUR / 10)
    later = endless("Load", endTime=hour(40)), daily("Load", "Fine", until=hour(40))
    deploy(*later, consent=Consent(questions=tuple(deploy(*later).questions)))
    world.tick()
    world.run_all()
    assert world.stale() == {("Daily", 1)}


def test_lateness_and_forecasts_follow_the_trigger_that_is_waited_for(world, deploy):
    _, fine, day = change(at=24)
    deploy(endless("Load", endTime=hour(24), delay="P3D"), fine, day)
    world.tick(2 * DAY + 7 * HOUR)
    assert {("Daily", 0), ("Daily", 1)} & world.named(late_windows(StatusSnapshot(world.now))) == {("Daily", 1)}
    assert ("Daily", 1) in world.run_all(failing=[("Fine", 100)])
    world.tick(2 * DAY)
    world.run_all()
    forecast = forecasts(StatusSnapshot(world.now))[world["Daily"].pk]
    assert (list(forecast.backlog), [cause.trigger.name for cause in forecast.causes]) == ([2], ["Fine"])
    assert plan_start([world["Daily"].pk], world.now)[0].warnings == []


def test_until_is_read_in_the_triggers_zone_and_exported_in_utc(world, deploy):
    deploy(*change()[:2], daily("Load", "Fine", until="2026/3/2 13:00", timeZone="Europe/Berlin"))
    exported = document_of(Version.objects.get(trigger__name="Daily"))
    assert fields(exported)["dependsOn"][0]["until"] == hour(36)
    assert not deploy(exported).changes


def test_a_replaced_trigger_does_not_count_towards_the_limit_of_five(deploy):
    others = [endless(name) for name in "ABCDE"]
    assert deploy(*change()[:2], *others, daily("Load", "Fine", *"ABCD", until=hour(36))).changes
    assert "names 6 other" in refusal(deploy, daily("Load", "Fine", *"ABCDE", until=hour(36))).message


@pytest.mark.parametrize(
    ("document", "limits", "message"),
    [
        (daily("Load", "Fine", until="soon"), Limits(), "not an ISO 8601 time"),
        (daily("Load", "Fine", until=3), Limits(), "2026-03-01T00:00:00Z"),
        (daily(("self", "-P1D"), until=hour(36)), Limits(), "a self-dependency cannot end"),
        (endless("Daily", "Load", "Fine", until=hour(36)), Limits(adf=True), "Data Factory's dependencies have no"),
    ],
)
def test_an_until_that_cannot_be_used_is_refused_at_its_field(deploy, document, limits, message):
    error = refusal(deploy, *change()[:2], document, limits=limits)
    assert error.location.field.endswith("dependsOn[0].until")
    assert message in error.message


def test_an_earlier_start_gets_steps_that_run_the_earlier_windows_in_order(world, deploy):
    old = endless("Load", startTime=hour(3)), endless("Sum", "Load", startTime=hour(4))
    deploy(*old)
    world.tick(5 * HOUR)
    world.run_all()
    with pytest.raises(InvalidDefinitions) as refused:
        deploy(endless("Load"), endless("Sum", "Load"))
    steps = [error.snippet for error in refused.value.findings.errors]
    (load, load_end), (total, end) = (
        re.search(r'"name": "(\w+)", "endTime": "(.+?)"', each).groups() for each in steps
    )
    assert ["partial input" in each for each in steps] == [False, True]
    [warning] = deploy(*old, endless(total, "Load", endTime=end), dry_run=True).project.findings.warnings
    assert "SumHistory's windows will run on partial input" in warning.message
    applied = deploy(*old, endless(load, endTime=load_end), endless(total, load, "Load", until=load_end, endTime=end))
    assert applied.project.findings.warnings == []
    world.tick()
    world.run_all(failing=[("LoadHistory", 1)])
    assert world.statuses("SumHistory") == ["succeeded", "waiting", "succeeded", "succeeded"]
    assert "at which LoadHistory begins" in refusal(deploy, endless("Load", startTime=hour(-5))).snippet


@pytest.mark.parametrize(
    ("edit", "hint"),
    [({"startTime": hour(0.5)}, hour(0)), ({"startTime": hour(2.5)}, None), (QUARTERS, None)],
    ids=["far back", "shifted", "finer"],
)
def test_an_earlier_start_that_cuts_time_another_way_gets_the_steps_to_take_over(world, deploy, edit, hint):
    deploy(endless("Load", startTime=hour(3)))
    world.tick(5 * HOUR)
    steps = refusal(deploy, endless("Load", **edit)).snippet
    assert '"name": "LoadV2"' in steps
    assert re.findall(r'earlier windows, try "startTime": "(.+?)"', steps) == ([hint] if hint else [])
