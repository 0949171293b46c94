import json
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.product import hour, trigger
from windows.definitions.limits import DEFAULT_LIMITS
from windows.definitions.project import read_project

LOAD = json.dumps(trigger("Load"), indent=2)
SCHEDULED = {"name": "Nightly", "properties": {"type": "ScheduleTrigger", "typeProperties": {"recurrence": {}}}}


def errors(project):
    return "\n".join(map(str, project.findings.errors))


def test_a_factory_folder_gives_its_tumbling_triggers_and_one_notice(read):
    project = read(
        files={
            "trigger/Unnamed.JSON": {"properties": trigger("A")["properties"]},
            "trigger/Nightly.json": SCHEDULED,
            "deep/er/list.json": [trigger("B"), trigger("C")],
            "rest.json": {"value": [trigger("D") | {"etag": "1"}]},
            "dataset/Csv.json": {"name": "Csv", "properties": {"typeProperties": {"escapeChar": "\0"}}},
            ".venv/broken.json": "{",
            "README.md": "{",
        }
    )
    assert (sorted(project.triggers), errors(project)) == (["b", "c", "d", "unnamed"], "")
    assert project.notice == "Skipped triggers of other types (1) and files with no trigger (1)."
    assert "etag" not in project.triggers["d"].definition.to_json()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(read, encoding):
    assert list(read(LOAD.replace("\n", "\r\n").encode(encoding)).triggers) == ["load"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{\n "name": "A",\n}', "line 3, column 1"),
        (b'{"name": "\xe9"}', "Save the file as UTF-8"),
        ("[" * 100_000, "nested too deeply"),
        (LOAD.replace('"parameters": {}', f'"parameters": {{"p": {"[" * 600}{"]" * 600}}}'), "nested too deeply"),
        (LOAD.replace('"interval": 1', '"interval": 1, "interval": 2'), "interval: is given twice"),
        (LOAD.replace('"interval": 1', f'"interval": {"9" * 5000}'), "thousands of digits"),
        (LOAD.replace("TumblingWindowTrigger", "TumbleWindow"), 'Did you mean "TumblingWindowTrigger"?'),
        (LOAD.replace('"properties"', '"propertys"'), "properties: is required"),
        (trigger("Load")["properties"], "properties: is required"),
    ],
    ids=range(9),
)
def test_a_damaged_trigger_is_an_error_and_never_skipped(read, content, words):
    project = read(content, trigger("Fine"))
    assert words in errors(project)
    assert {error.place.file for error in project.findings.errors} == {"0.json"}


def test_a_path_with_nothing_to_read_is_an_error(read):
    assert "holds no tumbling window trigger" in errors(read(SCHEDULED))
    assert "gone.json: cannot be read" in errors(read_project([Path("gone.json")], DEFAULT_LIMITS))


def test_a_file_reached_twice_is_read_once(read):
    read(LOAD)
    assert errors(read_project([Path(), Path("0.json").absolute()], DEFAULT_LIMITS)) == ""


def test_names_are_unique_in_any_letter_case(read):
    assert '1.json: name: "Größe" is already defined at 0.json' in errors(read(trigger("Größe"), trigger("GRÖSSE")))


def test_every_cycle_is_printed(read):
    project = read(trigger("A", "B"), trigger("B", "c"), trigger("C", "A"), trigger("X", "Y"), trigger("Y", "X"))
    assert "A -> B -> C -> A" in errors(project)
    assert "X -> Y -> X" in errors(project)


@pytest.mark.parametrize(
    ("upstream", "words"),
    [("Laod", 'Did you mean "Load"?'), ("Nightly", "has no windows"), ("report", "SelfDependency")],
)
def test_a_dependency_must_name_another_tumbling_trigger(read, upstream, words):
    assert words in errors(read(LOAD, SCHEDULED, trigger("Report", upstream)))


def test_depending_on_a_broken_trigger_is_not_a_second_error(read):
    assert len(read(trigger("Load", interval=0), trigger("Report", "Load")).findings.errors) == 1


def test_a_clipped_range_is_reported_with_its_count_and_the_start_that_avoids_it(read):
    load = trigger("Load", windows=9)
    (warning,) = read(load, trigger("Report", ("Load", "-06:00:00", "07:00:00"), windows=9)).findings.warnings
    assert warning.message.startswith("6 of Report's windows")
    assert warning.message.endswith(f"{hour(6)}.")


def test_a_missing_pipeline_is_a_warning(read):
    bare = trigger("Bare")
    bare["properties"]["pipeline"] = {}
    project = read(bare, LOAD, files={"pipelines.toml": "[Loads]\ncommand = 'true'"}, pipelines=False)
    first, second = project.findings.warnings
    assert (errors(project), "names no pipeline" in first.message) == ("", True)
    assert 'Did you mean "Loads"?' in second.message


def test_pipelines_have_defaults_and_paths_relative_to_their_file(read, tmp_path):
    text = (
        '\ufeff[A]\r\ncommand = "true"\r\n[B]\r\nCommand = ["ls", ""]\r\ntimeout = 01:30:00\r\nworkdir = "../jobs"\r\n'
    )
    first, second = (each.definition.columns() for each in read(files={"etl/pipelines.toml": text}).pipelines.values())
    shared = {"remote": {}, "idempotent": False, "pool": "", "queue": "default", "env_file": ""}
    assert first == shared | {"command": "true", "timeout": timedelta(hours=12), "workdir": f"{tmp_path}/etl"}
    assert second == shared | {"command": ["ls", ""], "timeout": timedelta(hours=1.5), "workdir": f"{tmp_path}/jobs"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[A]", "A.command: is required"),
        ("[A]\ncommand = []", "A.command: must be text for the shell"),
        ('[A]\ncommand = "a\\u0000"', "A.command: holds the character"),
        ("[A]\ncommand = 'x'\ntimeout = 60", 'A.timeout: 60 is not text. Write it in quotes, like "01:00:00"'),
        ("[A]\ncommand = 'x'\nidempotant = true", 'Did you mean "idempotent"?'),
        ("[A]\ncommand = 'x'\nidempotent = 'maybe'", "true or false"),
        ("[A]\ncommand = 'x'\n[a]\ncommand = 'y'", "already defined"),
        ("command = 'x'", "under a heading"),
        ("[A]\ncommand = x", "line 2"),
    ],
)
def test_a_bad_pipeline_is_one_error_with_its_cure(read, text, words):
    (error,) = read(files={"pipelines.toml": text}).findings.errors
    assert words in str(error)
