import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trodden import route_task
from trodden.config import Config
from trodden.errors import ProtocolError
from trodden_server.irl.outer_loop import Crowd, OuterLoop


@pytest.fixture(scope="module")
def parameters(town):
    learning = OuterLoop(
        town, Config(feature_outer_loops=1, rounds_per_outer_loop=1), Crowd(1000, 100, 0.0119)
    )
    learning.step(None)
    return learning.parameters()


def test_a_broadcast_reads_back_with_as_many_directions_as_the_noise_allows(town, parameters):
    broadcast = route_task.read_broadcast(parameters, town.roads.profile)
    assert broadcast.to_bytes() == parameters
    assert broadcast.projection.shape[1] == 100 < broadcast.streets.size <= 800


@pytest.mark.parametrize(
    "change",
    [
        lambda b: {"weights": b.weights[1:]},
        lambda b: {"weights": b.weights * np.nan},
        lambda b: {"projection": np.zeros((len(b.projection), route_task.MOST_DIRECTIONS + 1))},
        lambda b: {"zones": np.zeros((route_task.MOST_ZONES + 1, 3))},
        lambda b: {"streets": b.streets._replace(way_key=b.streets.way_key[::-1])},
        lambda b: {"streets": b.streets._replace(term=b.streets.term + 1)},
        lambda b: {"streets": b.streets._replace(turn_keys=b.streets.turn_keys[1:])},
        lambda b: {"header": b.header.model_copy(update={"outer_loop": -1})},
    ],
)
def test_a_broadcast_whose_parts_do_not_fit_is_refused(town, parameters, change):
    broadcast = route_task.read_broadcast(parameters, town.roads.profile)
    with pytest.raises(ProtocolError, match="malformed"):
        route_task.read_broadcast(
            broadcast._replace(**change(broadcast)).to_bytes(), town.roads.profile
        )


@given(st.integers(0, 2**32 - 1))
def test_a_damaged_broadcast_is_refused_or_reads_the_same(town, parameters, seed):
    rng, damaged = np.random.default_rng(seed), bytearray(parameters)
    damaged[rng.integers(-600, 600)] = rng.integers(256)
    try:
        found = route_task.read_broadcast(bytes(damaged), town.roads.profile).to_bytes()
    except ProtocolError:
        found = parameters
    assert found == parameters


@given(st.integers(0, 2**32 - 1), st.floats(0.01, 0.99), st.floats(0, 1), st.floats(-1, 1))
def test_every_vector_has_length_one_and_its_parts_their_shares(seed, share, level, gain):
    rng = np.random.default_rng(seed)
    layout, sizes = route_task.update_layout(5, 2), {"features": 5, "contexts": 10, "streets": 40}
    blocks = {name: rng.normal(size=n) * 10 ** rng.uniform(-4, 4) for name, n in sizes.items()}
    shares = {"features": (1 - share) / 2, "contexts": (1 - share) / 2, "streets": share}
    vector = layout.pack(blocks | {"level": level, "gain": gain}, shares)
    found = layout.unpack(vector)
    assert (vector @ vector, *found["level"], *found["gain"]) == pytest.approx((1, level, gain))
    powers = np.array([found[name] @ found[name] for name in shares])
    assert powers / powers.sum() == pytest.approx([*shares.values()])
