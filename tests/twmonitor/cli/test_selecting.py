import pytest

from tests.support.world import HOUR, START
from windows.models import Trigger, Window


@pytest.fixture(autouse=True)
def estate(world, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "ops")
    world.pool("erp", 2)
    world.trigger("SalesEU", annotations=["team:sales"], pool="erp")
    world.trigger("SalesUS", annotations=["team:sales"])
    world.trigger("Stock[1]", pool="erp")
    world.trigger("Stock1")


def stopped():
    return {each.name for each in Trigger.objects.all() if not each.is_started}


@pytest.mark.parametrize(
    ("words", "names"),
    [
        (["sales*"], {"SalesEU", "SalesUS"}),
        (["stock[1]"], {"Stock[1]"}),
        (["--pool", "ERP"], {"SalesEU", "Stock[1]"}),
        (["--pool", "erp", "--annotation", "Team:Sales"], {"SalesEU"}),
        (["--all"], {"SalesEU", "SalesUS", "Stock[1]", "Stock1"}),
    ],
)
def test_stop_and_start_choose_the_same_triggers(cli, words, names):
    cli("stop", *words)
    assert stopped() == names
    cli("start", *words)
    assert stopped() == set()


@pytest.mark.parametrize(
    ("words", "hint"),
    [(["SlaesEU*"], "SalesEU"), (["--pool", "epr"], "erp"), (["--annotation", "team:sale"], "team:sales")],
)
def test_a_selection_that_matches_nothing_is_refused(cli, words, hint):
    assert f'Did you mean "{hint}"?' in cli("stop", *words, code=1).stderr
    assert stopped() == set()


def test_a_wide_rerun_shows_what_it_matched_and_asks(cli, world):
    world.tick(2 * HOUR)
    world.run_all()
    assert "Matched 2 triggers: SalesEU, SalesUS." in cli("rerun", "Sales*", "2026-03-01T01:30", code=1).stderr
    cli("rerun", "Sales*", "2026-03-01T01:30", "--yes")
    assert set(Window.objects.filter(reruns=1).values_list("trigger__name", "index")) == {
        ("SalesEU", 1),
        ("SalesUS", 1),
    }


def test_stopping_again_changes_or_removes_the_end(cli, world):
    assert (
        cli("stop", "Stock1", "--for", "2h", "--reason", "Upgrade").stdout
        == "Stopped Stock1 until 2026-03-01T02:00:00Z.\n"
    )
    again = cli("stop", "Stock1", "--until", "2026-03-01T05:00")
    assert again.stdout == "Stock1 is stopped until 2026-03-01T05:00:00Z, by ops: Upgrade.\n"
    assert "no longer starts by itself" in cli("stop", "Stock1").stdout
    world.tick(6 * HOUR)
    assert stopped() == {"Stock1"}


@pytest.mark.parametrize(
    "end", [["--until", "2026-02-01"], ["--for", "0s"], ["--for", "91d"], ["--until", "9998-01-01"]]
)
def test_an_end_in_the_past_or_far_off_stops_nothing(cli, end):
    cli("stop", "Stock1", *end, code=1)
    assert stopped() == set()


def test_maintenance_never_quietly_starts_what_was_not_running(cli, world):
    world.stop("SalesUS")
    world.trigger("SalesNew", start=False)
    assert "Left alone: SalesUS is stopped by tester" in cli("stop", "Sales*", "--for", "1h", "--yes").stderr
    assert "never been started" in cli("stop", "SalesNew", "--for", "1h", code=1).stderr
    world.tick(HOUR)
    assert stopped() == {"SalesUS", "SalesNew"}
    cli("stop", "SalesNew", "--for", "1h", "--yes")
    world.tick(HOUR)
    assert world.statuses("SalesNew") == ["queued", "queued"]


def test_a_wide_start_asks_before_it_undoes_the_stop_of_another(cli, world):
    world.stop("SalesUS")
    assert "stopped by tester" in cli("start", "--all", code=1).stderr
    assert stopped() == {"SalesUS"}


def test_an_archived_trigger_is_never_started(cli, world):
    cli("stop", "Stock1", "--for", "1h")
    world.edit("Stock1", archived_at=START)
    world.tick(HOUR)
    cli("start", "--all")
    assert "archived" in cli("start", "Stock1", code=1).stderr
    assert stopped() == {"Stock1"}
