"""What state windows are in, and why. Nothing here writes."""

from windows.diagnosis.causes import Cause, RootCause, impact, root_causes
from windows.diagnosis.explanations import explain_status
from windows.diagnosis.logs import read_log
from windows.diagnosis.ranges import RangeState, range_of, windows_by_range_state
from windows.diagnosis.snapshot import StatusSnapshot
from windows.diagnosis.stale import is_stale, stale_windows

__all__ = [
    "Cause",
    "RangeState",
    "RootCause",
    "StatusSnapshot",
    "explain_status",
    "impact",
    "is_stale",
    "range_of",
    "read_log",
    "root_causes",
    "stale_windows",
    "windows_by_range_state",
]
