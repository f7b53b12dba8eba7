"""The filter's parts against independent calculations."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import expm

from support.small_maps import STREET, build, grid, lat_lon
from trodden.irl.costs import starting_costs
from trodden.planner import Planner
from trodden.roads.sphere import to_space
from trodden_client.personal.routines import Ground, Routines
from trodden_client.personal.routines.filter.motion import SPEED_MEMORY_S, SPEED_SPREAD, advance
from trodden_client.personal.routines.filter.particles import (
    PARTICLE,
    Sighting,
    merged,
    positions,
    resampled,
    weigh,
)
from trodden_client.personal.routines.filter.states import Habits
from trodden_client.personal.routines.filter.turn_policy import (
    MOST_OPTIONS,
    cost_to_go_s,
    turn_chances,
)
from trodden_client.personal.routines.model import KnownPlace, Means, MotionModel, TripSegment

NEVER_HALTS = (MotionModel(pace=1.0, moving_s=1e12, halt_s=1.0),) * 3


def ground_of(*description):
    compiled = build(*description)
    return Ground(Planner(compiled, starting_costs(compiled.roads)))


def point(east, north):
    return to_space(*lat_lon(east, north))


def driver(ground, start, heading, **numbers):
    """One particle on the road edge that leaves a corner in a direction."""
    graph, roads = ground.graph, slice(ground.first_edge[1])
    towards = graph.point[graph.head[roads]] - graph.point[graph.tail[roads]]
    is_from = np.linalg.norm(graph.point[graph.tail[roads]] - point(*start), axis=1) < 1
    particle = np.zeros(1, PARTICLE)
    fit = towards @ (point(*np.add(start, heading)) - point(*start))
    facts = {"weight": 1, "state": Means.OWN, "edge": np.where(is_from, fit, -np.inf).argmax()}
    for name, value in (facts | numbers).items():
        particle[name] = value
    return particle


def moved(habits, particles, step_s):
    children = np.empty(5000, PARTICLE)
    tables = habits.ground.graph, habits.states, habits.turn_policy
    return children[: advance(*tables, particles, step_s, 1e-9, children)]


@pytest.fixture(scope="module")
def road():
    return ground_of({1: (0, 0), 2: (5000, 0)}, {1: ([1, 2], STREET)})


@pytest.fixture(scope="module")
def town():
    return ground_of(*grid(6, 100))


@pytest.mark.parametrize("step_s", [0.5, 4.0, 12.0])
def test_on_one_road_the_prediction_is_that_of_van_loans_method(road, step_s):
    before = np.array([[50.0, 4.0], [4.0, 2.0]])
    numbers = {"variance": 50, "covariance": 4, "speed_variance": 2}
    particle = driver(road, (0, 0), (1, 0), at_m=1000, speed=5, **numbers)
    usual = road.graph.speed[particle["edge"][0]]
    (child,) = moved(Habits(Routines(motion=NEVER_HALTS), road), particle, step_s)

    drift = np.array([[0, 1], [0, -1 / SPEED_MEMORY_S]])
    noise = np.diag([0, 2 * (SPEED_SPREAD * usual) ** 2 / SPEED_MEMORY_S])
    blocks = expm(np.block([[-drift, noise], [0 * drift, drift.T]]) * step_s)
    step = blocks[2:, 2:].T
    mean = step @ [1000, 5 - usual] + [usual * step_s, usual]
    covariance = step @ before @ step.T + step @ blocks[:2, 2:]
    assert [child["at_m"], child["speed"]] == pytest.approx(mean)
    assert [child[name] for name in numbers] == pytest.approx(covariance.flat[[0, 1, 3]], rel=1e-3)


@pytest.mark.parametrize(("along_m", "aside_m"), [(0, 0), (15, -8), (-25, 20), (60, 0)])
def test_a_fix_is_weighed_as_numerical_integration_would(road, along_m, aside_m):
    particle = driver(road, (0, 0), (1, 0), at_m=1000, variance=15**2, speed_variance=1)
    weigh(road.graph, particle, Sighting(point(1000 + along_m, aside_m), 10.0**2))

    at_m = np.linspace(800, 1200, 8001)
    off = np.c_[at_m - 1000 - along_m, np.full(len(at_m), aside_m)]
    good, poor = (stats.multivariate_normal([0, 0], each**2).pdf(off) for each in (10, 30))
    joint = stats.norm(1000, 15).pdf(at_m) * (0.95 * good + 0.05 * poor)
    mean = np.average(at_m, weights=joint)
    assert particle["weight"] == pytest.approx(np.trapezoid(joint, at_m), rel=0.01)
    assert particle["at_m"] == pytest.approx(mean, abs=0.1)
    assert particle["variance"] == pytest.approx(
        np.average((at_m - mean) ** 2, weights=joint), 0.02
    )


@given(st.floats(0, 100), st.floats(1, 80), st.floats(0.1, 12), st.booleans())
def test_branching_at_junctions_loses_no_weight(town, at_m, deviation_m, step_s, halted):
    numbers = {"at_m": at_m, "variance": deviation_m**2, "halted": halted}
    particle = driver(town, (200, 200), (1, 0), speed=7 * (not halted), **numbers)
    assert moved(Habits(Routines(), town), particle, step_s)["weight"].sum() == pytest.approx(
        1, 1e-5
    )


def test_branches_end_where_sampled_drivers_do(town):
    graph, rng = town.graph, np.random.default_rng(0)
    particle = driver(town, (200, 200), (1, 0), at_m=70, variance=30**2)
    particle["speed"] = graph.speed[particle["edge"][0]]
    children = moved(Habits(Routines(motion=NEVER_HALTS), town), particle, 10.0)

    # A speed that reverts to its mean, in small steps, and a turn drawn at each junction.
    usual, count, small_s = particle["speed"][0], 4000, 0.1
    at_m, speed = rng.normal(70, 30, count), np.full(count, usual)
    for _ in range(100):
        kick = SPEED_SPREAD * usual * np.sqrt(2 * small_s / SPEED_MEMORY_S) * rng.normal(size=count)
        at_m, speed = (
            at_m + speed * small_s,
            speed + (usual - speed) * small_s / SPEED_MEMORY_S + kick,
        )
    ends = np.zeros(len(graph.tail))
    for left_m in at_m:
        edge = particle["edge"][0]
        while left_m > graph.length_m[edge]:
            turns = slice(*graph.first_out[edge : edge + 2])
            left_m -= graph.length_m[edge]
            edge = rng.choice(graph.to_edge[turns], p=graph.aimless[turns])
        ends[edge] += 1 / count
    assert np.count_nonzero(ends > 0.02) >= 4
    assert np.bincount(children["edge"], children["weight"], len(ends)) == pytest.approx(
        ends, abs=0.02
    )


@given(st.integers(0, 1000))
def test_merging_keeps_the_moments_of_the_mixture(town, seed):
    rng = np.random.default_rng(seed)
    particles = driver(town, (0, 0), (1, 0)).repeat(12)
    for name in ("weight", "at_m", "speed", "variance", "speed_variance"):
        particles[name] = rng.uniform(1, 50, 12)
    particles["halted"] = np.arange(12) % 2
    found = merged(particles, len(town.graph.tail), rng)
    for one, group in zip(found, (particles[::2], particles[1::2]), strict=True):
        spread = np.cov(group["at_m"], group["speed"], aweights=group["weight"], bias=True)
        own = np.average(group["variance"], weights=group["weight"])
        assert one["weight"] == pytest.approx(group["weight"].sum())
        assert (one["variance"], one["covariance"]) == pytest.approx(
            (own + spread[0, 0], spread[0, 1])
        )
    mean = np.average(positions(town.graph, particles), 0, particles["weight"])
    assert np.average(positions(town.graph, found), 0, found["weight"]) == pytest.approx(mean)


def test_resampling_keeps_each_weight_on_average_and_copies_nothing():
    particles = np.zeros(200, PARTICLE)
    particles["edge"] = np.arange(200)
    particles["weight"] = np.random.default_rng(0).dirichlet(np.full(200, 0.3))
    total, draws = np.zeros(200), (np.arange(2000) + 0.5) / 2000
    for draw in draws:
        kept = resampled(particles, 20, 1e-9, draw)
        assert len(kept) == len(set(kept["edge"])) == 20
        total[kept["edge"]] += kept["weight"]
    assert total / len(draws) == pytest.approx(particles["weight"], abs=5e-5)


def goal(east, north):
    lat, lon = lat_lon(east, north)
    return KnownPlace(kind="goal", name="", lat=lat, lon=lon, spread_m=10, visits=1, wait_s=1000)


def test_costs_to_go_differ_as_those_of_networkx_do(town):
    leg = TripSegment(means=Means.OWN, end=1, uses=((0, 1, 1),))
    habits = Habits(Routines(places=(goal(50, 0), goal(450, 500)), legs=(leg,)), town)
    graph, network = town.graph, nx.DiGraph()
    for turn, edge in enumerate(town.from_edge(np.arange(len(graph.to_edge)))):
        network.add_edge(graph.to_edge[turn], edge, weight=graph.edge_s[edge] + graph.turn_s[turn])
    last = {driver(town, *way)["edge"][0] for way in (((400, 500), (1, 0)), ((500, 500), (-1, 0)))}
    expected = nx.multi_source_dijkstra_path_length(network, last)
    extra_s = [cost_to_go_s(graph, habits.turn_policy, 0, edge) - s for edge, s in expected.items()]
    assert len(expected) == town.first_edge[1]
    assert np.ptp(extra_s) < 0.01


def test_a_habit_outweighs_the_road_costs_but_one_slip_does_not(town):
    graph, edge = town.graph, driver(town, (100, 200), (1, 0))["edge"][0]
    onward = [driver(town, (200, 200), way)["edge"][0] for way in ((1, 0), (0, -1))]
    options = graph.to_edge[graph.first_out[edge] : graph.first_out[edge + 1]].tolist()
    ahead, away = map(options.index, onward)

    def chance_of_turning_away(times_ahead, times_away):
        nodes = town.nodes_of(graph.first_out[edge] + np.array([ahead, away])).tolist()
        turns = [(*each, n) for each, n in zip(nodes, (times_ahead, times_away), strict=True) if n]
        leg = TripSegment(means=Means.OWN, end=1, uses=((0, 1, 1),), turns=turns)
        habits = Habits(Routines(places=(goal(50, 0), goal(500, 450)), legs=(leg,)), town)
        chances = np.zeros(MOST_OPTIONS)
        turn_chances(graph, habits.turn_policy, 0, edge, chances)
        assert chances.sum() == pytest.approx(1)
        return chances[away]

    assert chance_of_turning_away(0, 0) < 0.05
    assert chance_of_turning_away(0, 5) > 0.9
    assert chance_of_turning_away(5, 5) == pytest.approx(0.5, abs=0.03)
    assert chance_of_turning_away(5, 1) < 0.05
