"""Transactions on real threads, each race in both orders."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest
from django.db import connection

from tests.support.waiting import wait_until
from tests.support.world import HOUR
from windows.engine.locks import locked
from windows.engine.results import record_result
from windows.models import Attempt, Graph
from windows.runners.job import SUCCESS

pytestmark = pytest.mark.django_db(transaction=True)


def is_somebody_waiting_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_locks WHERE NOT granted")
        return cursor.fetchone()[0]


def race(first, second):
    """Run `second` on another thread while `first`, a context manager, has done its writes but not committed."""
    began = Event()

    def other():
        began.set()
        try:
            return second()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        with first():
            future = pool.submit(other)
            began.wait()
            if connection.vendor == "postgresql":
                wait_until(lambda: future.done() or is_somebody_waiting_for_a_lock())
        return future.result()


def finishing(world, job, outcome=SUCCESS):
    @contextmanager
    def transaction():
        with locked([job.trigger_id], world.now, Graph.with_dependents) as held:
            record_result(held, job.trigger_id, job.attempt_id, outcome)
            yield

    return transaction


@pytest.mark.parametrize("order", [1, -1])
def test_two_upstreams_that_succeed_together_start_their_dependent_once(world, order):
    world.trigger("A")
    world.trigger("B")
    world.trigger("Join", "A", "B")
    world.tick(HOUR)
    first, second = [world.claim(), world.claim()][::order]
    race(finishing(world, first), lambda: world.finish(second))
    assert world.run_all() == [("Join", 0)]
    assert Attempt.objects.count() == 3
