"""Answers in the one vector of the road worker."""

import numpy as np
import pytest

from support.cores import one_core
from support.processes import new_device, new_server
from trodden.config import Config
from trodden.route_task import update_layout
from trodden_client.irl.gradient import RouteGradient
from trodden_client.irl.router_cache import RouterCache
from trodden_client.personal.tastes.answers import AnswerFile, Answers, Ask, set_sharing
from trodden_client.personal.tastes.interview import Question
from trodden_client.personal.tastes.sharing import AnswerEvidence
from trodden_client.tracks.trips import cut_trips
from trodden_client.transport.worker_task import Worker
from trodden_server.deployment.map_manifest import describe_map, store_map
from trodden_server.irl.answers_share import AnswersShare
from trodden_server.irl.outer_loop import Crowd, OuterLoop
from trodden_sim import Travellers, simulate_tracks
from trodden_sim.answerers import Answerer, train_on_answers
from trodden_sim.synthetic.trial import judge


def random_answers(run, candidates, rng, count=10, situation="usual"):
    person, answers = Answerer(run, rng), Answers()
    for pair in rng.integers(len(candidates.pairs), size=count).tolist():
        asked = Question(pair, candidates.topic(pair), Ask("choice", situation), ("a", "same", "b"))
        answers = answers.with_topic(
            asked.answered(person.answer(asked, candidates.routes_of(pair)))
        )
    return answers


def blocks_of(vector, run):
    return update_layout(len(run.model.profile.weight_names), 0).unpack(vector)


@pytest.fixture(scope="module")
def parameters(town):
    return OuterLoop(town, Config(), Crowd(1000, 100, 0.0)).parameters()


def test_answers_share_the_clip_with_trips_and_leave_the_scores_alone(run, candidates, parameters):
    rng, profile, router_cache = (
        np.random.default_rng(0),
        run.map.roads.profile,
        RouterCache(run.map),
    )
    trips = cut_trips(Answerer(run, rng).fixes(10), run.map.roads)
    usual, late = (random_answers(run, candidates, rng, 20, each) for each in ("usual", "late"))

    def vector(trips, answers):
        return RouteGradient(router_cache, trips, AnswerEvidence(answers, profile)).update(
            parameters
        )

    plain = RouteGradient(router_cache, trips).update(parameters)
    assert np.array_equal(vector(trips, Answers()), plain)
    assert np.array_equal(vector(trips, late), plain)
    both, alone = vector(trips, usual), vector(trips.take(np.arange(0)), usual)
    assert np.linalg.norm([both, alone], axis=1) == pytest.approx(1)
    assert np.array_equal(both[:2], plain[:2])
    assert not alone[:2].any()
    assert [blocks_of(each, run)["answers"] for each in (alone, plain)] == [1, 0]
    mixed, *parts = (blocks_of(each, run)["features"] for each in (both, alone, plain))
    shares, missed = np.linalg.lstsq(np.transpose(parts), mixed)[:2]
    assert shares.min() > 0.3
    assert missed < 1e-9


def test_noise_alone_never_changes_the_servers_steps():
    rng, of_tracks, of_answers = np.random.default_rng(0), AnswersShare(), AnswersShare()
    for _ in range(1000):
        noise = rng.normal(0, 0.07)
        of_tracks.note(noise, 0.07)
        of_answers.note(noise + 1, 0.07)
        assert (of_tracks.stride(), of_answers.stride() > 2.5) == (1, True)


@one_core()
def test_people_who_only_answer_train_the_shared_model_privately(run, candidates):
    rng = np.random.default_rng(0)
    everyone = [random_answers(run, candidates, rng) for _ in range(200)]
    trained = train_on_answers(
        run.map, everyone, Config(epsilon=6, rounds=6, streets=False, seed=0)
    )
    assert 5.9 < trained.privacy.epsilon <= 6
    assert judge(trained, Travellers()).gap_closed > 0.5


def test_a_real_worker_sends_answers_only_with_consent(
    run, candidates, parameters, town_file, tmp_path
):
    home = new_device(new_server(tmp_path, town_file), "a")
    answers, file = (
        random_answers(run, candidates, np.random.default_rng(0)),
        AnswerFile(home, "car"),
    )
    worker = Worker(home)
    worker.start(store_map(home.maps, *describe_map(town_file, "car")), lambda: True)
    try:
        nothing = worker.compute("road_costs", parameters)
        file.change(lambda _: answers)
        assert not nothing.any()
        assert np.array_equal(worker.compute("road_costs", parameters), nothing)

        set_sharing(home, allowed=True)
        shared, consent = worker.compute("road_costs", parameters), home.consent()
        assert (len(shared), np.linalg.norm(shared)) == (len(nothing), pytest.approx(1))
        set_sharing(home, allowed=False)
        assert home.consent() != consent
        assert np.array_equal(worker.compute("road_costs", parameters), nothing)

        set_sharing(home, allowed=True)
        file.path.write_text("{")
        simulate_tracks(run.map, Travellers(people=1, trips=5)).to_csv(home.tracks / "a.csv")
        of_tracks = worker.compute("road_costs", parameters)
        assert np.linalg.norm(of_tracks) == pytest.approx(1)
        assert blocks_of(of_tracks, run)["answers"] == 0
    finally:
        worker.stop()
