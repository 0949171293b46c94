"""A trigger with a time zone has its own calendar, whatever the zone of the person who looks."""

from tests.monitoring.test_overview import words
from tests.monitoring.test_window import panel


def test_the_panel_says_why_a_parameter_has_no_value_for_one_window_and_shows_the_rest(operator, world):
    share = "@div(14, dayOfWeek(trigger().outputs.windowDate))"
    world.trigger("Shop", frequency="Day", time_zone="America/New_York", parameters={"share": share, "site": "north"})
    assert "share 2 " in words(panel(operator, world, "Shop", 0))  # a Saturday there
    sunday = words(panel(operator, world, "Shop", 1))
    assert "No value for this window, so its attempt will fail." in sunday
    assert "div divides by zero" in sunday
    assert "site north" in sunday
