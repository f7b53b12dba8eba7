import itertools
import math
from collections import Counter

import networkx as nx
import pytest
from scipy.stats import chisquare, hypergeom

from support.secure_sum_rounds import Round, device_ids
from trodden.errors import ProtocolError
from trodden.privacy.cohort import Cohort
from trodden.privacy.random_stream import RandomStream
from trodden.privacy.secure_sum import Terms, draw_terms
from trodden.privacy.secure_sum.bounds import degree_and_threshold, leak_chance


def meets_the_bounds(cohort, neighbours, threshold):
    size, lost = cohort.size, cohort.dropouts + cohort.colluders
    exposed = size * hypergeom.sf(threshold - 1, size - 1, cohort.colluders, neighbours)
    split = size * (size - neighbours - 1) / 2 * hypergeom.pmf(neighbours, size, lost, neighbours)
    stuck = size * hypergeom.sf(neighbours - threshold, size - 1, cohort.dropouts, neighbours)
    return exposed + split <= 2**-40 and stuck <= 2**-20


def graph_of(round_):
    circles = {each: set(round_.agreement.circle(each)) - {each} for each in round_.ring}
    assert all(each in circles[peer] for each in circles for peer in circles[each])
    return nx.Graph(circles)


@pytest.mark.parametrize("size", [20, 100, 2000, 20_000])
@pytest.mark.parametrize(("dropout", "collusion"), [(0.1, 0.1), (0.3, 0.05), (0, 0.2)])
def test_the_degree_is_the_smallest_that_meets_the_bounds(size, dropout, collusion):
    cohort = Cohort.allowing(size, dropout=dropout, collusion=collusion)
    neighbours, threshold = degree_and_threshold(cohort)
    assert meets_the_bounds(cohort, neighbours, threshold)
    assert not meets_the_bounds(cohort, neighbours, threshold + 1)
    assert not any(meets_the_bounds(cohort, neighbours - 2, t) for t in range(2, neighbours))


def test_the_degree_grows_like_a_logarithm():
    cohorts = [Cohort.allowing(size, dropout=0.1, collusion=0.1) for size in (10**3, 10**6)]
    small, large = (degree_and_threshold(cohort)[0] for cohort in cohorts)
    assert small < large < 2 * small


def test_every_small_cohort_has_a_threshold_above_its_colluders_and_within_its_survivors():
    for size in range(3, 15):
        for dropouts, colluders in itertools.product(range(size), repeat=2):
            if dropouts + colluders < size:
                cohort = Cohort(size=size, dropouts=dropouts, colluders=colluders)
                neighbours, threshold = degree_and_threshold(cohort)
                assert colluders < threshold <= neighbours + 1 - dropouts
                assert threshold > 1 or cohort.fewest_survivors == 1


def test_allowances_that_no_threshold_can_meet_are_refused():
    with pytest.raises(ProtocolError, match="no threshold works"):
        degree_and_threshold(Cohort.allowing(10_000, dropout=0.49, collusion=0.49))


@pytest.mark.parametrize("allowances", [(3, 0, 0), (4, 1, 2), (7, 3, 3), (20, 4, 2)])
def test_honest_survivors_stay_connected_whoever_is_lost(allowances):
    round_ = Round(*allowances)
    graph, neighbours = graph_of(round_), round_.terms.neighbours
    assert {degree for _, degree in graph.degree} == {neighbours}
    assert nx.node_connectivity(graph) == neighbours >= sum(allowances[1:])
    assert neighbours > sum(allowances[1:]) or neighbours == len(graph) - 1


def test_the_bound_on_a_split_covers_a_count_of_every_case():
    graph = graph_of(Round(14, 1, 1))
    assert nx.is_isomorphic(graph, nx.circulant_graph(14, [1, 2]))
    kept = itertools.combinations(graph, 9)
    split = sum(not nx.is_connected(graph.subgraph(each)) for each in kept) / math.comb(14, 9)
    assert split <= leak_chance(Cohort(size=14, dropouts=5, colluders=0), 4, 1) < 2 * split


def test_every_order_of_the_ring_is_equally_likely():
    cohort, stream = Cohort(size=4, dropouts=0, colluders=0), RandomStream.seeded("orders")
    counts = Counter(draw_terms(range(4), cohort, stream).ring for _ in range(2400))
    assert len(counts) == 24
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_terms_survive_json_with_64_bit_ids():
    cohort = Cohort(size=5, dropouts=1, colluders=1)
    terms = draw_terms(device_ids(5), cohort, RandomStream.seeded())
    assert Terms.model_validate_json(terms.model_dump_json()) == terms
