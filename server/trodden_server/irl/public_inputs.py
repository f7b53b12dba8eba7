"""What a run takes from files other than its map: the calendar, and the runs that it starts from.

Many cities share one part of the weights, and each adds a small part of its own. A new city reads
the shared part from earlier runs and never changes them.
"""

import hashlib
from collections import defaultdict

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json, to_json

from trodden.config import Config
from trodden.errors import InputError
from trodden.irl.contexts import Calendar, Contexts
from trodden.irl.learned_model import Weights
from trodden.privacy.report import Inherited
from trodden.roads.network import Roads
from trodden.run import Run
from trodden.timezones import Timezone
from trodden.travel_times.local_zone import zone_at


class PublicInputs(BaseModel):
    """All of it is public, or was published by an earlier run."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    calendar: Calendar = Calendar()
    timezone: Timezone = "UTC"  # Of clocks, and of times that name no zone
    cities: dict[str, Weights] = {}
    inherited: tuple[Inherited, ...] = ()
    noise: dict[str, float] = {}  # What earlier runs' noise adds to each preference

    @property
    def shared(self) -> Weights:
        """The mean of the earlier cities, with the starting profile as one more."""
        cities = self.cities.values()
        names = sorted({name for city in cities for name in city})
        return {
            name: sum(city.get(name, 0.0) for city in cities) / (len(cities) + 1) for name in names
        }


def read_public_inputs(config: Config, roads: Roads) -> PublicInputs:
    """A city that is reached through several runs counts once."""
    profile, timezone = roads.profile, config.timezone or zone_at(roads.segments.point)
    cities: dict[str, Weights] = {}
    inherited: dict[str, Inherited] = {}
    variances: dict[str, float] = defaultdict(float)
    # A user's own columns have a scale of their own in each city.
    own = {f"edge.{name}" for name, feature in profile.edge_features.items() if feature.column}
    common = set(profile.weight_names) - own
    for run in config.start_from:
        opened = Run.open(run)
        model, privacy = opened.model, opened.privacy
        if model.module_state:
            raise InputError(f"{run} has a cost model of its own, so it has no weights to share.")
        for name in common & opened.noise.keys():
            variances[name] += opened.noise[name] ** 2
        if model.profile.mode != profile.mode:
            raise InputError(
                f"{run} is for mode {model.profile.mode}, and this run for {profile.mode}."
            )
        # Of what is stored, so that a city has one name however later releases migrate it.
        stored = to_json(from_json((run / "model.json").read_bytes()))
        digest = hashlib.sha256(stored).hexdigest()[:16]
        for city, weights in (model.cities | {digest: model.weights}).items():
            cities[city] = {name: value for name, value in weights.items() if name in common}
        inherited |= {each.model: each for each in (*privacy.inherited, privacy.bequest(digest))}
    noise = {name: variances[name] ** 0.5 / (len(cities) + 1) for name in sorted(variances)}
    return PublicInputs(
        calendar=_calendar(config, timezone),
        timezone=timezone,
        cities=cities,
        inherited=tuple(inherited.values()),
        noise=noise,
    )


def _calendar(config: Config, local: str) -> Calendar:
    if config.conditions is None:
        return Calendar(contexts=Contexts(timezone=config.timezone))
    from trodden.irl.conditions import read_calendar  # A server needs pandas only for this.

    return read_calendar(config.timezone, config.conditions, local=local)
