import pytest

from tests.support.product import hour
from tests.support.world import HOUR, PREVIOUS_HOUR


@pytest.fixture
def listing(world, tmp_path):
    """Load, and Report that needs it and itself, are stored and ten hours old. Gives a writer of their file."""
    world.trigger("Load", start=False)
    world.trigger("Report", ("Load", "-01:00:00", "02:00:00"), PREVIOUS_HOUR, start=False)
    world.tick(10 * HOUR)

    def listing(content):
        (tmp_path / "resume.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return "--from-file", str(tmp_path / "resume.csv")

    return listing


def test_a_cut_over_runs_exactly_the_windows_that_did_not_succeed_elsewhere(cli, world, listing):
    file = listing(f"Load,{hour(6)}\nReport,{hour(5)}\n")
    cli("waive", "Load", hour(7), "--to", hour(9), "--reason", "It ran elsewhere.", "--yes")
    assert cli("start", *file, "--dry-run").stdout.splitlines() == [
        f"Would start Load: 4 windows due (2 waived), {hour(6)} to {hour(10)}.",
        f"  First window: {hour(6)} to {hour(7)}.",
        f"Would start Report: 5 windows due, {hour(5)} to {hour(10)}.",
        f"  First window: {hour(5)} to {hour(6)}.",
        f"  2 windows of Report will not wait for Load {hour(4)} to {hour(6)}: before its take-over.",
        f"  1 window of Report will not wait for Report {hour(4)} to {hour(5)}: before its take-over.",
    ]
    assert not world["Load"].is_started
    cli("start", *file)
    world.tick()
    assert sorted(world.run_all()) == [("Load", 6), ("Load", 9), *(("Report", index) for index in range(5, 10))]


def test_a_dry_run_lists_clipped_ranges_and_an_upstream_left_out(cli, listing):
    result = cli("start", "Report", "--dry-run")
    assert f"1 window of Report will not wait for Load {hour(-1)} to {hour(0)}: before its startTime" in result.stdout
    assert "depends on Load, which is stopped and not part of this start" in result.stderr


def test_a_take_over_lists_what_it_releases_in_a_dependent_that_already_runs(cli, world, listing):
    world.start("Report")
    listed = cli("start", "Load", "--from", hour(3), "--dry-run").stdout
    assert f"4 windows of Report will not wait for Load {hour(0)} to {hour(3)}" in listed


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffTrigger,Resume at\r\nload,2026-03-01 06:00:00\r\n,\r\n",
        'Cut-over 2026;;\n\ntrigger;time;\n"Load"; 2026-03-01T07:30+01:00;',
        "2026-03-01T06:00:00Z\tLoad",
        "trigger,time,note\nLoad,2026-03-01T06:00Z,failed twice",
    ],
)
def test_a_file_is_read_as_spreadsheets_save_it(cli, world, listing, content):
    cli("start", *listing(content))
    assert (world["Load"].first_index, world["Report"].is_started) == (6, False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"Laod,{hour(1)}\nReport,{hour(1)}", 'line 1: There is no trigger named "Laod". Did you mean "Load"?'),
        (f"Load,\nReport,{hour(1)}", "line 1: has only one value"),
        ("Report,3/1/2026 6:00", "is not an ISO 8601 time"),
        (f"Report,{hour(1)}\nREPORT,{hour(2)}", "line 2: Report already has another time"),
        (f"Load,{hour(1)}", "has no time for Report"),
        ("Report,2026-03-01,06:00", "a time after its second column"),
        ("trigger,time", "names no trigger"),
        (f"Report,{hour(1)}".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_bad_file_names_its_fault_and_starts_nothing(cli, world, listing, content, words):
    assert words in cli("start", "Report", *listing(content), code=1).stderr
    assert not world["Report"].is_started
