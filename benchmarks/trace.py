"""Judging a run from what its jobs wrote, without asking the product.

Each job appends `begin`, any number of `alive`, and, if it gets that far, `end`. Appends to one file are ordered, so an
attempt was certainly live from its first line to its last, and no clock is needed.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from tests.support.product import START


@dataclass
class Life:
    trigger: str
    hour: int
    first: int
    last: int
    ended: bool = False


def read_lives(text):
    lives = {}
    for position, line in enumerate(text.splitlines()):
        word, trigger, start, attempt, pid = line.split()
        hour = int((datetime.fromisoformat(start) - START).total_seconds() // 3600)
        life = lives.setdefault((trigger, hour, attempt, pid), Life(trigger, hour, position, position))
        life.last, life.ended = position, life.ended or word == "end"
    return list(lives.values())


def judge(lives, needs, limits, pool=((), 0)):
    """`needs` maps every (trigger, hour) that should run to those it needs.

    `limits` is each trigger's concurrency, and `pool` is the names of the triggers in a pool, with its size.
    """
    by_window = defaultdict(list)
    for life in lives:
        by_window[life.trigger, life.hour].append(life)

    def is_done_before(window, position):
        # Its last attempt, the one that counts, reached its end, and no attempt of it showed any life afterwards.
        attempts = by_window[window]
        return bool(attempts) and attempts[-1].ended and max(life.last for life in attempts) < position

    return {
        "lost": sum(not is_done_before(window, float("inf")) for window in needs),
        "overlapping": sum(_excess(attempts, 1) for attempts in by_window.values()),
        "out of order": sum(
            not all(is_done_before(window, life.first) for window in needs[life.trigger, life.hour]) for life in lives
        ),
        "over the limit": sum(
            _excess([life for life in lives if life.trigger == name], limit) for name, limit in limits.items()
        ),
        "over the pool": _excess([life for life in lives if life.trigger in pool[0]], pool[1]),
    }


def _excess(lives, limit):
    """How many attempts began while `limit` others were live."""
    changes = Counter()
    for life in lives:
        changes[life.first, 0] += 1
        changes[life.last, 1] -= 1
    live = excess = 0
    for _, change in sorted(changes.items()):
        live += change
        excess += change > 0 and live > limit
    return excess
