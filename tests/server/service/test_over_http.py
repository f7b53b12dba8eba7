"""`trodden serve` as a process, asked by a published client and by a crowd."""

import json
from datetime import datetime

import httpx
import numpy as np
import pytest
import vroom
from routingpy import OSRM
from routingpy.exceptions import RouterApiError

from support.chosen_runs import run_on
from support.route_service import get, post, route_path, send_all, serving, under_load
from trodden.errors import InputError
from trodden.irl.contexts import Contexts
from trodden_server.service import RouteService
from trodden_server.service.protocol import LARGEST_REQUEST

START, VIA, END = [-29.998, 45.002], [-29.992, 45.017], [-29.975, 45.018]
PLACES = np.random.default_rng(0).uniform([-30.003, 44.998], [-29.965, 45.025], (400, 2))


@pytest.fixture(scope="module")
def run(town):
    changes = {"night": {"edge.named": 1.0}, "rain": {"turn.junction": 2.0}}
    contexts = Contexts(timezone="Atlantic/Azores", conditions=("rain",))
    return run_on(town, contexts=contexts, context_weights=changes)


@pytest.fixture(scope="module")
def service(run, tmp_path_factory):
    run.save(folder := tmp_path_factory.mktemp("served") / "run")
    with serving(folder, "--allow-origin", "https://Maps.example/") as running:
        yield running


def ask(service, path, **headers):
    return httpx.get(service.url + path, headers=headers, trust_env=False, timeout=120)


def test_a_published_client_gets_the_planners_routes_unchanged(run, service, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    client, ours = OSRM(service.url, timeout=120), run.planner.route(START[::-1], END[::-1])
    for kind, tolerance in (("polyline", 5.1e-6), ("polyline6", 1e-9), ("geojson", 0)):
        found = client.directions([START, END], geometries=kind, overview="full")
        assert np.abs(np.array(found.geometry) - ours.lon_lat).max() <= tolerance
    assert (found.duration, found.distance) == (int(ours.duration_s), int(ours.distance_m))
    assert found.raw["routes"][0]["weight"] == round(ours.cost_s, 1) != round(ours.duration_s, 1)
    assert 2 < len(client.directions([START, END]).geometry) <= len(ours.lon_lat)

    several = client.directions([START, END], alternatives=3, steps=True, annotations=True)
    weights = [each.raw["weight"] for each in several]
    assert weights == sorted(weights)
    assert len(weights) > 1
    tour = client.directions([START, VIA, END], radiuses=[200] * 3, continue_straight=True).raw
    assert (len(tour["waypoints"]), len(tour["routes"][0]["legs"])) == (3, 2)
    with pytest.raises(RouterApiError, match="NoSegment"):
        client.directions([START, [0, 0]])


def test_a_published_client_gets_the_planners_matrix_unchanged(run, service, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    places = PLACES.round(6)
    found = OSRM(service.url, timeout=120).matrix(places.tolist(), sources=[*range(5, 400)])
    ours = run.planner.matrix(places[5:, ::-1], places[:, ::-1])
    np.testing.assert_allclose([found.durations, found.distances], ours, atol=0.0501)
    posted = post("/table/v1/car", coordinates=places.tolist())
    as_java_posts = posted.replace(b"Host:", b"Connection: Upgrade\r\nUpgrade: h2c\r\nHost:")
    for _, body in send_all(service.url, [as_java_posts, posted], 1):
        assert json.loads(body)["durations"][5:] == found.durations


def test_a_real_solver_plans_200_stops_from_the_tables_that_it_asks_for(run, service):
    places = PLACES[:201].round(6)
    problem = vroom.Input(servers={"car": service.url.removeprefix("http://")})
    problem.set_geometry()
    depot, *stops = (vroom.Location(coords=place) for place in places.tolist())
    problem.add_vehicle([vroom.Vehicle(n, depot, depot, capacity=[50]) for n in range(4)])
    problem.add_job([vroom.Job(n, stop, delivery=[1]) for n, stop in enumerate(stops, 1)])
    plan = problem.solve(exploration_level=0, nb_threads=1).to_dict()
    tours = [[step.get("id", 0) for step in route["steps"]] for route in plan["routes"]]
    assert sorted(stop for tour in tours for stop in tour if stop) == [*range(1, 201)]
    duration_s = run.planner.matrix(places[:, ::-1]).duration_s
    planned_s = sum(duration_s[tour[:-1], tour[1:]].sum() for tour in tours)
    assert plan["summary"]["duration"] == pytest.approx(planned_s, abs=30)
    assert planned_s < 0.25 * 204 * duration_s.mean()
    assert all(route["geometry"] for route in plan["routes"])


def test_the_time_and_the_condition_pick_the_costs(run, service):
    def weight(options):
        return ask(service, route_path([START, END], options)).json()["routes"][0]["weight"]

    when = {"time": datetime.fromisoformat("2027-01-04T23:30"), "condition": "rain"}
    wet_night = round(run.planner.route(START[::-1], END[::-1], **when).cost_s, 1)
    assert weight("?depart_at=2027-01-05T02:30+02:00&condition=Rain") == wet_night
    assert wet_night != weight("?condition=rain") != weight("")


def test_other_sites_cannot_read_the_model_unless_allowed(service):
    path = route_path([START, END])
    for origin, may_read in {
        "http://localhost:3000": True,
        "https://maps.example": True,
        "https://other.example": False,
        "http://localhost.other.example": False,
        "null": False,
    }.items():
        allowed = ask(service, path, origin=origin).headers.get("access-control-allow-origin")
        assert allowed == (origin if may_read else None)
    names = "other.example", "127.0.0.1.other.example", "maps.example", "[::1]:5000"
    assert [ask(service, "/", host=name).status_code for name in names] == [403, 403, 200, 200]
    assert service.url.startswith("http://127.0.0.1:")


def test_a_request_that_is_too_large_is_refused_and_the_largest_allowed_is_not(service):
    most = route_path(np.tile([START, END], (250, 1)), "?radiuses=" + ";".join(["unlimited"] * 500))
    requests = [
        get(most),
        get(route_path(np.tile([START, END], (251, 1)))),
        get("/" + "a" * 5 * LARGEST_REQUEST),
        get("/", headers=f"Cookie: {'a' * LARGEST_REQUEST}\r\n"),
        get("/", method="POST", headers="Content-Length: 1000000000\r\n"),
        *[get(most)] * 5,
    ]
    assert "2,000,000 bytes" in httpx.post(service.url, content=bytes(10**7), trust_env=False).text
    codes = [json.loads(body)["code"] for _, body in send_all(service.url, requests, 1)]
    assert codes == ["Ok", *["TooBig"] * 4, *["Ok"] * 5]


def test_a_crowd_of_good_and_bad_requests_leaves_no_error_no_growth_and_no_log(service):
    statuses, growth_mb = under_load(service, PLACES)
    assert set(statuses) == {200, 400, 405}
    assert min(statuses[200], statuses[400]) > 3000
    assert min(growth_mb) < 0.1
    assert sum(growth_mb) < 10
    assert {line.split()[0] for line in service.log.read_text().splitlines()} <= {
        "Preparing",
        "Compiling",
    }


def test_a_port_in_use_or_a_wrong_site_is_named(run, service):
    with pytest.raises(InputError, match=r"cannot listen .* Give another --port"):
        RouteService(run, port=int(service.url.rpartition(":")[2]))
    with pytest.raises(InputError, match="is not a site"):
        RouteService(run, port=0, origins=["maps.example"])
