import numpy as np
import pytest

from support.small_maps import STREET, along, build, grid, lat_lon
from trodden.irl.costs import starting_costs
from trodden.roads.snapping import snap
from trodden.roads.sphere import to_space
from trodden_client.irl.mirror_score import LONGEST_STRETCH, MirrorScorer
from trodden_client.tracks.legs import steps_m
from trodden_client.tracks.trips import Trips


def in_space(points):
    return to_space(*lat_lon(*np.array(points, dtype=float).T))


def one_trip(points, radius_m=30.0):
    first, point = np.array([0, len(points)]), in_space(points)
    return Trips(
        first, point, np.full(len(points), radius_m), steps_m(point, first), *np.zeros((2, 1))
    )


def score(compiled, points, origin, destination, radius_m=30.0):
    roads, trips = compiled.roads, one_trip(points, 1.0 * radius_m)
    ends = (snap(roads, in_space([end]), roads.edges.can_arrive) for end in (origin, destination))
    routes = compiled.router(starting_costs(roads)).between(*ends)
    return MirrorScorer(roads, trips).scores(routes, np.zeros(1, np.int64))[0]


@pytest.fixture(scope="module")
def streets():
    return build(*grid(7))


@pytest.mark.parametrize("radius_m", [20, 30, 60])
@pytest.mark.parametrize("offset", [0, 0.5, 1, 1.3, 1.7])
def test_credit_falls_with_distance_measured_in_the_fixs_own_radius(streets, offset, radius_m):
    track = along([(0, -offset * radius_m), (1200, -offset * radius_m)])
    found = score(streets, track, (0, 0), (1200, 0), radius_m)
    assert found == pytest.approx(2 ** -(offset**4), abs=0.005)


def test_each_fix_counts_for_the_distance_that_it_spans(streets):
    track = [(0, 0), (100, 0), (200, -80), (1000, 0), (1200, 0)]
    steps = np.linalg.norm(np.diff(track, axis=0), axis=1)
    spans = steps[1:] + steps[:-1]
    assert score(streets, track, (0, 0), (1200, 0)) == pytest.approx(
        1 - spans[1] / spans.sum(), abs=1e-3
    )


def test_only_the_part_of_an_edge_that_is_travelled_counts():
    road = build({1: (0, 0), 2: (2000, 0)}, {1: ([1, 2], STREET)})
    assert score(road, along([(0, 0), (2000, 0)], 10), (500, 0), (1000, 0)) == pytest.approx(
        0.28, abs=0.01
    )


def test_the_same_road_the_other_way_scores_nothing():
    road = build({1: (0, 0), 2: (2000, 0)}, {1: ([1, 2], STREET)})
    assert score(road, along([(100, 0), (1900, 0)]), (1900, 0), (100, 0)) == 0


def test_parts_of_a_route_count_only_in_the_order_travelled(streets):
    first, second = along([(0, 0), (500, 0)]), along([(700, 0), (1200, 0)])
    in_order = score(streets, np.r_[first, [(600, -300)], second], (0, 0), (1200, 0))
    swapped = score(streets, np.r_[second, [(600, -300)], first], (0, 0), (1200, 0))
    assert in_order > 0.75
    assert 0.25 < swapped < 0.45


def test_a_route_much_longer_than_the_trip_loses_in_proportion(streets):
    found = score(streets, along([(0, 0), (400, 0)]), (0, 0), (1200, 0))
    assert found == pytest.approx(LONGEST_STRETCH * 400 / 1200, abs=1e-3)


def test_a_via_is_on_the_side_of_the_road_that_runs_the_trips_way(streets):
    roads, track = streets.roads, along([(1200, 5), (0, 5)], 100)
    trips = one_trip(track)
    via = MirrorScorer(roads, trips).vias(0.4)
    assert via.distance_m == pytest.approx([5], abs=0.1)
    assert not roads.edges.forward[via.edge[0]]  # The grid's ways run east.
