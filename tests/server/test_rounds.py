import numpy as np
import pytest
from flwr.app import Message
from hypothesis import given, settings
from hypothesis import strategies as st

from support.vector_rounds import LENGTH, federation, random_vectors
from trodden.config import Config
from trodden.errors import ProtocolError
from trodden.federated.messages import content
from trodden.privacy.accounting import epsilon_of
from trodden_server.federated.accounts import Accounts
from trodden_server.federated.privacy_report import privacy_report
from trodden_sim.runtime.grid import LocalGrid

STAGES = "advertise", "share", "mask", "unmask"


def mean_without(group, silent):
    """One round, in which each device in `silent` misses the stage given for it."""

    def is_lost(message):
        about = message.metadata
        return about.message_type == f"train.{silent.get(about.dst_node_id)}"

    return group.rounds.run_round(LocalGrid(group.app, list(group.devices), is_lost=is_lost), b"")


@settings(max_examples=25)
@given(st.data(), st.integers(3, 24), st.sampled_from([0.0, 0.1, 0.3]))
def test_masked_and_unmasked_rounds_give_the_same_sum_bit_for_bit(data, size, allowed):
    masked, plain = (
        federation(random_vectors(size), seed=size, mask=mask, dropout_allowance=allowed)
        for mask in (True, False)
    )
    most = masked.rounds.schedule.cohort.dropouts
    silent = data.draw(
        st.dictionaries(
            st.sampled_from(list(masked.devices)), st.sampled_from(STAGES), max_size=most
        )
    )
    unsummed = {node: "update" for node, stage in silent.items() if stage != "unmask"}
    with_masks, without = mean_without(masked, silent), mean_without(plain, unsummed)
    assert with_masks.devices == without.devices == size - len(unsummed)
    assert with_masks.vector.tobytes() == without.vector.tobytes()


@pytest.mark.parametrize("stage", ["update", "advertise", "share", "mask"])
def test_one_survivor_too_few_gives_no_sum_and_the_round_stays_charged(stage):
    group = federation(random_vectors(20), mask=stage != "update")
    assert mean_without(group, dict.fromkeys([2, 3], stage)).devices == 18
    assert mean_without(group, dict.fromkeys([2, 3, 4], stage)) is None
    report = privacy_report(group.rounds, Config(), simulated=True)
    assert [(spend.asked, spend.summed) for spend in report.rounds] == [(20, 18), (20, 0)]
    assert report.rho == max(ledger.spent_rho() for ledger in group.ledgers.values())
    assert report.rho == 2 * group.rounds.schedule.round_rho


def test_over_1024_devices_at_the_clip_sum_under_masks_without_wrapping():
    # With no allowances each device has few neighbours, which keeps this quick.
    few = {"dropout_allowance": 0, "collusion": 0}
    group = federation([(-1.0, 0.0, 0.0, 0.0)] * 1030, mask=True, cohort=1030, rounds=1, **few)
    mean = mean_without(group, {})
    assert mean.devices == 1030
    assert mean.vector == pytest.approx([-1, 0, 0, 0], abs=6 * mean.noise)
    assert mean.noise < 0.006


@pytest.mark.parametrize("trust", ["distributed", "local"])
def test_the_noise_on_the_mean_is_what_the_schedule_says(trust):
    group = federation(np.zeros((10, LENGTH)), rounds=300, trust=trust, seed=0)
    means = [group.rounds.run_round(group.grid(), b"") for _ in range(300)]
    multiplier = np.sqrt(300 / (2 * group.rounds.schedule.rho))
    expected = multiplier / np.sqrt(10 * (8 if trust == "distributed" else 1))
    assert means[0].noise == pytest.approx(expected)
    assert np.std([mean.vector for mean in means]) == pytest.approx(expected, rel=0.07)


def test_a_large_population_is_spread_over_rounds_and_nobody_passes_the_budget():
    config = {"rounds": 7, "cohort": 20, "dropout": 0.05, "seed": 3}
    group = federation(random_vectors(65), **config)
    for _ in range(7):
        group.rounds.run_round(group.grid(), b"")
    assert set(group.rounds.accounts.turns.values()) == {3}
    report = privacy_report(group.rounds, Config(**config), simulated=True)
    assert 0.999 < epsilon_of(report.rho, 1e-6) < report.epsilon <= 1
    assert all(ledger.spent_rho() <= report.rho for ledger in group.ledgers.values())
    with pytest.raises(ProtocolError, match="with budget left, and has 0"):
        group.rounds.run_round(group.grid(), b"")


def test_every_device_is_charged_on_disk_before_it_is_asked(tmp_path):
    group = federation(random_vectors(5))
    group.rounds.accounts = Accounts(tmp_path / "accounts")

    def is_lost(message):
        assert Accounts(tmp_path / "accounts", new=False).turns[message.metadata.dst_node_id] == 1
        return True

    assert (
        group.rounds.run_round(LocalGrid(group.app, list(group.devices), is_lost=is_lost), b"")
        is None
    )
    assert Accounts(tmp_path / "accounts", new=False).charge([2], 1, 0.1) == 1


@pytest.mark.parametrize("mask", [False, True])
@pytest.mark.parametrize("fields", [{"reply": b"short"}, {"other": bytes(8 * LENGTH)}])
def test_a_malformed_reply_costs_its_sender_the_round(mask, fields):
    vectors = random_vectors(10)
    group = federation(vectors, mask=mask, privacy=False)

    def app(message, context):
        if context.node_id == 2:
            return Message(content(**fields), reply_to=message)
        return group.app(message, context)

    mean = group.rounds.run_round(LocalGrid(app, list(group.devices)), b"")
    assert mean.vector == pytest.approx(vectors[1:].mean(axis=0), abs=1e-4)


def test_rounds_fit_their_noise_to_whoever_is_there_and_leave_out_those_who_refuse():
    group = federation(random_vectors(30), mask=True, rounds=4)
    everyone = list(group.devices)
    group.ledgers[everyone[0]].lifetime_rho = 0
    for present in (everyone[:10], everyone[:20], everyone, everyone):
        assert group.rounds.run_round(LocalGrid(group.app, present), b"")
    report = privacy_report(group.rounds, Config(), simulated=True)
    assert [(spend.asked, spend.summed) for spend in report.rounds] == [
        (10, 9),
        (19, 19),
        (29, 29),
        (29, 29),
    ]
    assert (report.mechanism.cohort.size, report.mechanism.noise_scale) == (
        10,
        report.rounds[0].noise_scale,
    )
    assert report.rho == pytest.approx(max(ledger.spent_rho() for ledger in group.ledgers.values()))
    assert 0.999 < report.epsilon <= 1
