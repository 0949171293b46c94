from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from monitoring.triggers.graph_layout import arrange

pairs = st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda pair: pair[0] < pair[1])


def crossings(routes):
    steps = [step for route in routes.values() for step in pairwise(route)]
    return sum(a.column == c.column and (a.y - c.y) * (b.y - d.y) < 0 for (a, b), (c, d) in combinations(steps, 2))


@settings(max_examples=60)
@given(st.lists(pairs, unique=True, max_size=25))
def test_edges_run_left_to_right_and_through_no_node(edges):
    nodes, routes = arrange({pk: 50 + 4 * pk for pk in range(12)}, edges)
    assert all(b.column == a.column + 1 for route in routes.values() for a, b in pairwise(route))
    for a, b in combinations({*nodes.values(), *(slot for route in routes.values() for slot in route)}, 2):
        assert a.column != b.column or abs(a.y - b.y) > (a.height + b.height) / 2


def test_a_graph_that_can_be_drawn_without_crossings_is():
    edges = [(0, 5), (0, 3), (1, 4), (2, 3), (1, 5), (3, 7), (4, 6), (5, 6), (5, 7), (2, 7)]
    assert crossings(arrange(dict.fromkeys(range(8), 50), edges)[1]) == 0
