import pytest

from tests.support.product import trigger
from windows.definitions.pipeline import is_exposed

URL, ADF = "url = 'https://jobs.test/a'", "adf = { subscription = 's', resource_group = 'g', factory = 'f' }"


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("timeout = '01:00:00'", "A.command: is required"),
        ("urll = 'https://jobs.test'", 'Did you mean "url"'),
        (f"command = 'true'\n{ADF}", "A: has command and adf"),
        ("url = 'ftp://jobs.test/hunter2'", "A.url: is not an http"),
        ("url = 'jobs.test/a'", "A.url: is not an http"),
        ("url = 'http://jobs.test:port/'", "A.url: is not an http"),
        ("url = 'https://ada:hunter2@jobs.test'", "A.url: holds credentials"),
        (f"{URL}\ntoken_env = 'hunter2.abc='", "A.token_env: is the name of"),
        (f"{URL}\nworkdir = '/srv'", "A.workdir: applies only to"),
        (f"{ADF}\ntoken_env = 'TOKEN'", "A.token_env: applies only to"),
        ("adf = 'sales'", "A.adf: must be an object"),
        ("adf = { subscription = 's', factory = 'f' }", "A.adf.resource_group: is required"),
        (ADF.replace("'f'", "'a/b'"), "A.adf.factory: "),
    ],
)
def test_a_mistake_is_one_error_that_quotes_no_secret(read, table, said):
    [error] = read(files={"pipelines.toml": f"[A]\n{table}"}).findings.errors
    assert said in str(error)
    assert "hunter2" not in str(error)


def test_a_token_over_plain_http_is_warned_of(read):
    [warning] = read(files={"pipelines.toml": "[A]\nurl = 'HTTP://jobs.test'\ntoken_env = 'T'"}).findings.warnings
    assert "unencrypted" in warning.message


def test_plain_http_is_private_only_on_loopback():
    assert not any(map(is_exposed, ["https://jobs.test", "http://localhost:1", "http://127.0.0.1", "http://[::1]/"]))
    assert all(map(is_exposed, ["http://localhost.jobs.test", "http://127.0.0.1.jobs.test", "http://192.0.2.1"]))


def test_no_pipeline_is_missing_beside_a_star(read):
    project = read(trigger("Load"), files={"pipelines.toml": f"['*']\n{ADF}"}, pipelines=False)
    assert project.findings.errors + project.findings.warnings == []
