import subprocess
import sys

import pytest

from windows.definitions.parameters import Parameter, evaluate
from windows.timing import Span, parse_time

START, END, NOW = "2026-03-01T10:00:00Z", "2026-03-01T11:00:00Z", "2026-03-05T00:00:07Z"
SECRET = {"type": "SecureString", "value": "@hunter2"}


def given(written):
    return evaluate({"p": written}, Span(parse_time(START), parse_time(END)), parse_time(NOW))["p"]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (7, 7),
        (None, None),
        ("ops@example.com", "ops@example.com"),
        ("@@handle", "@handle"),
        ("a @@{b}", "a @{b}"),
        ("SELECT @@ROWCOUNT", "SELECT @@ROWCOUNT"),
        ("@trigger().outputs.windowStartTime", START),
        ("@ TriggerOutputs().WindowEndTime ", END),
        ("@trigger().scheduledTime", END),
        ("@trigger().startTime", NOW),
        ("@{trigger().outputs.windowStartTime}/@{trigger().outputs.windowEndTime}", f"{START}/{END}"),
        ({"Type": "expression", "Value": "@trigger().outputs.windowEndTime"}, END),
        ({"from": ["@trigger().outputs.windowStartTime"]}, {"from": [START]}),
    ],
)
def test_a_parameter_is_a_literal_or_a_window_time(written, value):
    assert given(written) == Parameter(value, secure=False)


def test_a_secure_value_is_never_evaluated_and_marks_all_that_holds_it():
    assert given(SECRET) == Parameter("@hunter2", secure=True)
    assert given({"login": SECRET}) == Parameter({"login": "@hunter2"}, secure=True)


@pytest.mark.parametrize("written", ["@", "@{trigger().startTime", ["@x"]])
def test_a_stray_at_sign_is_refused_with_its_escape(written):
    with pytest.raises(ValueError, match="@@"):
        given(written)


def test_workers_with_bare_window_times_load_neither_pydantic_nor_the_parser():
    code = """
import datetime, sys
from windows.definitions.parameters import Span, evaluate
now = datetime.datetime.now(datetime.UTC)
evaluate({"a": "@trigger().outputs.windowStartTime", "b": "to @{trigger().outputs.windowEndTime}"}, Span(now, now), now)
sys.exit("pydantic" in sys.modules or "lark" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
