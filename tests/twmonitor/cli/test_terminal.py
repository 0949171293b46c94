import os
import sys

import pytest

from twmonitor.cli.terminal import confirm, table
from windows.refusal import Refusal


def test_a_table_keeps_each_row_whole_on_one_line(capsys):
    table(["NAME", "STATUS"], [["日次", "failed"], ["a\nb\x1b[2J", "x" * 300]])
    assert capsys.readouterr().out.splitlines() == [
        "NAME         STATUS",
        "日次         failed",
        "a\\nb\\x1b[2J  " + "x" * 300,
    ]


def test_on_a_terminal_only_a_yes_goes_ahead(monkeypatch):
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        keys.write(b"y\n\n")
        confirm("Go on?", yes=False)
        with pytest.raises(Refusal, match="Nothing was done"):
            confirm("Go on?", yes=False)
