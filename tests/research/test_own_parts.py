import copy
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from support.cores import one_core
from trodden.errors import InputError
from trodden.irl.costs import Costs, starting_costs
from trodden.irl.torch_cost_model import TorchCostModel, restored
from trodden.maps import open_map
from trodden.run import Run
from trodden_client.tracks.people import read_people
from trodden_sim import (
    Config,
    FedAdam,
    FedAvg,
    Travellers,
    simulate,
    simulate_task,
    simulate_tracks,
    sweep,
)

QUICK = {"streets": False, "feature_outer_loops": 2}


@pytest.fixture(scope="module")
def tracks(town):
    return simulate_tracks(town, Travellers(people=60, trips=2))


def network(town):
    torch.manual_seed(0)
    features = len(town.roads.profile.edge_features)
    return torch.nn.Sequential(torch.nn.Linear(features, 2), torch.nn.Tanh(), torch.nn.Linear(2, 1))


def test_a_module_is_trained_privately_stored_as_json_and_routed(
    town, town_file, tracks, tmp_path, in_process
):
    before, out = copy.deepcopy(module := network(town)), tmp_path / "run"
    result = simulate(
        town, tracks, Config(epsilon=8, holdout=0.1, **QUICK), cost_model=module, out=out
    )
    assert result.run.privacy.private
    assert len(repr(result)) < 300
    assert "Gain in mirror score" in result._repr_html_()
    assert torch.equal(module[0].weight, before[0].weight)

    state = json.loads((out / "model.json").read_text())["module_state"]
    before.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    assert not torch.equal(module[0].weight, before[0].weight)
    factors = before(torch.tensor(town.roads.edges.features)).detach().exp().numpy().ravel()
    run = Run.open(out)
    assert run.costs.edge_s == pytest.approx(starting_costs(town.roads).edge_s * factors, rel=1e-4)
    assert run.on(town_file, cost_model=module).costs.edge_s == pytest.approx(run.costs.edge_s)

    route = f"route {out} --from 45.002,-29.998 --to 45.012,-29.982"
    assert "km" in in_process(route).out
    assert "cost model of its own" in in_process(f"{route} --map {town_file}", exits=2).err
    with pytest.raises(InputError, match="not the cost model that the run trained"):
        run.on(town_file, cost_model=torch.nn.Linear(3, 1))


def test_a_modules_gradient_is_that_of_its_costs(town):
    model, rng = TorchCostModel(town.roads, network(town)), np.random.default_rng(0)
    rows, given = (np.arange(200), np.arange(300)), Costs(rng.random(200), rng.random(300))

    def total(weights):
        return sum(map(np.dot, model.linearise(weights, *rows).costs, given, strict=True))

    gradient = model.linearise(model.start, *rows).gradient(given)
    by_jacobians = sum(map(np.matmul, given, model.jacobians(model.start, *rows), strict=True))
    assert by_jacobians == pytest.approx(gradient, rel=1e-3, abs=1e-2)
    for step in rng.normal(0, 1e-2, (3, len(gradient))):
        change = (total(model.start + step) - total(model.start - step)) / 2
        assert change == pytest.approx(gradient @ step, rel=0.01)


def test_shared_parameters_are_restored_and_frozen_ones_are_not_trained(town):
    module = network(town)
    module.again, module[2].bias.requires_grad = torch.nn.Identity(), False
    module.again.head = module[0]
    model = TorchCostModel(town.roads, module)
    weights = model.start + 0.1
    again = TorchCostModel(town.roads, restored(module, state := model.state(weights)))
    edges = len(weights) - len(town.roads.profile.turn_features)
    assert again.start[:edges] == pytest.approx(weights[:edges], abs=1e-6)
    assert state["2.bias"] == module[2].bias.tolist()


def test_the_baselines_step_as_torchs_optimisers_do():
    means = np.random.default_rng(0).normal(size=(6, 3))
    pairs = [
        (FedAvg(0.3), torch.optim.SGD, {"lr": 0.3}),
        (FedAdam(0.1, beta_1=0), torch.optim.RMSprop, {"lr": 0.1, "eps": 1e-3}),
    ]
    for ours, kind, options in pairs:
        theirs = kind([weights := torch.zeros(3, dtype=torch.float64)], maximize=True, **options)
        for mean in means:
            weights.grad = torch.tensor(mean)
            theirs.step()
        assert sum(ours.step(mean, 0.1) for mean in means) == pytest.approx(weights.numpy())


class Constant:
    """Every device sends a vector that is far too long, and the server keeps the mean."""

    start = np.zeros(400)

    def update(self, fixes, weights):
        return 1000 * np.eye(400)[0]

    def step(self, weights, mean, noise):
        self.noise = noise
        return mean


def test_an_own_task_is_clipped_noised_and_charged(town, tracks):
    result = simulate_task(task := Constant(), town, tracks, Config(epsilon=4, rounds=2))
    assert result.history.shape == (2, 400)
    assert result.weights[0] == pytest.approx(1, abs=6 * task.noise)
    assert result.weights[1:].std() == pytest.approx(task.noise, rel=0.2)
    assert result.privacy.epsilon == pytest.approx(4, rel=0.02)
    with pytest.raises(InputError):
        simulate_task(Wrong(), town, tracks, Config(epsilon=4, rounds=2))
    again = simulate_task(task, town, read_people(tracks), Config(epsilon=4, rounds=2))
    assert again.total.by_tracks.runs == 3


@one_core()
def test_the_manual_runs_and_its_sweep_has_a_row_for_each_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual, names = (Path(__file__).parents[2] / "docs/research.md").read_text(), {}
    for example in re.findall("```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert len(names["result"].weights) == len(names["result"].holdout_by_round())
    table = names["table"]
    assert table[["people", "epsilon"]].fillna(0).to_numpy().tolist() == [[60, 4], [60, 0]]
    assert table["starting_mirror_score"].nunique() == 1
    assert (table["mirror_score"] > table["starting_mirror_score"]).iloc[-1]


def test_a_map_whose_file_is_gone_still_trains(town_file, tracks, tmp_path):
    compiled = open_map(file := shutil.copy(town_file, tmp_path))
    (tmp_path / file).unlink()
    assert simulate_task(Constant(), compiled, tracks, Config(epsilon=8, rounds=1)).privacy.private


class Wrong(Constant):
    def update(self, fixes, weights):
        return [1.0]


class NoStep:
    def step(self, gradient, noise):
        return np.nan * gradient


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda *given: simulate(*given, cost_model=print), "a torch module"),
        (lambda *given: simulate(*given, cost_model=torch.nn.Linear(3, 1)), "must map"),
        (lambda *given: simulate(*given, cost_model=torch.nn.Linear(99, 99)), "1 to 2000"),
        (lambda *given: simulate(*given, optimiser="adam"), "step"),
        (lambda *given: simulate(*given, optimiser=NoStep()), "finite numbers"),
        (lambda *given: simulate_task(object(), *given), "`start`, `update` and `step`"),
        (lambda *given: simulate_task(Wrong(), *given), "update must be one row of 400"),
        (lambda town, tracks, _: sweep(town, tracks, tracks, people=[61]), "1 to 60 people"),
        (lambda town, tracks, _: sweep(town, tracks, tracks, epsilons=[1, -1]), "epsilon"),
    ],
)
def test_bad_input_is_named(town, tracks, attempt, message):
    with pytest.raises(InputError, match=message):
        attempt(town, tracks, Config(epsilon=8, **QUICK))
