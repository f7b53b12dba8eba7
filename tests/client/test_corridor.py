"""A device on a large map. The limit is lowered, so that a small region counts as large."""

from pathlib import Path

import numpy as np
import pytest
import rasterio

from support.processes import new_device, new_server
from trodden import route_task
from trodden.config import Config
from trodden.maps import MapInParts, open_map
from trodden.roads.layers import Layers
from trodden.roads.profile import load_profile
from trodden.roads.sphere import to_degrees
from trodden_client.exclusions import Exclusions, Place
from trodden_client.irl.gradient import RouteGradient
from trodden_client.irl.router_cache import RouterCache
from trodden_client.tracks.trips import cut_trips
from trodden_client.transport import corridor
from trodden_client.transport.own_tracks import OwnTracks
from trodden_server.deployment.map_manifest import describe_map, store_map
from trodden_server.irl.outer_loop import Crowd, OuterLoop
from trodden_sim import Travellers, simulate_tracks, write_region
from trodden_sim.synthetic.travellers import simulate_people

PERSON = Travellers(people=1, trips=3, trip_km=12)
MOST_SEGMENTS = 6000


@pytest.fixture(scope="module")
def region_file(tmp_path_factory):
    return write_region(tmp_path_factory.mktemp("region") / "region.osm.pbf", towns=100, blocks=6)


@pytest.fixture(scope="module")
def region(region_file):
    return open_map(region_file)


@pytest.fixture
def device(tmp_path, region_file, monkeypatch):
    monkeypatch.setattr(corridor, "MOST_SEGMENTS", MOST_SEGMENTS)
    home = new_device(new_server(tmp_path, region_file), "a")
    offer = store_map(home.maps, *describe_map(region_file, "car"))
    monkeypatch.setenv("TRODDEN_CACHE", str(offer.cache(home.maps)))
    return home, OwnTracks(home, offer)


def roads_of(task):
    return task.router_cache.map.roads


def test_a_corridor_gives_nearly_the_update_of_the_whole_map(device, region):
    home, tracks = device
    simulate_tracks(region, PERSON).to_parquet(home.tracks / "a.parquet")
    # Perturbations are drawn by the numbers of stretches, which differ from map to map.
    learning = OuterLoop(
        region, Config(perturbations=0, feature_outer_loops=1), Crowd(1000, 99, 0.02)
    )
    trips = cut_trips(simulate_people(region, PERSON)["0"], region.roads)
    whole, part = RouteGradient(RouterCache(region), trips), tracks.task("road_costs")
    assert len(roads_of(part).segments.way_id) < 1.05 * MOST_SEGMENTS
    assert len(region.roads.segments.way_id) > 2 * MOST_SEGMENTS
    for has_streets in (False, True):
        parameters = learning.parameters()
        streets = route_task.read_broadcast(parameters, region.roads.profile).streets
        assert bool(streets.size) == has_streets
        assert whole.update(parameters) @ part.update(parameters) > 0.99
        learning.step(None)


def test_a_corridor_is_not_stored_and_goes_with_its_tracks(device, region):
    def stored():
        files = (file for file in home.folder.rglob("*") if file.is_file())
        return {file: file.read_bytes() for file in files if "derived" not in file.parts}

    home, tracks = device
    assert tracks.task("road_costs").router_cache.map is tracks.public_map
    before, fixes = stored(), simulate_tracks(region, PERSON)
    fixes.to_parquet(home.tracks / "a.parquet")
    assert tracks.task("road_costs").router_cache.map is not tracks.public_map
    trips = cut_trips(simulate_people(region, PERSON)["0"], region.roads)
    assert (home.reading().trips, home.reading().problems) == (trips.size, [])
    assert stored() == before
    home.exclude(Exclusions(places=(Place(lat=45.15, lon=-29.8, radius_m=50_000),)))
    assert tracks.task("road_costs").router_cache.map is tracks.public_map
    assert (home.reading().trips, home.reading().problems) == (0, [])


def test_tracks_that_miss_a_large_map_are_named_to_their_owner(device, region):
    home, tracks = device
    simulate_tracks(region, PERSON).eval("lon = lon + 40").to_parquet(home.tracks / "a.parquet")
    tracks.task("road_costs")
    assert "no fix is on the map" in home.reading().problems[0]


def test_a_corridor_spans_a_gap_and_keeps_only_larger_roads_far_away(region, region_file):
    index = MapInParts(region_file, load_profile("car")).index
    trip = cut_trips(simulate_people(region, PERSON)["0"], region.roads).take(np.array([0]))
    ends = index.runs.centre[[0, -1]].astype(float)
    line = np.linspace(*ends, 400)
    trip = trip._replace(first=np.array([0, 3]), point=line[[0, 1, -1]])
    is_kept = np.isin(np.arange(len(index.runs.kind)), corridor.corridor(index, trip))
    away_m = np.linalg.norm(index.runs.centre[:, None] - line[::4], axis=2).min(axis=1)
    rank = np.array([travel.rank for travel in index.travel[::2]])[index.runs.kind]
    assert is_kept[(away_m < 2400) | ((rank > 1) & (away_m < 9000))].all()
    assert set(is_kept[(rank <= 1) & (away_m > 6000)]) == {False}


def test_all_the_parts_of_a_real_map_make_the_whole(shared):
    path, profile = shared / "data" / "maps" / "krems.osm.gz", load_profile("car")
    MapInParts(path, profile)
    parts, whole = MapInParts(path, profile), open_map(path).roads
    roads = parts.compile(np.arange(len(parts.index.runs.kind))).roads
    for ours, theirs in zip(roads.edges + roads.turns, whole.edges + whole.turns, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_road_keeps_its_junctions_with_roads_that_are_left_out(region, region_file):
    def per_turn(roads):
        is_ours = np.isin(roads.segments.way_id, parts.index.runs.way_id[larger])
        is_ours = is_ours[roads.edges.segment]
        return roads.turns.features[is_ours[roads.turns.from_edge] & is_ours[roads.turns.to_edge]]

    parts = MapInParts(region_file, load_profile("car"))
    rank = np.array([travel.rank for travel in parts.index.travel[::2]])
    larger = np.flatnonzero(rank[parts.index.runs.kind] > 1)
    counts = [per_turn(each.roads).sum(axis=0) for each in (parts.compile(larger), region)]
    np.testing.assert_allclose(*counts, rtol=0.01)


def test_a_part_may_lie_where_a_layer_says_nothing(tmp_path, region_file):
    Path(table := tmp_path / "own.csv").write_text("way_id,view\n1,3\n")
    shape = {"width": 2, "height": 2, "count": 1, "dtype": "float32", "crs": "EPSG:4326"}
    place = rasterio.Affine(0.02, 0, -30.02, 0, -0.02, 45.02)
    with rasterio.open(tmp_path / "hill.tif", "w", "GTiff", transform=place, **shape) as raster:
        raster.write(np.array([[[0, 100], [0, 100]]], np.float32))
    layers = Layers(elevation=tmp_path / "hill.tif", way_columns=table)
    parts = MapInParts(region_file, load_profile("car"), layers)
    lat = to_degrees(parts.index.runs.centre)[0]
    names = list(parts.index.profile.edge_features)
    for runs, has_any in ((lat < 45.01, True), (lat > 45.25, False)):
        features = parts.compile(np.flatnonzero(runs)).roads.edges.features
        assert [features[:, names.index(name)].any() for name in ("climb", "own.view")] == [
            has_any
        ] * 2
