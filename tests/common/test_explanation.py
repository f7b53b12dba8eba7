"""Alternatives, reasons and GPX."""

import itertools

import gpxpy
import numpy as np
import pytest
import shapely

from support.chosen_runs import run_on
from support.small_maps import STREET, build, grid, lat_lon
from trodden.errors import InputError
from trodden.explanation import Explainer
from trodden.io.route_files import as_gpx

# A straight street of 1,000 m, and a way round of 1,200 m.
NODES = {1: (-100, 0), 2: (0, 0), 3: (1000, 0), 4: (1100, 0), 5: (0, 100), 6: (1000, 100)}
ENDS = lat_lon(-50, 0), lat_lon(1050, 0)


def compared(straight, weights, **more):
    ways = {1: ([1, 2], STREET), 2: ([3, 4], STREET), 3: ([2, 5, 6, 3], STREET)}
    run = run_on(build(NODES, ways | {4: ([2, 3], STREET | straight)}), weights, **more)
    return Explainer(run.planner, run.model).compare(*ENDS)


def test_the_feature_that_made_the_difference_is_named_and_its_twin_is_not():
    found = compared({"surface": "sett", "lit": "yes"}, {"edge.cobbles": 0.6})
    assert (
        found.summary == "1.3 km in 3 min 7 s, against 1.1 km in 2 min 38 s by the fastest route."
    )
    # Cobbles have 41% of the traffic, so e^0.7 against the others is e^(0.7 x 0.59) against all.
    assert found.reasons == ["1.0 km less on cobbles, which feel 51% longer"]


def test_a_street_with_a_cost_of_its_own_is_named():
    found = compared({"name": "High Street"}, {}, streets={4: (0.7, 0.7)})
    assert found.reasons[0] == "1.0 km less on High Street, which feels 51% longer"


@pytest.mark.parametrize(("weight", "reasons"), [(0.3, 1), (1.5, 0)])
def test_an_assumed_figure_is_a_reason_only_if_it_is_near_the_one_in_use(weight, reasons):
    ways = {1: ([1, 2], STREET), 2: ([3, 4], STREET), 3: ([2, 5, 6, 3], STREET)}
    ways[4] = [2, 3], STREET | {"surface": "sett"}
    run = run_on(build(NODES, ways), {"edge.cobbles": weight})
    found = Explainer(run.planner, unclear={"edge.cobbles"}).compare(*ENDS)
    assert found.route.distance_m > found.fastest.distance_m
    assert sum("cobbles" in reason for reason in found.reasons) == reasons


def test_the_fastest_route_needs_no_reason():
    found = compared({}, {})
    assert (found.summary.endswith("It is also the fastest route."), found.reasons) == (True, [])


def test_fewer_turns_are_a_reason():
    nodes = {1: (-100, 0), 2: (0, 0), 3: (0, 100), 4: (0, 300), 5: (500, 0), 6: (500, 100)}
    nodes |= {7: (-100, 100), 8: (500, 300), 9: (700, 0), 10: (700, 100), 11: (500, 200)}
    ways = [[1, 2, 5, 9, 10, 11], [2, 3, 4], [7, 3, 6], [5, 6, 11, 8]]
    run = run_on(
        build(nodes, {n: (way, STREET) for n, way in enumerate(ways, 1)}), {"turn.left": 3}
    )
    found = Explainer(run.planner).compare(lat_lon(-50, 0), lat_lon(510, 195))
    assert found.route.distance_m > found.fastest.distance_m + 200
    assert found.reasons[0].startswith("A left turn: never instead of once, at 12")


def test_alternatives_are_good_different_and_free_of_loops(town):
    planner = run_on(town).planner
    ends = np.random.default_rng(0).uniform([45.001, -29.998], [45.02, -29.972], (2, 60, 2))
    ends[0, 0] = 0
    found = planner.with_alternatives(*ends, 3)
    assert (len(found[0]), found[0][0].reason is None) == (1, False)
    assert np.mean([len(each) > 1 for each in found]) > 0.6
    assert max(map(len, found)) == 4
    for (best, *others), alone in zip(found[1:], planner.routes(*ends)[1:], strict=True):
        assert best.feature() == alone.feature()
        assert all(
            one.cost_s <= other.cost_s + 0.2 for one, other in itertools.pairwise([best, *others])
        )
        for other in others:
            line = shapely.LineString(other.lon_lat)
            assert other.cost_s <= 1.301 * best.cost_s
            assert other.lon_lat[[0, -1]] == pytest.approx(best.lon_lat[[0, -1]], abs=2e-6)
            assert line.intersection(shapely.LineString(best.lon_lat)).length < 0.78 * line.length
            assert len(np.unique(other.lon_lat, axis=0)) >= len(other.lon_lat) - 2
    with pytest.raises(InputError, match="0 to 3 alternatives"):
        planner.with_alternatives(*ends, 4)


def test_gpx_reads_back_in_a_published_library_with_text_as_text():
    planner = run_on(build(*grid(4)), {}).planner
    routes = planner.with_alternatives([lat_lon(50, 0), (1, 1)], [lat_lon(550, 600)] * 2, 1)
    gpx = gpxpy.parse(b"".join(as_gpx(zip(["</name>&\x01", 7], routes, strict=True), ["<b>"])))
    name = "</name>&\N{REPLACEMENT CHARACTER}"
    assert [track.name for track in gpx.tracks] == [name, f"{name}, alternative 1", "7"]
    points = [[point.longitude, point.latitude] for point in gpx.tracks[0].segments[0].points]
    assert points == routes[0][0].lon_lat.tolist()
    assert gpx.tracks[2].description.startswith("No route: the origin")
    assert gpx.description.endswith("ODbL. <b>")
