"""All that the server receives, from devices whose data differ as much as they can."""

import numpy as np
import pytest
from flwr.common.serde import message_to_proto

from trodden.config import Config
from trodden.federated.task import ROAD_COSTS
from trodden.privacy.schedule import plan_schedule
from trodden.route_task import vector_length
from trodden_client.irl.gradient import RouteGradient
from trodden_client.irl.router_cache import RouterCache
from trodden_client.tracks.people import read_people
from trodden_client.tracks.trips import cut_trips
from trodden_server.irl.outer_loop import Crowd, OuterLoop
from trodden_sim import Travellers, simulate_tracks
from trodden_sim.runtime.federation import Federation
from trodden_sim.runtime.grid import LocalGrid


class FromFile:
    """The road task on a file that is not read until the device is asked for its update."""

    name = ROAD_COSTS.name

    def __init__(self, router_cache, path):
        self.router_cache, self.path, self.outcome = router_cache, path, "failed"

    def check(self, parameters):
        return vector_length(self.router_cache.map.roads.profile)

    def update(self, parameters):
        trips = cut_trips(read_people(self.path, "all")["/"], self.router_cache.map.roads)
        vector = RouteGradient(self.router_cache, trips).update(parameters)
        self.outcome = round(float(np.linalg.norm(vector)), 6)
        return vector


@pytest.mark.parametrize("settings", [{"mask": True}, {"trust": "local"}])
def test_no_trips_many_trips_and_a_corrupt_file_look_alike(town, tmp_path, settings):
    (tmp_path / "none.gpx").write_text(
        '<gpx><trk><trkseg><trkpt lat="45" lon="-30"/></trkseg></trk></gpx>'
    )
    simulate_tracks(town, Travellers(people=1, trips=300)).to_csv(tmp_path / "many.csv")
    (tmp_path / "corrupt.gpx").write_bytes(b"<gpx><trk><trkpt lat='45.0\xff")
    router_cache, config = RouterCache(town), Config(**settings)
    tasks = [
        FromFile(router_cache, tmp_path / name) for name in ("none.gpx", "many.csv", "corrupt.gpx")
    ]
    group = Federation(tasks, config, plan_schedule(config, 3, tasks[0].check(b"")))
    received = {node: [] for node in group.devices}

    def recorded(message, context):
        reply = group.app(message, context)
        wire = message_to_proto(reply)
        # Who sent it and when are public, and the payload is random: only its size is kept.
        for field in ("src_node_id", "created_at"):
            wire.metadata.ClearField(field)
        payload = wire.content.items[0].config_record.items[0].value
        payload.bytes = bytes(len(payload.bytes))
        received[context.node_id].append(wire.SerializeToString(deterministic=True))
        return reply

    parameters = OuterLoop(town, config, Crowd(1000, 100, 0.0)).parameters()
    assert group.rounds.run_round(LocalGrid(recorded, list(group.devices)), parameters).devices == 3
    assert [task.outcome for task in tasks] == [0.0, 1.0, "failed"]
    none, many, corrupt = received.values()
    assert len(none) == (4 if config.mask else 1)
    assert none == many == corrupt
