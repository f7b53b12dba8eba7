"""What the server keeps and says of connected devices."""

import logging

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from flwr.app import Message

from trodden.federated.enrolment import DeviceKeys
from trodden.federated.messages import content
from trodden_server.deployment.link_state import LinkGrid, LinkState

ANA, RUI, STRANGER = 2, 3, 4


def new_keys():
    signing, link = ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP384R1())
    return DeviceKeys(signing.public_key(), link.public_key())


@pytest.fixture
def state():
    state = LinkState()
    state.admit({ANA: new_keys(), RUI: new_keys()})
    return state


def ask(device):
    return Message(content(), device, "train.update")


def answer(state, device):
    assert state.take_reply(device, Message(content(), reply_to=state.hand_over(device)))


def senders(replies):
    return [reply.metadata.src_node_id for reply in replies]


def test_a_device_that_falls_silent_is_gone_and_not_logged(state, caplog):
    logger = logging.getLogger("flwr")
    state.acknowledge_node_heartbeat(ANA, 60)
    state.acknowledge_node_heartbeat(RUI, 0)
    with caplog.at_level(logging.DEBUG, logger.name):
        assert LinkGrid(state).get_node_ids() == {ANA}
    assert not caplog.records


def test_messages_and_replies_are_given_once_and_then_forgotten(state):
    grid = LinkGrid(state)
    _, to_rui, refused = grid.push_messages([ask(ANA), ask(RUI), ask(STRANGER)])
    assert refused == ""
    for device in (ANA, RUI):
        answer(state, device)
        assert state.hand_over(device) is None
    assert grid.pull_messages([]) == []
    assert senders(grid.pull_messages([to_rui])) == [RUI]
    assert senders(grid.pull_messages()) == [ANA]
    assert (state.replies, state.awaited(), state.message_store) == ({}, set(), {})


def test_a_message_that_was_not_fetched_in_time_is_withdrawn(state):
    state.acknowledge_node_heartbeat(ANA, 60)
    assert LinkGrid(state).send_and_receive([ask(ANA)], timeout=0.01) == []
    assert state.hand_over(ANA) is None
