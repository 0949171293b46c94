import json

import pytest

from tests.support.product import START
from windows.definitions.checks import check_project
from windows.definitions.limits import DEFAULT_LIMITS
from windows.definitions.project import read_project
from windows.definitions.stored import StoredDefinitions


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Check a folder, after writing triggers to a file each. `files` maps more paths to bytes, text or JSON."""
    monkeypatch.chdir(tmp_path)

    def read(*triggers, files=(), limits=DEFAULT_LIMITS, pipelines=True, now=START):
        for name, content in (
            {f"{position}.json": each for position, each in enumerate(triggers)} | dict(files)
        ).items():
            content = content if isinstance(content, str | bytes) else json.dumps(content)
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        project = read_project([tmp_path.relative_to(tmp_path)], limits)
        names = [entry.definition.pipeline_name for entry in project.triggers.values()] if pipelines else []
        check_project(project, StoredDefinitions(pipelines={name.casefold(): name for name in names}), now)
        return project

    return read
