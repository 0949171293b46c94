"""All that a run status needs outside windows/models/status.py."""

import pytest
from django.conf import settings

from monitoring.gantt.scene import BoxKind
from monitoring.gantt.styles import PAINTS
from twmonitor.cli.listing import STATUSES
from windows.models import Status
from windows.models.status import STATUS_TABS


@pytest.mark.parametrize("status", Status)
def test_each_status_is_shown_everywhere(status):
    assert sum(status in tab for tab in STATUS_TABS.values()) == 1, "Put it in one of STATUS_TABS."
    assert status in STATUSES, "Add it in twmonitor/cli/listing.py, which is read before Django starts."
    assert status.name in BoxKind.__members__, "Add its BoxKind in monitoring/gantt/scene.py."
    assert BoxKind[status.name].value == status.label
    assert BoxKind[status.name] in PAINTS, "Add its paint in monitoring/gantt/styles.py."
    assert f".{status}" in (settings.STATICFILES_DIRS[0] / "css/marks.css").read_text(), "Add its mark there."
