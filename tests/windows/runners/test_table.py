from pkgutil import resolve_name

import pytest

from windows.definitions.pipeline import PipelineDefinition
from windows.definitions.runners import RUNNERS


@pytest.mark.parametrize("kind", RUNNERS)
def test_each_runner_has_its_code_and_its_keys(kind):
    assert callable(resolve_name(RUNNERS[kind].entry_point))
    assert {kind, *RUNNERS[kind].options} <= PipelineDefinition.model_fields.keys()
