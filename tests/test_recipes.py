import re
import subprocess
import sys

from tests.support.recipes import EMPTY_HOUR, PAGE, write_project
from windows.operations.apply import apply
from windows.timing import format_time, parse_time


def test_every_recipe_applies_with_no_warning_and_waits_for_what_the_page_says(world, tmp_path):
    def needs(name, at="2026-03-28T10:00Z"):
        index = world[name].grid.index_at(parse_time(at))
        ranges = [(edge.upstream.grid, edge.link.needs(index)) for edge in world[name].upstreams]
        return [(format_time(grid.boundary(needed.start))[5:16], len(needed)) for grid, needed in ranges]

    write_project(tmp_path)
    assert apply([tmp_path], "ada", world.now).project.findings.warnings == []
    assert needs("Compare") == [("03-28T08:00", 1)]
    assert needs("Smooth") == [("03-28T08:00", 3)]
    assert needs("Balance") == [("03-28T09:00", 1)]
    assert needs("Join") == [("03-28T06:00", 6), ("03-28T06:00", 2)]
    assert needs("RollingWeek", "2026-03-26") == [("03-20T00:00", 7)]
    assert needs("ParisDay", "2026-03-29T12:00Z") == [("03-28T23:00", 23)]
    assert needs("Freshness") == [("03-28T10:00", 1)]


def test_the_freshness_check_fails_only_for_an_hour_with_no_rows(tmp_path):
    def check(start, end):
        window = {"TW_WINDOW_START": start, "TW_WINDOW_END": end}
        return subprocess.run(
            [sys.executable, "freshness.py"], cwd=tmp_path, env=window, capture_output=True, text=True
        )

    write_project(tmp_path)
    assert check("2026-03-28T08:00:00Z", EMPTY_HOUR).returncode == 0
    assert "has no row" in check(EMPTY_HOUR, "2026-03-28T10:00:00Z").stderr


def test_every_recipe_has_a_small_picture():
    page = PAGE.read_text(encoding="utf-8")
    sizes = [(PAGE.parent / path).stat().st_size for path in re.findall(r"\]\((images/.*?)\)", page)]
    assert len(sizes) == page.count("\n## ")
    assert max(sizes) < 60_000
