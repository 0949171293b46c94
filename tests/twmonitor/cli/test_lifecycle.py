from tests.support.product import trigger
from tests.support.world import DAY, HOUR, START
from windows import operations
from windows.models import Event, EventKind, Trigger
from windows.operations.apply import publish


def test_start_says_what_is_due_and_records_who_asked(cli, world, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "on-call")
    world.trigger("Load", start=False, start_time=START - 3 * HOUR)
    due = "Load: 3 windows due, 2026-02-28T21:00:00Z to 2026-03-01T00:00:00Z.\n"
    assert cli("start", "load", "--dry-run").stdout.startswith(f"Would start {due}")
    assert not world["Load"].is_started
    result = cli("start", "load", "LOAD")
    assert result.stdout == f"Started {due}"
    assert "No scheduler is running" in result.stderr
    assert Event.objects.get(kind=EventKind.STARTED).actor == "on-call"


def test_a_large_backfill_needs_more_than_yes(cli, world):
    world.trigger("Load", start=False, start_time=START - 1001 * HOUR)
    assert "needs --backfill" in cli("start", "Load", "--dry-run").stdout
    assert "--backfill" in cli("start", "Load", "--yes", code=1).stderr
    assert not world["Load"].is_started
    assert "1,001 windows due" in cli("start", "Load", "--backfill").stdout


def test_from_now_skips_the_past(cli, world):
    world.trigger("Load", start=False, start_time=START - 100 * DAY)
    assert "next window is due at 2026-03-01T01:00:00Z" in cli("start", "Load", "--from", "now").stdout
    assert world["Load"].first_index == 2400


def test_a_start_on_partial_input_asks_first(cli, world):
    world.trigger("Load")
    world.trigger("Report", ("Load", "-02:00:00"), start=False)
    refused = cli("start", "Report", code=1)
    assert "partial input" in refused.stderr
    assert "--yes" in refused.stderr
    assert not world["Report"].is_started
    cli("start", "Report", "--yes")
    assert world["Report"].is_started


def test_one_misspelled_name_stops_nothing(cli, world):
    world.trigger("Load")
    world.trigger("Report")
    assert 'Did you mean "Report"?' in cli("stop", "Load", "Reprot", code=1).stderr
    assert cli("stop", "Load").stdout == "Stopped Load.\n"
    assert cli("stop", "Load").stdout == "Load is already stopped.\n"


def test_delete_asks_only_where_history_would_go(cli, world):
    world.trigger("Load")
    world.trigger("Unused", start=False)
    world.tick(HOUR)
    cli("delete", "Load", "Unused", code=1)
    cli("delete", "Unused")
    assert Trigger.objects.get().name == "Load"
    cli("delete", "Load", "--yes")
    assert not Trigger.objects.exists()


def test_a_stop_that_changes_while_the_question_is_open_is_left_as_it_is(cli, world, monkeypatch):
    load = world.trigger("Load")
    world.stop("Load")

    def answer_slowly(question, *, yes):
        operations.stop([load.pk], "tester", world.now, until=START + DAY)

    monkeypatch.setattr("twmonitor.cli.lifecycle.confirm", answer_slowly)
    assert "meanwhile" in cli("stop", "Load", "--for", "1h", code=1).stderr
    assert world["Load"].resume_at == START + DAY


def test_status_names_a_waived_trigger_as_it_is_now_called(cli, world):
    world.trigger("Load")
    document = trigger("Fetch")
    document["properties"]["pipeline"]["pipelineReference"]["referenceName"] = "Load"
    publish(document, None, "bob", world.now, start=True)
    world.tick(HOUR)
    cli("waive", "Fetch", START.isoformat(), "--reason", "No data", "--yes")
    cli("rename", "Fetch", "Ingest")
    assert "1 window of Ingest" in cli("status").stdout
