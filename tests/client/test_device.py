import json
import subprocess
import sys

import numpy as np
import pytest
from flwr.app import ConfigRecord, Message, RecordDict

from support.secure_sum_rounds import identity
from support.vector_rounds import LENGTH, Fixed, federation, plan, random_vectors, text
from trodden.errors import ProtocolError
from trodden.federated import messages
from trodden.federated.plan import round_digest
from trodden.privacy.cohort import Cohort
from trodden.privacy.mechanism import CLIP
from trodden.privacy.random_stream import RandomStream
from trodden.privacy.roster import sign_roster
from trodden.privacy.secure_sum import draw_terms
from trodden_client.device import Device, Identity, Limits, Shortcuts
from trodden_client.ledger import Ledger, ledgers_in_memory

COHORT = Cohort(size=10, dropouts=1, colluders=1)
MASKED = {
    "trust": "distributed",
    "secure_sum": draw_terms(range(10), COHORT, RandomStream.seeded(0)),
}


def roster(number=1, operator="operator"):
    keys = {device: identity(device).public_key() for device in range(10)}
    return sign_roster(number, keys, identity(operator))


def device(task=None, **options):
    ledger = Ledger(ledgers_in_memory(), lifetime_rho=0.02)
    enrolled = Identity(0, identity(0), identity("operator").public_key())
    return Device([task or Fixed()], ledger, enrolled, **options), ledger


@pytest.mark.parametrize(
    ("changes", "limits", "message"),
    [
        ({"noise_scale": 0}, Limits(), "too little noise"),
        ({"noise_scale": CLIP}, Limits(), "too little noise"),
        ({"task": "upload_tracks"}, Limits(), "no task upload_tracks"),
        ({"length": LENGTH + 1}, Limits(), "length"),
        ({"cohort": Cohort(size=10, dropouts=1, colluders=0)}, Limits(), "fewer colluders"),
        ({}, Limits(trust="local"), "local trust only"),
        ({}, Limits(smallest_cohort=11), "below 11"),
        ({"secure_sum": None}, Limits(), "needs its terms"),
    ],
)
def test_a_plan_that_is_too_weak_is_refused_and_not_charged(changes, limits, message):
    owner, ledger = device(limits=limits)
    with pytest.raises(ProtocolError, match=message):
        owner.advertise(text(**MASKED | changes), b"", roster())
    assert ledger.charges() == []


def test_a_share_of_the_noise_is_never_sent_without_masks():
    with pytest.raises(ProtocolError, match="without masks"):
        device()[0].update(text(**MASKED), b"")


@pytest.mark.parametrize("field", ["skip_masks", "skip_noise", "seed", "rho", "private"])
def test_no_field_of_a_plan_can_ask_for_a_shortcut(field):
    asked = json.dumps(plan().model_dump() | {field: 1}).encode()
    with pytest.raises(ProtocolError, match=f"malformed: {field}"):
        device()[0].update(asked, b"")


def test_a_round_is_answered_once_and_a_retry_has_fresh_noise_and_a_new_charge():
    owner, ledger = device()
    first = owner.update(text(), b"")
    with pytest.raises(ProtocolError, match="answered before"):
        owner.update(text(), b"")
    assert owner.update(text(round=1), b"") != first
    with pytest.raises(ProtocolError, match="budget that is left"):
        owner.update(text(run="1" * 32), b"")
    assert ledger.spent_rho() == 2 / 128


def test_an_abandoned_masked_round_stays_charged_and_its_retry_has_fresh_keys():
    owner, ledger = device()
    opening = text(**MASKED), b"", roster()
    first = owner.advertise(*opening)
    second = owner.advertise(text(**MASKED, round=1), b"", roster())
    assert first[:32] != second[:32]
    with pytest.raises(ProtocolError, match="not under way"):
        owner.share(round_digest(*opening), b"")
    with pytest.raises(ProtocolError, match="answered before"):
        owner.advertise(*opening)
    assert [charge.rho for charge in ledger.charges()] == [1 / (128 * 8)] * 2


def test_only_the_operators_newest_roster_is_accepted():
    owner, _ = device()
    with pytest.raises(ProtocolError, match="operator's signature"):
        owner.advertise(text(**MASKED), b"", roster(9, operator="impostor"))
    owner.advertise(text(**MASKED), b"", roster(2))
    with pytest.raises(ProtocolError, match="older than roster 2"):
        owner.advertise(text(**MASKED, round=1), b"", roster(1))


@pytest.mark.parametrize(
    "result",
    [
        RuntimeError("at 41.15,-8.61"),
        MemoryError(),
        [np.nan] * LENGTH,
        [0.5],
        None,
        "text",
        [[1], []],
    ],
)
def test_a_failed_computation_sends_just_what_no_data_would(result):
    seeded = {"shortcuts": Shortcuts(seed=(1,))}
    assert device(Fixed(result), **seeded)[0].update(text(), b"") == device(**seeded)[0].update(
        text(), b""
    )


def test_the_app_keeps_exception_text_from_the_server(monkeypatch):
    group = federation(random_vectors(3), trust="local")
    grid = group.grid()

    def fail(self, parameters):
        raise OSError("/home/ana/clinic.gpx")

    monkeypatch.setattr(Fixed, "check", fail)
    contents = [
        messages.content(plan=text(), parameters=b""),
        messages.content(plan=text()),
        RecordDict({"trodden": ConfigRecord({"plan": 1, "parameters": b""})}),
    ]
    ids = grid.push_messages(Message(each, 2, "train.update") for each in contents)
    reasons = [reply.error.reason for reply in grid.pull_messages(ids)]
    malformed = "the message must hold the byte strings plan, parameters and no more"
    assert reasons == ["the device cannot answer", malformed, malformed]


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("trodden_client.node, trodden_client.transport.worker", "torch"),
        ("trodden.run, trodden_cli.main, trodden_server.report", "torch"),
        ("trodden_server.deployment.training, trodden_server.irl.job", "pandas"),
    ],
)
def test_heavy_libraries_stay_out(modules, absent):
    code = f"import sys, {modules}; print('{absent}' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
