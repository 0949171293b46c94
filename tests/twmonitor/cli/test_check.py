import json

import pytest

from tests.support.product import trigger


@pytest.fixture
def applied(cli, factory, tmp_path):
    def applied(*names, name="sales"):
        (tmp_path / "triggers.json").write_text(json.dumps([trigger(each) for each in ("Local", *names)]))
        adf = f"adf = {{ subscription = 'sub-1', resource_group = 'data', factory = '{name}' }}"
        (tmp_path / "pipelines.toml").write_text(f"[Local]\ncommand = 'true'\n['*']\n{adf}")
        cli("apply", str(tmp_path))

    return applied


def test_check_looks_for_each_pipeline_that_a_trigger_names_and_only_reads(cli, factory, applied):
    applied("Copy Sales", "Absent")
    output = cli("check", code=1).output
    assert "Copy Sales: found" in output
    assert "Absent: 404 NotFound: It was not found. Publish it" in output
    assert factory.calls == ["factory", "pipeline", "pipeline"]
    assert "Absent" not in cli("check", "Copy Sales").output
    assert "does not run in Data Factory" in cli("check", "local", code=1).output


def test_check_tells_a_wrong_factory_from_a_wrong_credential(cli, applied, monkeypatch):
    applied("Copy Sales", name="other")
    assert "Check subscription, resource_group and factory." in cli("check", code=1).output
    monkeypatch.setenv("TWMONITOR_ADF_TOKEN", "another-token")
    assert "Check the credential." in cli("check", code=1).output
