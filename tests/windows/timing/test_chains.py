from hypothesis import given, settings
from hypothesis import strategies as st

from tests.windows.timing.cases import grids, index_sets, link, self_links_on
from windows.timing import IndexSet, earlier_chain, later_chain

COUNT = 90
self_links = grids.flatmap(lambda own: st.lists(self_links_on(own), min_size=1, max_size=2))
all_but_a_few = st.lists(st.integers(0, COUNT), max_size=6).map(
    lambda holes: IndexSet.between(0, COUNT) - IndexSet.of(holes)
)
seeds = index_sets(0, COUNT) | st.lists(st.integers(0, COUNT - 1), min_size=1, max_size=3).map(IndexSet.of)
chains = given(self_links, seeds, all_but_a_few | index_sets(0, COUNT))


@settings(max_examples=150)
@chains
def test_a_later_chain_is_what_a_walk_window_by_window_finds(links, seeds, through):
    reached = set(seeds)
    for index in through:
        if any(reached.intersection(each.needs(index)) for each in links):
            reached.add(index)
    assert later_chain(links, seeds, through) == IndexSet.of(reached)


@settings(max_examples=150)
@chains
def test_an_earlier_chain_is_what_a_walk_window_by_window_finds(links, seeds, through):
    reached, allowed = set(seeds), set(through)
    for index in reversed(range(COUNT)):
        if index in reached:
            reached |= {needed for each in links for needed in each.needs(index)} & allowed
    assert earlier_chain(links, seeds, through) == IndexSet.of(reached)


def test_a_chain_of_a_billion_is_followed_without_visiting_each():
    links, everything = [link("1 Second 2025-01-01", "self", "-00:00:01")], IndexSet.between(0, 10**9)
    assert later_chain(links, IndexSet.of([0]), everything) == everything
    assert earlier_chain(links, IndexSet.of([10**9 - 1]), everything) == everything
