"""What the network is told, and the task's messages. Nothing here needs a trained model."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod

from support.quick_lookahead import one_person, rows_of
from trodden.errors import ProtocolError
from trodden.lookahead import task
from trodden.lookahead.batches import hide_stretches
from trodden.lookahead.motion import Frames
from trodden.lookahead.network import EMBEDDING, Network, Predictions
from trodden.lookahead.questions import ask_bridges, ask_forecasts
from trodden.lookahead.traffic import WAYS, Traffic
from trodden.roads.network import points_on_edges
from trodden.roads.profile import load_profile
from trodden.roads.snapping import is_near_road
from trodden.roads.sphere import EARTH_RADIUS_M, displace, lengths, to_space
from trodden_client.personal.lookahead.gradient import LookaheadGradient, SharedNetwork
from trodden_client.personal.lookahead.predictor import Regions
from trodden_client.personal.lookahead.runs import all_runs, travelling_runs
from trodden_client.tracks.fixes import Mode, concatenate, make_fixes

SPHERE, CAR = Geod(a=EARTH_RADIUS_M, b=EARTH_RADIUS_M), load_profile("car")


@pytest.fixture(scope="module")
def traffic(town):
    return Traffic(town)


def broadcast(profile, weights=None, directions=None, **changes):
    header = task.NetworkHeader(profile=profile.fingerprint, forecasts=64).model_copy(
        update=changes
    )
    weights = np.zeros(task.WEIGHTS) if weights is None else weights
    directions = np.zeros((task.WEIGHTS, task.DIRECTIONS)) if directions is None else directions
    return task.NetworkBroadcast(header, weights, directions).to_bytes()


@settings(max_examples=40)
@given(st.floats(-80, 80), st.floats(-180, 180), st.floats(1, 359), st.floats(0, 360))
def test_frames_and_regions_agree_with_geodesics(lat, lon, heading, turn):
    def away(bearing, distance_m):
        east, north, _ = SPHERE.fwd(lon, lat, bearing, distance_m)
        return to_space(np.array([north]), np.array([east]))

    frames = Frames.facing_east(away(0, 0))
    frames = frames.facing(frames.offset(away(heading, 100)))
    assert frames.bearing_deg()[0] == pytest.approx(heading, abs=1e-3)
    to_left = 500 * np.exp(1j * np.radians(turn))
    assert frames.offset(point := away(heading - turn, 500))[0] == pytest.approx(to_left, abs=0.1)
    assert lengths(frames.origin + frames.vectors(np.array([to_left])) - point)[0] < 0.1
    region = Regions(frames.origin, *np.array([[heading], [250.0], [50.0]]))
    expected = np.hypot(to_left.real / 250, to_left.imag / 50)
    assert region.miss(point)[0] == pytest.approx(expected, rel=1e-3)


@settings(max_examples=15)
@given(seed=st.integers(0, 99), interval_s=st.sampled_from([1, 15, 60]))
def test_a_forecast_reads_no_later_fix_and_a_bridge_no_hidden_one(town, traffic, seed, interval_s):
    motion, rows = rows_of(one_person(town, trips=1, interval_s=interval_s, trip_km=3))
    rng = np.random.default_rng(seed)
    opening = rng.integers(len(rows) - 2, size=1)
    closing = opening + 2

    def questions(is_moved):
        moved = displace(motion.point, rng.normal(0, 200, (len(rows), 2)))
        changed = motion._replace(point=np.where(is_moved[:, None], moved, motion.point))
        forecast, scale = ask_forecasts(traffic, changed, opening, np.array([60.0]))
        bridge = ask_bridges(traffic, changed, opening, closing, np.array([0.7 * interval_s]))
        parts = (*forecast, scale.frames.axes), (*bridge[0], *bridge[1].frames)
        return [b"".join(np.asarray(array).tobytes() for array in part) for part in parts]

    forecast, bridge = questions(rows < 0)
    assert questions(rows > opening)[0] == forecast
    assert questions(rows == opening + 1)[1] == bridge
    assert questions(rows == opening)[0] != forecast
    assert questions(rows == closing)[1] != bridge


def test_ways_keep_to_the_roads_and_divide_at_a_fork_as_its_flows_do(town):
    roads = town.roads
    edges, turns = roads.edges, roads.turns
    is_fork = (np.diff(turns.first_out) >= 3) & (edges.length_m > 80) & edges.can_pass
    edge = np.flatnonzero(is_fork)[7:8]
    fork, flows = turns.first_out[edge[0]] + np.arange(2), np.zeros(len(turns.to_edge), np.float32)
    flows[fork] = 3e6, 1e6
    start, end = (points_on_edges(roads.segments, edges, edge, np.array([s])) for s in (0.5, 1))
    marks_s = edges.time_s[edge][:, None] * np.array([0.25, 0.5]) + [0, 60]
    point = Traffic(town, flows).ways_ahead(start, 0 * start, marks_s).point[0]
    assert lengths(point[:, 1] - start) == pytest.approx(edges.length_m[edge[0]] / 4, rel=0.02)
    assert is_near_road(roads, point[:, 2], 0.1).all()

    fine_s = edges.time_s[edge][:, None] / 2 + np.arange(0.0, 60, 0.05)
    point = Traffic(town, flows).ways_ahead(start, 0 * start, fine_s).point[0]
    branches = points_on_edges(roads.segments, edges, turns.to_edge[fork], np.array([0.2, 0.2]))
    assert lengths(point[:, 1] - end).max() < 0.1
    taking = [(lengths(point - branch).min(axis=1) < 1).sum() for branch in branches]
    assert taking == [3 * WAYS // 4, WAYS // 4]


def test_the_loss_is_least_for_a_region_that_holds_nine_in_ten():
    truth = torch.from_numpy(np.random.default_rng(0).standard_t(3, (4000, 2)) * [1.0, 0.25])
    log_radii = torch.zeros(2, requires_grad=True)
    answers = Predictions(torch.zeros_like(truth), log_radii)
    optimiser = torch.optim.SGD([log_radii], 2.0)
    for _ in range(150):
        optimiser.zero_grad()
        answers.loss(truth).mean().backward()
        optimiser.step()
    along, across = log_radii.detach().exp().tolist()
    inside = (truth[:, 0] / along) ** 2 + (truth[:, 1] / across) ** 2 <= 1
    assert inside.float().mean() == pytest.approx(0.9, abs=0.01)
    assert along / across == pytest.approx(4, rel=0.15)


def test_an_update_is_the_slope_of_the_loss_along_the_directions_asked_for(town, traffic):
    motion, rng = rows_of(one_person(town))[0], np.random.default_rng(1)
    network = Network.of(rng.uniform(-0.2, 0.2, task.WEIGHTS))
    with torch.no_grad():  # So that the embedding, which the device fits, changes nothing.
        for layer in (network.attention, network.forecast.hidden):
            layer.weight[:, 13 : 13 + EMBEDDING] = 0
        network.bridge.hidden.weight[:, -EMBEDDING:] = 0
    weights, directions = network.weights(), rng.normal(0, 0.01, (task.WEIGHTS, task.DIRECTIONS))
    kinds = hide_stretches(traffic, motion, 64, np.random.default_rng(0))

    @torch.no_grad()
    def loss(at):
        """The regions stay around the places that the weights first gave."""
        total = 0.0
        for each in kinds:
            asked = each.asked, torch.zeros(each.size, EMBEDDING)
            first, moved = Network.of(weights)(*asked), Network.of(at)(*asked)
            resized = first._replace(log_radii=moved.log_radii)
            total += float((moved.distance(each.truth) + resized.loss(each.truth)).double().sum())
        return total / kinds[0].size

    own = LookaheadGradient(SharedNetwork(traffic), motion)
    *_, along = task.unpack(own.update(broadcast(town.roads.profile, weights, directions)))
    slopes = [(loss(weights + d / 10) - loss(weights - d / 10)) * 5 for d in directions.T[:6]]
    assert along[:6] == pytest.approx(slopes, abs=0.02 * np.abs(slopes).max())
    assert np.linalg.norm(
        own.update(broadcast(town.roads.profile, weights, 1e4 * directions))
    ) == pytest.approx(1)


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_a_person_with_hardly_any_fixes_gives_a_vector_like_any_other(town, traffic, count):
    motion = all_runs(one_person(town, interval_s=60).take(slice(count))).motion
    vector = LookaheadGradient(SharedNetwork(traffic), motion).update(broadcast(town.roads.profile))
    assert vector.shape == (task.LAYOUT.length,)
    assert np.linalg.norm(vector) <= 1
    assert vector.any() == (count > 1)


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        (b"", "malformed"),
        (broadcast(CAR)[:-1], "same version"),
        (broadcast(load_profile("bike")), "same version"),
        (broadcast(CAR, network=2), "network"),
        (broadcast(CAR, forecasts=10**9), "forecasts"),
        (broadcast(CAR, np.full(task.WEIGHTS, np.nan)), "too large"),
    ],
    ids=range(6),
)
def test_a_bad_broadcast_is_refused(parameters, reason):
    with pytest.raises(ProtocolError, match=reason):
        task.read_broadcast(parameters, CAR)


def test_the_stated_size_is_the_networks():
    assert len(Network().weights()) == task.WEIGHTS


def test_training_keeps_short_waits_and_leaves_out_stays_and_other_modes():
    def moving(speeds_m_s, day, mode=Mode.UNKNOWN):
        lat = 45 + np.degrees(np.cumsum(speeds_m_s) * 10 / EARTH_RADIUS_M)
        return make_fixes(lat, 0, time_s=1.7e9 + day * 86_400 + 10 * np.arange(len(lat)), mode=mode)

    drive = [10] * 20 + [0] * 9 + [10] * 20
    fixes = concatenate([moving(drive + [0] * 500 + drive, 0), moving([5] * 50, 1, Mode.BIKE)])
    motion, time_s = travelling_runs(fixes, CAR)
    assert len(np.unique(motion.first)) == 2
    assert len(time_s) == pytest.approx(2 * len(drive), abs=2)
    assert len(travelling_runs(fixes._replace(time_s=fixes.time_s * np.nan), CAR).time_s) == 0
