from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from windows.timing import IndexSet

ranges = st.builds(range, st.integers(-20, 20), st.integers(-20, 20))
members = st.sets(st.integers(-20, 20))


@given(st.lists(ranges))
def test_ranges_are_merged_sorted_and_apart(parts):
    indexes = IndexSet(parts)
    assert list(indexes) == sorted(set().union(*parts))
    assert all(before.stop < after.start for before, after in pairwise(indexes.ranges))
    assert IndexSet.from_json(indexes.to_json()) == indexes


@given(members, members)
def test_it_combines_as_a_set_does(left, right):
    first, second = IndexSet.of(left), IndexSet.of(right)
    assert first | second == IndexSet.union([first, second]) == IndexSet.of(left | right)
    assert first & second == IndexSet.of(left & right)
    assert first - second == IndexSet.of(left - right)
    assert (first == second) == (left == right)


@given(members, ranges, st.integers(0, 25))
def test_it_answers_as_a_set_does(plain, limits, number):
    indexes, ordered = IndexSet.of(plain), sorted(plain)
    assert (len(indexes), bool(indexes), number in indexes) == (len(plain), bool(plain), number in plain)
    assert indexes.bounds == (range(ordered[0], ordered[-1] + 1) if plain else range(0))
    assert [each for part in indexes.within(limits) for each in part] == sorted(plain.intersection(limits))
    assert list(indexes.head(number)) == ordered[:number]
    assert list(indexes.tail(number)) == sorted(ordered[::-1][:number])
    assert set(indexes.mirrored()) == {-each for each in plain}


@given(ranges, ranges)
def test_single_ranges_combine_as_sets_do(left, right):
    first, second = IndexSet([left]), IndexSet([right])
    assert first & second == IndexSet.of(set(left) & set(right))
    assert first - second == IndexSet.of(set(left) - set(right))
