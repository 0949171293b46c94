"""What the lists of runs and the plans take from the shared schemas."""

from typing import Any

from pydantic import BaseModel as Schema

from monitoring.api.pagination import PageSchema as Page
from monitoring.schemas.ranges import SelectedSchema as Selected
from monitoring.schemas.runs import RunSchema as Run

__all__ = ["Json", "Page", "Run", "Schema", "Selected"]

Json = Any
