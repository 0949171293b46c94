"""How long backlogs take when they share workers. Arithmetic only."""

from collections.abc import Mapping
from math import ceil, inf
from typing import NamedTuple


class Workload(NamedTuple):
    """One trigger's backlog. Work is counted in seconds of one slot."""

    windows: int
    seconds: float  # for each window
    width: int  # how many can run at once
    arriving: float = 0  # work added each second by windows that come due
    done: float = 0  # work that its running jobs have behind them

    @property
    def work(self) -> float:
        return max(self.windows * self.seconds - self.done, 0)


def clearing_times(loads: Mapping[int, Workload], slots: int) -> dict[int, float]:
    """Seconds until each load is gone, or infinity. Slots are shared evenly among those that can use them."""
    left = {pk: load.work for pk, load in sorted(loads.items(), key=lambda item: item[1].width)}
    times, elapsed, free = dict.fromkeys(loads, inf), 0.0, float(slots)
    while left:
        gains, unshared = {}, free
        for position, pk in enumerate(left):
            share = min(loads[pk].width, unshared / (len(left) - position))
            gains[pk], unshared = share - loads[pk].arriving, unshared - share
        needed = {pk: left[pk] / gain for pk, gain in gains.items() if gain > 0}
        if not needed:
            break
        # Steps grow with the time gone by, so that a thousand backlogs take dozens of steps and not a thousand.
        step = max(min(needed.values()), elapsed / 10)
        for pk in list(left):
            if needed.get(pk, inf) <= step:
                times[pk] = max(elapsed + needed[pk], _in_waves(loads[pk], slots))
                free -= loads[pk].arriving
                del left[pk]
            else:
                left[pk] -= gains[pk] * step
        elapsed += step
    return times


def _in_waves(load: Workload, slots: int) -> float:
    """Nine jobs on eight slots take two turns, not one and an eighth."""
    width = min(load.width, slots, load.windows)
    return ceil(load.windows / width) * load.seconds - load.done / width
