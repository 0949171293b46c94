"""The short form of `python -m benchmarks.chaos`."""

import pytest

from benchmarks import chaos
from benchmarks.trace import judge, read_lives
from tests.support.product import hour


@pytest.mark.parametrize(("back_end", "faults"), [("embedded", 5), ("cluster", 9)])
def test_no_promise_breaks_under_faults(product, request, back_end, faults):
    if back_end == "cluster":
        product.use(request.getfixturevalue("own_postgres"), request.getfixturevalue("redis"))
    verdict, facts, crashed = chaos.run(product, back_end, days=2, faults=faults)
    assert not any(verdict.values()), (verdict, crashed)
    assert facts["attempts"] >= facts["windows"] == 290


@pytest.mark.parametrize(
    ("lines", "broken"),
    [
        ("begin A 0 1, end A 0 1, begin A 1 1, end A 1 1, begin B 0 1, end B 0 1", set()),
        ("begin A 0 1, end A 0 1, begin A 1 1, begin B 0 1, end B 0 1", {"lost"}),
        (
            "begin A 0 1, end A 0 1, begin A 1 1, end A 1 1, begin B 0 1, begin B 0 2, alive B 0 1, end B 0 2",
            {"overlapping", "over the pool"},
        ),
        ("begin A 0 1, begin B 0 1, end A 0 1, begin A 1 1, end A 1 1, end B 0 1", {"out of order", "over the pool"}),
        ("begin A 0 1, begin A 1 1, end A 0 1, end A 1 1, begin B 0 1, end B 0 1", {"over the limit", "over the pool"}),
    ],
)
def test_the_judge_sees_each_kind_of_broken_promise(lines, broken):
    text = "\n".join(f"{w} {name} {hour(int(i))} {n} 1" for w, name, i, n in map(str.split, lines.split(",")))
    verdict = judge(read_lives(text), {("A", 0): [], ("A", 1): [], ("B", 0): [("A", 0)]}, {"A": 1, "B": 2}, ("AB", 1))
    assert {name for name, count in verdict.items() if count} == broken
