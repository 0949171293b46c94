import pytest

from windows.definitions import values
from windows.zones import suggest_zone


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("EDT", ["America/New_York"]),
        ("pst", ["America/Los_Angeles"]),
        ("CEST", ["Europe/Berlin"]),
        ("IST", ["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"]),
        ("new york", ["America/New_York"]),
        ("US/Chicago", ["America/Chicago"]),
        ("Europe/Berln", ["Europe/Berlin"]),
        ("Pacific Standard Time", ["America/Los_Angeles"]),
        ("GMT+2", []),  # Etc/GMT+2 is four hours from it
        ("WIT", []),
        ("", []),
    ],
)
def test_a_zone_is_suggested_by_what_was_meant_and_not_by_a_like_spelling(typed, meant):
    assert suggest_zone(typed).split('"')[1::2] == meant


def test_a_definition_gets_the_same_suggestion():
    with pytest.raises(ValueError, match='Did you mean "America/New_York"'):
        values.time_zone("EDT")
