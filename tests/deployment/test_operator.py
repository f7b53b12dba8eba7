"""What an operator works with: codes, versions, limits, status, metrics and units."""

import configparser
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import pytest
import typer
from prometheus_client.parser import text_string_to_metric_families

from support.check_in import Deployment, Known, Visitor, serving_rounds
from support.processes import new_device, new_server, wait_for
from trodden.config import Config
from trodden.errors import ProtocolError
from trodden.federated import fleet, signing
from trodden.federated.https import RefusedError
from trodden_cli.main import app
from trodden_client.home import DeviceHome
from trodden_client.node import Node
from trodden_client.transport.connection import ServerConnection
from trodden_client.transport.link import FlowerLink
from trodden_server.aggregator.app import open_aggregator
from trodden_server.deployment.home import ServerHome
from trodden_server.deployment.status import status_of
from trodden_server.deployment.training import train
from trodden_server.network.gate import RateLimit
from trodden_sim.runtime.loopback import free_address

DOCS = Path(__file__).resolve().parents[2] / "docs"
LOCAL = Config(trust="local", check_in=True, rounds=2, streets=False, times=False)


def connect(home):
    return closing(ServerConnection(home.invitation, home.identity().key))


def test_a_code_enrolls_one_device_once_however_it_is_typed(tmp_path, town_file, in_process):
    server = new_server(tmp_path, town_file, training=LOCAL.model_copy(update={"mode": "bike"}))
    at = f"--home {server.folder}"
    lines = in_process(f"server invite van-1 van-2 van-3 {at}").out.splitlines()
    codes = dict(line.split()[::-1] for line in lines)
    (stale,) = server.register.invite(["late"], 0.05)
    in_process(f"server revoke van-3 {at}")
    assert not any(
        code.encode() in (server.folder / "devices.sqlite").read_bytes() for code in codes.values()
    )

    def joined(name, code):
        in_process(f"client init {server.invitation_file} --code '{code}' --home {tmp_path / name}")
        return Visitor(DeviceHome(tmp_path / name))

    slip = ("A" if codes["van-1"][0] != "A" else "B") + codes["van-1"][1:]
    refused = in_process(
        f"client init {server.invitation_file} --code {slip} --home {tmp_path}/x", 2
    )
    assert "not a whole enrolment code" in refused.err
    assert not (tmp_path / "x").exists()
    first = joined("first", " " + codes["van-1"].lower().replace("-", " "))
    assert first.home.settings.mode == "bike"
    with serving_rounds(server, town_file, 768), patch("trodden_client.node.LONGEST_STAY_S", 0):
        assert first.visit() == "no round"
        for number, code in enumerate([codes["van-1"], codes["van-3"], stale]):
            with pytest.raises(ProtocolError, match="used, withdrawn or out of date"):
                joined(f"other-{number}", code).visit()
        in_process(f"client run --once --code {codes['van-2']} --home {tmp_path}/other-0")
        server.register.revoke(["van-1"])
        first.home.keep_code(codes["van-1"])
        with pytest.raises(ProtocolError, match="used, withdrawn"):
            first.visit()
    assert [each.label for each in server.register.members()] == ["van-2"]


def test_a_device_of_another_version_is_refused_when_it_connects(tmp_path, town_file):
    server = new_server(tmp_path, town_file, training=LOCAL)
    homes = {version: new_device(server, version or "none") for version in ("0.2.9", "0.3.0", "")}
    with serving_rounds(server, town_file, 4) as rounds:
        rounds.begin(None, b"")
        for version, home in homes.items():
            with connect(home) as connection:
                connection._client.headers[signing.VERSION] = version
                if version == "0.2.9":
                    assert connection.round()
                    continue
                link = FlowerLink(connection, home.identity().device_id, home.link_key())
                for request in (connection.check_in, connection.round, link.pull):
                    with pytest.raises(ProtocolError, match=r"server runs Trodden 0\.2\.0"):
                        request()
        assert rounds.accounts.turns.total() == 1
    shown = {each.label: (each.version, each.refused) for each in status_of(server).devices}
    assert shown == {"0.2.9": ("0.2.9", False), "0.3.0": ("0.3.0", True), "none": ("", True)}


def test_a_signature_is_good_for_one_path_one_body_and_one_receiver(tmp_path, town_file):
    server = new_server(tmp_path, town_file, training=LOCAL)
    home, body = (
        new_device(server, "a"),
        fleet.Decline(run="ab" * 16, reason="terms").model_dump_json().encode(),
    )
    with serving_rounds(server, town_file, 4), connect(home) as connection:
        for receiver, path, signed in (
            (bytes(32), fleet.DECLINE, body),
            (server.public_key, fleet.CHECK_IN, body),
            (server.public_key, fleet.DECLINE, body + b" "),
        ):
            headers = signing.signed_headers(home.identity().key, receiver, path, signed)
            with pytest.raises(ProtocolError, match="does not accept this device"):
                connection.fetch(connection.unsigned(fleet.DECLINE, body, headers), 0)
        assert server.register.expected("ab" * 16)
        connection.fetch(connection.signed(fleet.DECLINE, body), 0)
        assert not server.register.expected("ab" * 16)


def test_a_flood_is_limited_and_costs_other_devices_nothing(tmp_path, town_file):
    server = new_server(tmp_path, town_file, training=LOCAL, requests_per_minute=3)
    eager, calm = new_device(server, "eager"), new_device(server, "calm")

    def statuses(home):
        with connect(home) as connection:
            for _ in range(4):
                try:
                    yield connection.check_in() and 200
                except RefusedError as refusal:
                    yield refusal.status

    with serving_rounds(server, town_file, 4):
        assert [*statuses(new_device(server, "stranger", enroll=False))] == [401] * 3 + [429]
        assert [*statuses(eager)] == [*statuses(calm)] == [200] * 3 + [429]


def test_a_caller_gets_a_minutes_requests_at_once_and_then_its_rate():
    limit, times_s = RateLimit(7), np.sort(np.random.default_rng(0).uniform(0, 600, 5000))
    assert sum(not limit.wait_s("a", each) for each in times_s) in (7 + 69, 7 + 70)
    wait_s = limit.wait_s("a", times_s[-1])
    assert 0 < wait_s <= 60 / 7
    assert not limit.wait_s("a", times_s[-1] + wait_s + 1e-3)


def test_status_and_metrics_follow_a_run_and_are_the_same_whatever_the_data(
    tmp_path, town_file, in_process
):
    parties = Deployment(tmp_path, town_file, LOCAL.model_copy(update={"trust": "distributed"}))
    homes = [parties.device(f"van-{n}") for n in range(3)]
    ports = [int(free_address().rpartition(":")[2]) for _ in range(2)]
    at = f"--home {parties.server.folder}"

    def get(port, path, **options):
        return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False, **options)

    def metrics(port):
        families = text_string_to_metric_families(get(port, "/metrics").text)
        return {
            " ".join([s.name, *s.labels.values()]): s.value for f in families for s in f.samples
        }

    assert "not running" in in_process(f"server status {at}").out
    with ThreadPoolExecutor() as pool:
        run = pool.submit(
            train, ServerHome(parties.server.folder), tmp_path / "run", metrics_port=ports[0]
        )
        wait_for(lambda: run.done() or parties.open_round() == 0)
        Visitor(homes[0], Known(np.full(768, 0.03))).visit()
        Visitor(homes[1], Known(np.full(768, np.nan))).visit()
        wait_for(lambda: metrics(ports[0])["trodden_devices_last_day"] == 2)
        status = json.loads(in_process(f"server status --json {at}").out)
        shown, seen = in_process(f"server status {at}").out, metrics(ports[0])
        answers = [
            get(ports[0], "/health"),
            get(ports[0], "/metrics", headers={"host": "a.example"}),
        ]
        # The batch is full while the aggregator is away, and keeps until it is back.
        Visitor(homes[2]).visit()
        wait_for(lambda: metrics(ports[0])["trodden_awaits_aggregator"])
        with open_aggregator(parties.aggregator, ports[1]):
            wait_for(lambda: parties.open_round() == 1)
            assert metrics(ports[1])["trodden_aggregator_rounds"] == 1
            for home in homes:
                Visitor(home).visit()
            assert [each.summed for each in run.result().privacy.rounds] == [3, 3]
    assert [each.status_code for each in answers] == [200, 403]
    assert [status["run"][name] for name in ("round", "batch", "reports")] == [1, 3, 2]
    rows = {
        each["label"]: (bool(each["last_visit"]), each["version"], each["rounds"])
        for each in status["devices"]
    }
    assert rows == {
        "van-0": (True, "0.2.0", 1),
        "van-1": (True, "0.2.0", 1),
        "van-2": (False, None, 0),
    }
    assert "2 of 3 reports" in shown
    assert seen["trodden_reports"] == seen["trodden_requests_total /v1/trodden/report 200"] == 2
    assert not re.search(r"van-|[0-9]{15}", " ".join(seen))


def test_a_connected_run_stops_if_those_who_can_afford_it_are_too_few(tmp_path, town_file):
    config = Config(rounds=4, streets=False, times=False)
    server = new_server(tmp_path, town_file, training=config, gather_s=0)
    poor = new_device(server, "poor", lifetime_rho=0.013)  # For two rounds of the four
    for name in "ab":
        new_device(server, name)
    node = Node(poor)
    with ThreadPoolExecutor() as pool:
        pool.submit(node.run)
        try:
            with pytest.raises(ProtocolError, match="needs 3 devices, and only 2"):
                train(server, tmp_path / "run")
        finally:
            node.stop()
    assert poor.ledger().charges() == []
    assert {each.label: each.declined for each in status_of(server).devices}["poor"] == "budget"


def test_a_run_that_is_finished_early_keeps_the_charges_of_its_open_round(tmp_path, town_file):
    server = new_server(tmp_path, town_file, training=LOCAL.model_copy(update={"rounds": 3}))
    visitors = [Visitor(new_device(server, name)) for name in "ab"]
    looks = iter([*visitors, visitors[0]])
    hopeless = "trodden_server.deployment.check_in.CheckInRounds._give_up_if_hopeless"

    def visit_or_stop(rounds, current):
        if not (visitor := next(looks, None)):
            raise KeyboardInterrupt
        visitor.visit()

    with patch(hopeless, visit_or_stop), pytest.raises(KeyboardInterrupt):
        train(server, tmp_path / "run")
    privacy = train(server, tmp_path / "run", unfinished="finish").privacy
    assert [(each.asked, each.summed) for each in privacy.rounds] == [(2, 2), (1, 0)]
    assert privacy.rho == pytest.approx(visitors[0].home.ledger().spent_rho())
    assert (privacy.trust, privacy.mechanism.masked) == ("local", False)


def test_check_in_rounds_need_a_second_party_or_local_trust(tmp_path, town_file, in_process):
    refused = in_process(f"server init --map {town_file} --check-in --home {tmp_path}/s", 2)
    assert "need an aggregator, or else local trust" in refused.err


@pytest.mark.parametrize("unit", sorted((DOCS / "systemd").glob("*.service")), ids=lambda p: p.name)
def test_a_unit_runs_a_command_that_exists(unit):
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read(unit)
    (_, *words), command = shlex.split(parser["Service"]["ExecStart"]), typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    given = command.make_context(command.name, words).params
    assert str(given.get("home") or given["run"]).startswith(("%S/", "/srv/"))
