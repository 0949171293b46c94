"""How many jobs run in each pool."""

from typing import Any, NamedTuple

from django.db.models import F, Func, OuterRef, QuerySet, Subquery

from windows.models import Attempt, Pool
from windows.models.statements import compiled


class PoolUse(NamedTuple):
    name: str
    size: int
    running: int

    @property
    def free(self) -> int:
        return max(self.size - self.running, 0)


def pool_use() -> dict[str, PoolUse]:
    """Every pool, by key."""
    return {key: PoolUse(*rest) for key, *rest in _pools()}


@compiled
def _pools() -> QuerySet[Pool, Any]:
    live = Attempt.objects.filter(ended_at=None, pool=OuterRef("key")).values_list(Func(F("id"), function="COUNT"))
    return Pool.objects.values_list("key", "name", "size", Subquery(live))
