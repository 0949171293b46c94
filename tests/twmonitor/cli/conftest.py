import pytest
from click.testing import CliRunner

from twmonitor.cli import main


@pytest.fixture
def cli(db):
    """Runs a command in this process, on the test's database, with no terminal."""

    def run(*arguments, code=0, input=None):
        result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
