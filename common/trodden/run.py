"""A RUN: the result of training, and the folder that stores it."""

import hashlib
import itertools
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

from trodden.config import Config
from trodden.cost_figures import CostFigures
from trodden.errors import InputError, expect
from trodden.federated.task import ROAD_COSTS
from trodden.io.archives import is_large, write_arrays
from trodden.io.derived import Arrays, Derived, drop_strays, states_of
from trodden.io.files import as_path, read_stored
from trodden.io.run_folder import (
    check_holds,
    digests_of,
    foreign,
    read_guarantee,
    saving,
    write_json,
)
from trodden.irl.carry_over import Loss, carry_over
from trodden.irl.costs import Costs
from trodden.irl.flows import Flows
from trodden.irl.learned_model import Model
from trodden.irl.preferences import Preferences
from trodden.irl.stored_costs import costs_agree, read_costs, read_flows
from trodden.maps import Map, MapSource, open_map
from trodden.planner import FASTEST, Planner
from trodden.privacy.report import PrivacyReport
from trodden.roads.layers import Layers
from trodden.roads.network import TurnTimes
from trodden.travel_times.local_zone import zone_at

if TYPE_CHECKING:
    from trodden.irl.torch_cost_model import Module

_log = logging.getLogger(__name__)
# On a smaller map, what routing needs is worked out about as soon as it could be read.
FEWEST_EDGES_KEPT = 10_000
_CARRIED = TypeAdapter(tuple[Model, Loss], config=ConfigDict(defer_build=True))


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Round(_Stored):
    """What one round's noised sum said. The scores are None where the round yielded nothing."""

    round: int
    outer_loop: int
    devices: int
    starting_score: float | None
    score: float | None
    gain_noise: float | None  # The deviation that noise gives `score - starting_score`


class Gain(NamedTuple):
    """What learning added to the mean mirror score, and the deviation that noise gives that."""

    value: float
    noise: float

    @property
    def is_clear(self) -> bool:
        return abs(self.value) >= 2 * self.noise

    def in_words(self) -> str:
        margin = f"give or take {2 * self.noise:.3f} of noise"
        if not self.is_clear:
            return f"no clear change, {margin}"
        return f"{self.value:+.3f}, {margin}" if self.noise else f"{self.value:+.3f}"


class _Manifest(_Stored):
    format: Literal[1] = 1
    config: Config
    rounds: list[Round]
    noise: dict[str, float] = {}
    chance: dict[str, float] = {}
    digests: dict[str, str] = {}  # Of the other files


@dataclass(frozen=True, repr=False)
class Run:
    """All of it is public, or derived from tracks only through the noised sums."""

    config: Config
    model: Model
    map: Map
    costs_by_context: list[Costs]
    rounds: list[Round]
    privacy: PrivacyReport
    # The deviation that noise gives each preference: in the log factor of `edge.NAME`, of
    # `street.NAME` and of a typical street's own term (`streets`), and in the seconds of
    # `turn.NAME`. A context's change to those is under `TERM.`, and times' doubt under `time.`
    noise: dict[str, float] = field(default_factory=dict)
    # How often chance alone would give as much as was learned of `features`, `streets` or
    # `context.TERM`.
    chance: dict[str, float] = field(default_factory=dict)
    # Between places drawn where people travel. Without them, places are drawn from all the map.
    flows: Flows | None = field(default=None, compare=False)
    folder: Path | None = field(default=None, compare=False)  # That it was opened from
    # The model after each round, before chance is left out and rounds are averaged. Not stored.
    history: Sequence[Model] = field(default=(), compare=False)
    # `replace` does not copy it, so a run that was changed finds nothing that the stored one kept.
    _derived: Derived = field(default=Derived(), init=False, compare=False)

    def __repr__(self) -> str:
        privacy = self.privacy
        guarantee = f"epsilon {privacy.epsilon:.3g}" if privacy.private else "NOT PRIVATE"
        facts = f"{privacy.devices:,} people, {len(self.rounds)} rounds, {guarantee}"
        return f"<Run: {self.model.profile.mode}, {facts}>"

    @property
    def digest(self) -> str:
        """Names what was released. A field that a later release adds does not change it."""
        parts = (part.model_dump_json(exclude_defaults=True) for part in (self.model, *self.rounds))
        return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]

    @property
    def costs(self) -> Costs:
        """The plain costs, for an unknown time and no condition."""
        return self.costs_by_context[0]

    @cached_property
    def timed_map(self) -> Map:
        """`map` is at free flow, and this has the learned travel times."""
        if not (times := self.model.times):
            return self.map

        def timed() -> Arrays:
            roads = times.on(self.map.roads)
            return [roads.edges.time_s, *(roads.turn_times or ())]

        time_s, *of_turns = self._derived.keep("times", timed)
        edges = self.map.roads.edges._replace(time_s=time_s)
        roads = replace(self.map.roads, edges=edges, turn_times=TurnTimes(*of_turns))
        return replace(self.map, roads=roads)

    @cached_property
    def basis_map(self) -> Map:
        """With the times that the model's weights multiply."""
        return self.model.basis(self.map)

    @cached_property
    def planner(self) -> Planner:
        """Routes under the learned costs, on the run's own map."""
        return self._planner(self.costs_by_context, self._derived)

    def planner_with(self, costs_by_context: list[Costs]) -> Planner:
        """Routes under other costs, with the learned durations. Nothing of them is kept on disk."""
        return self._planner(costs_by_context, Derived())

    def _planner(self, costs: list[Costs], derived: Derived) -> Planner:
        model = self.model
        return Planner(self.timed_map, costs, model.contexts, model.times, self.flows, derived)

    def prepare(self) -> None:
        """Keep on disk now what the first explained route would, if the run keeps anything."""
        if self._derived.folder:
            planner = self.planner
            planner.roads_under(planner.regimes.safe)
            for context in (0, FASTEST):
                planner.router(context)
            figures = CostFigures(planner)
            figures.preferences(0)
            figures.street_factors(0)

    @property
    def timezone(self) -> str:
        """Of its clocks, and of times that name no zone."""
        return self.planner.timezone or zone_at(self.map.roads.segments.point)

    @cached_property
    def preferences(self) -> Preferences:
        """What was learned, in a person's terms."""
        return CostFigures(self.planner).preferences(0)

    def on(
        self,
        source: MapSource,
        layers: Layers = Layers(),
        *,
        cost_model: Module | None = None,
    ) -> Self:
        """The same run on another or a newer map with the same layers.

        Street terms go to the ways that now run where theirs did. It logs how many found none.
        """
        profile = self.model.profile
        if not layers.elevation and any(each.slope for each in profile.edge_features.values()):
            raise InputError("The run learned about hills. Give the new map's --elevation too.")
        compiled = open_map(source, profile, layers)
        derived = Derived()
        if compiled.source_key and cost_model is None and is_worth_keeping(compiled):
            # One file can be ranked in two ways, with METIS and without it.
            rank = hashlib.sha256(compiled.hierarchy.rank.data).hexdigest()
            derived = self._derived.on(compiled.source_key, rank)
        maps = self.map.roads, compiled.roads
        (text,) = derived.keep(
            "carried", lambda: [np.array(_CARRIED.dump_json(carry_over(self.model, *maps)))]
        )
        model, loss = _CARRIED.validate_json(text.item())
        if loss.is_any:
            _log.warning("%s", loss.in_words())
        kept_costs = partial(
            derived.keep, "costs", lambda: itertools.chain(*model.costs_on(compiled, cost_model))
        )
        flat = kept_costs()
        costs = list(map(Costs, flat[::2], flat[1::2], strict=True))
        ours, theirs = (each.turns.to_edge for each in maps)
        flows = self.flows if np.array_equal(ours, theirs) else None
        moved = replace(self, model=model, map=compiled, costs_by_context=costs, flows=flows)
        return moved._keeping(derived.only_while(lambda: _are_equal(flat, kept_costs())))

    def _keeping(self, derived: Derived) -> Self:
        object.__setattr__(self, "_derived", derived)
        return self

    def planner_on(self, source: MapSource, layers: Layers = Layers()) -> Planner:
        """Routes under the learned weights, on another or a newer map with the same layers."""
        return self.on(source, layers).planner

    def gain(self) -> Gain | None:
        """Over the last third of the rounds that gave a sum; None if none did."""
        return gain_of(self.rounds)

    def save(self, folder: str | Path) -> None:
        """Write the folder whole or not at all. An earlier run there is moved aside."""
        with saving(as_path(folder, "folder"), self.privacy, ROAD_COSTS) as draft:
            write_json(draft / "model.json", self.model)
            self.map.save(draft / "map.npz")
            edge_s, turn_s = zip(*self.costs_by_context, strict=True)
            write_arrays(draft / "costs.npz", {"edge_s": edge_s, "turn_s": turn_s})
            if self.flows:
                write_arrays(draft / "flows.npz", self.flows._asdict())
            facts = {"rounds": self.rounds, "noise": self.noise, "chance": self.chance}
            manifest = _Manifest(config=self.config, digests=digests_of(draft), **facts)
            write_json(draft / ROAD_COSTS.manifest, manifest)

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Read what `save` wrote."""
        check_holds(folder := as_path(folder, "folder"), ROAD_COSTS)
        states = states_of(folder)
        manifest, model = _read(folder, "run.json", _Manifest), _read(folder, "model.json", Model)
        compiled = Map.load(folder / "map.npz")
        whole = not is_large(folder / "map.npz")
        costs = read_costs(folder / "costs.npz", compiled, len(model.contexts.mixing), whole=whole)
        flows = None
        if "flows.npz" in manifest.digests:
            flows = read_flows(folder / "flows.npz", costs[0], whole=whole)
        privacy = read_guarantee(folder, manifest.config, manifest.digests)
        # A manifest of 0.1.0 has no digests.
        if not manifest.digests and not costs_agree(costs, model.costs_on(compiled)):
            raise foreign(folder / "costs.npz")
        facts = manifest.rounds, privacy, manifest.noise, manifest.chance
        run = cls(manifest.config, model, compiled, costs, *facts, flows, folder)
        drop_strays(folder, content := sorted(manifest.digests.items()))
        if not (content and states and is_worth_keeping(compiled)):
            return run
        derived = Derived.of_run(folder, states, content, private=privacy.private)
        is_as_stored = partial(_is_as_stored, folder.resolve(), model, compiled, costs)
        return run._keeping(derived.only_while(is_as_stored))


def _is_as_stored(folder: Path, model: Model, compiled: Map, costs: list[Costs]) -> bool:
    """Weights and arrays can be changed in place."""
    edges = Map.load(folder / "map.npz").roads.edges
    stored = read_costs(folder / "costs.npz", compiled, len(costs), whole=False)
    return model == _read(folder, "model.json", Model) and _are_equal(
        itertools.chain(edges, *stored), itertools.chain(compiled.roads.edges, *costs)
    )


def _are_equal(some: Iterable[Any], others: Iterable[Any]) -> bool:
    return all(map(np.array_equal, some, others, strict=True))


def gain_of(rounds: list[Round]) -> Gain | None:
    """See `Run.gain`."""
    gains = [
        Gain(each.score - each.starting_score, each.gain_noise or 0.0)
        for each in rounds
        if each.score is not None and each.starting_score is not None
    ]
    if not gains:
        return None
    values, noises = np.array(last_third(gains)).T
    return Gain(float(values.mean()), float(np.linalg.norm(noises) / len(noises)))


def last_third[Item](items: list[Item]) -> list[Item]:
    """The rounds that a result is averaged over."""
    return items[len(items) * 2 // 3 :]


def as_run(run: Run | str | Path) -> Run:
    """A run that a caller gave, or the one in a folder."""
    expect(run, (Run, str, os.PathLike), "run", "a Run, such as `result.run`, or its folder")
    return run if isinstance(run, Run) else Run.open(run)


def _read[Part: BaseModel](folder: Path, name: str, kind: type[Part]) -> Part:
    cure = f"{folder} is not a whole run. Give the folder that training wrote with --out."
    return read_stored(folder / name, kind, cure)


def is_worth_keeping(compiled: Map) -> bool:
    """Whether a stored run on this map keeps what it derives."""
    return len(compiled.hierarchy.rank) >= FEWEST_EDGES_KEPT
