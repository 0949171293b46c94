"""No way of making over 1,000 windows due gets round the guard."""

from datetime import timedelta

import pytest

from tests.support.world import DAY, HOUR, START
from windows import operations
from windows.models import Trigger
from windows.operations.archiving import archive
from windows.operations.backfills import TooManyDue
from windows.operations.consent import Consent, NeedsConsent
from windows.operations.editing import editing
from windows.refusal import Refusal

MINUTE = timedelta(minutes=1)


@pytest.fixture
def ended(world):
    """Hourly Load ran its two windows and ended, and 1,001 more hours have passed."""
    world.trigger("Load", windows=2)
    world.tick(1003 * HOUR)
    world.run_all()
    return world


def start(world, first=None, **consent):
    pk = world["Load"].pk
    return operations.start([pk], "tester", world.now, first and {pk: first}, Consent(**consent))


def maintain(world, length):
    operations.stop([world["Load"].pk], "tester", world.now, until=world.now + length, consent=Consent(wake=True))


def edit_with_consent(world, **fields):
    with editing(world.now, consent=Consent(backfill=True)) as edit:
        Trigger.objects.update(**fields)
        edit.changed(edit.graph)


@pytest.mark.parametrize("end_time", [None, START + 1003 * HOUR], ids=["removed", "extended"])
def test_an_end_time_that_releases_1001_windows_needs_consent(ended, end_time):
    with pytest.raises(NeedsConsent, match="This edit makes 1,001 windows of Load due"):
        ended.edit("Load", end_time=end_time)
    assert ended["Load"].end_time == START + 2 * HOUR
    edit_with_consent(ended, end_time=end_time)
    ended.tick()
    assert ended["Load"].next_index == 1002
    ended.stop("Load")
    assert not start(ended)[0].needs_backfill


def test_1000_windows_need_none_and_nor_does_an_edit_during_a_backfill(ended):
    ended.edit("Load", end_time=START + 1002 * HOUR)
    ended.edit("Load", end_time=None)
    ended.edit("Load", max_concurrency=1)
    assert ended["Load"].is_started


def test_a_shorter_delay_needs_consent(world):
    world.trigger("Load", frequency="Minute", start_time=START - DAY, delay=DAY)
    with pytest.raises(NeedsConsent, match="1,440 windows"):
        world.edit("Load", delay=timedelta(0))


def test_a_new_schedule_before_the_first_window_needs_consent(world):
    world.trigger("Load")
    with pytest.raises(NeedsConsent, match="1,001 windows"):
        world.edit("Load", start_time=START - 1001 * HOUR)


def test_no_consent_lets_an_edit_past_two_million(world):
    world.trigger("Load", frequency="Minute", start_time=START - 2_000_003 * MINUTE, windows=2)
    world.tick()
    with pytest.raises(TooManyDue, match=r"2,000,001 windows.*Check its endTime"):
        edit_with_consent(world, end_time=None)


def test_edits_made_while_stopped_add_up_and_the_start_needs_the_consent(ended):
    ended.stop("Load")
    ended.edit("Load", end_time=START + 600 * HOUR)
    ended.edit("Load", end_time=None)
    with pytest.raises(NeedsConsent, match="1,001 windows due because of edits made while it was stopped"):
        start(ended)
    with pytest.raises(Refusal, match="large backfill"):
        maintain(ended, HOUR)
    start(ended, backfill=True)
    ended.stop("Load")
    assert start(ended)[0].due == 1001


def test_undoing_the_edit_or_waiving_its_windows_leaves_nothing_to_agree_to(ended):
    ended.stop("Load")
    ended.edit("Load", end_time=None)
    ended.edit("Load", end_time=START + 3 * HOUR)
    assert start(ended)[0].due == 1
    ended.stop("Load")
    ended.tick(500 * HOUR)
    ended.edit("Load", end_time=None)
    ended.execute_plan(operations.plan_waive(ended.select(Load=range(2, 1500)), ended.now, "Not wanted."))
    ended.tick()
    [plan] = start(ended)
    assert (plan.due, plan.waived) == (1501, 1498)


def test_catching_up_after_a_stop_or_a_maintenance_needs_no_consent(world):
    world.trigger("Load", frequency="Minute")
    world.tick(MINUTE)
    world.stop("Load")
    world.tick(DAY)
    world.edit("Load", delay=MINUTE)
    world.edit("Load", delay=timedelta(0))
    maintain(world, DAY)
    assert start(world)[0].due == 1440


def test_an_edit_during_maintenance_is_judged_by_what_is_due_at_its_end(world):
    world.trigger("Load", frequency="Minute", windows=2)
    world.tick(2 * MINUTE)
    maintain(world, DAY)
    with pytest.raises(NeedsConsent, match="1,440 windows of Load due at the end of its maintenance"):
        world.edit("Load", end_time=None)
    edit_with_consent(world, end_time=None)
    world.tick(DAY)
    assert world["Load"].is_started


def test_maintenance_cannot_be_stretched_or_edited_into_a_first_start_with_a_backfill(world):
    world.trigger("Load", frequency="Minute", start=False)
    maintain(world, HOUR)
    with pytest.raises(Refusal, match="large backfill"):
        maintain(world, DAY)
    with pytest.raises(NeedsConsent, match="1,500 windows"):
        world.edit("Load", start_time=START - DAY)


def test_the_first_start_after_the_archive_needs_consent(world):
    world.trigger("Load")
    world.tick(HOUR)
    archive([world["Load"].pk], "tester", world.now)
    world.tick(1001 * HOUR)
    world.edit("Load", archived_at=None)
    with pytest.raises(NeedsConsent, match="Load has 1,001 windows due"):
        start(world)


def test_a_take_over_needs_consent_and_so_does_moving_it_back(world):
    world.trigger("Load", start=False, start_time=START - 5000 * HOUR)
    with pytest.raises(NeedsConsent, match="1,001 windows"):
        start(world, START - 1001 * HOUR)
    start(world, START)
    with pytest.raises(NeedsConsent, match="1,001 windows"):
        start(world, START - 1001 * HOUR)
    assert world["Load"].first_index == 5000


def test_consent_does_not_cover_a_backfill_that_has_grown_since_it_was_shown(world):
    world.trigger("Load", start=False, start_time=START - 1500 * HOUR)
    world.edit("Load", start_time=START - 9000 * HOUR)
    with pytest.raises(Refusal, match="grown from 1,500 windows to 9,000"):
        start(world, backfill=True, backfill_shown=1500)
    assert start(world, backfill=True, backfill_shown=8999)[0].due == 9000


def test_the_operation_itself_refuses_a_start_on_partial_input(world):
    world.trigger("Source", start=False)
    world.trigger("Load", ("Source", "-02:00:00"), start=False)
    with pytest.raises(NeedsConsent, match="partial input"):
        start(world, backfill=True)
    assert not world["Load"].is_started
    start(world, partial_input=True)
    assert world["Load"].is_started
