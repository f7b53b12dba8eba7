"""GraphHopper: a custom model, and the settings of a server that uses it.

An edge's weight there is distance / (speed x priority), and only speed sets the duration. So
`speed` is fitted to the travel times, and the preferences go into `priority`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from trodden.irl.costs import Costs
from trodden.roads.network import Roads
from trodden.roads.osm.tags import PUSHING_KMH
from trodden.roads.profile import Profile, TurnFeatureName
from trodden.roads.turns import FORK_DEGREES, SHARP_DEGREES, TURN_DEGREES
from trodden_server.exports.conditions import PUSHING, conditions_on, flat_speed_kmh
from trodden_server.exports.directed_roads import is_u_turn
from trodden_server.exports.draft import Draft, Subject
from trodden_server.exports.fitting import (
    Factors,
    agreement,
    fit_factors,
    fit_turns,
    importance_m,
    left_out,
)
from trodden_server.exports.graphhopper_language import GraphHopperLanguage

MODEL, CONFIG = "trodden.json", "config.yml"
_Statement = dict[str, str]
# Its angles are positive to the right.
_TURNS: dict[TurnFeatureName, str] = {
    "left": f"change_angle < -{TURN_DEGREES:g}",
    "right": f"change_angle > {TURN_DEGREES:g}",
    "fork": (
        f"(change_angle > {FORK_DEGREES:g} && change_angle <= {TURN_DEGREES:g}) || "
        f"(change_angle < -{FORK_DEGREES:g} && change_angle >= -{TURN_DEGREES:g})"
    ),
    "sharp": f"change_angle > {SHARP_DEGREES:g} || change_angle < -{SHARP_DEGREES:g}",
    "ferry": "road_environment == FERRY && prev_road_environment != FERRY",
}
_ELEVATION = "  graph.elevation.provider: srtm  # GraphHopper downloads the heights\n"
_SIZES = {
    "max_height": "height_m",
    "max_width": "width_m",
    "max_length": "length_m",
    "max_weight": "weight_t",
    "max_axle_load": "axle_load_t",
}


def draft(subject: Subject) -> Draft:
    """Any road mode, on any map."""
    roads, costs = subject.roads, subject.costs_like_times()
    language = GraphHopperLanguage(roads.profile)
    conditions, weight_m = conditions_on(roads, language), importance_m(subject)
    flat_s = 3.6 * roads.edges.length_m / flat_speed_kmh(roads)
    slowing = [
        each._replace(start=0.0) for each in conditions if each.slows or subject.run.model.times
    ]
    delay = fit_factors(slowing, subject.edge_times_s / flat_s, weight_m)
    time_s = flat_s * delay.fitted
    dislike = fit_factors(conditions, costs.edge_s / time_s, weight_m)
    model = {
        "speed": [*_speeds(language), *_divisions(delay)],
        "priority": [*_closures(language), *_divisions(dislike)],
    }
    # Turn costs come with turn restrictions there, and those must not bind a walker.
    has_turns = roads.profile.access.is_vehicle
    if has_turns:
        model["turn_penalty"] = list(_turn_penalties(roads, costs))
    return Draft(
        files={
            MODEL: [subject.comment("//"), _document(model)],
            CONFIG: [subject.comment("#"), _config(roads, costs, model)],
        },
        usage=(
            "For GraphHopper 11. Copy its jar into this folder as graphhopper.jar, and an OSM file "
            "as map.osm.pbf. The server then has the profile `trodden`. These files follow "
            "GraphHopper's documented grammar, but Trodden's tests do not run it."
        ),
        commands=[f"java -jar graphhopper.jar server {CONFIG}"],
        not_carried=[
            *left_out(subject, language, [*_TURNS, "u_turn"] if has_turns else []),
            f"Finer rules of access. Its own for `{language.vehicle}` apply, and limits on size.",
        ],
        agreement=agreement(roads, costs.edge_s, time_s * dislike.fitted),
    )


def _speeds(language: GraphHopperLanguage) -> Iterator[_Statement]:
    profile = language.profile
    classes = defaultdict(list)
    for name, road_class in profile.classes.items():
        if name != "ferry":
            classes[road_class.speed_kmh].append(name)
    limits = [(language.tag("@class", names), f"{kmh:g}") for kmh, names in classes.items()]
    if share := profile.speed_limit_share:
        limits.insert(0, (language.limit_over(0), f"max_speed * {share:g}"))
    yield {"if": "road_environment == FERRY", "limit_to": "ferry_speed"}
    for text, limit in limits:
        if text:
            yield {"else_if": text, "limit_to": limit}
    yield {"else": "", "limit_to": f"{min(classes, default=profile.fastest_kmh):g}"}
    yield {"if": "road_environment != FERRY", "limit_to": f"{profile.fastest_kmh:g}"}
    if pushing := language.test(PUSHING):
        yield {"if": pushing, "limit_to": f"{PUSHING_KMH:g}"}


def _closures(language: GraphHopperLanguage) -> Iterator[_Statement]:
    access = language.profile.access
    sizes = {limit: getattr(access.size, name) for limit, name in _SIZES.items()}
    closed = [
        f"!{language.vehicle}_access",
        language.tag("@access", access.refused),
        language.test(access.closed),
        language.tag("hgv", access.refused) if "hgv" in access.vehicle else None,
        *(f"{limit} < {size:g}" for limit, size in sizes.items() if size),
    ]
    return ({"if": text, "multiply_by": "0"} for text in closed if text)


def _divisions(factors: Factors) -> Iterator[_Statement]:
    for text, factor in {"true": factors.base, **factors.of_condition}.items():
        if (number := _number(1 / factor)) != "1":
            yield {"if": text, "multiply_by": number}


def _turn_penalties(roads: Roads, costs: Costs) -> Iterator[_Statement]:
    cost_s = fit_turns(roads, costs, _TURNS)
    for name, text in [("any", "true"), *_TURNS.items()]:
        if round(cost_s[name], 1):
            yield {"if": text, "add": f"{cost_s[name]:.1f}"}


def _number(value: float) -> str:
    return np.format_float_positional(value, precision=4, fractional=False, trim="-")


def _document(model: dict[str, list[_Statement]]) -> str:
    """JSON with a statement on each line."""
    lists = (
        f'  "{name}": [\n' + ",\n".join(f"    {json.dumps(each)}" for each in statements) + "\n  ]"
        for name, statements in model.items()
    )
    return '{\n  "distance_influence": 0,\n' + ",\n".join(lists) + "\n}\n"


def _config(roads: Roads, costs: Costs, model: dict[str, list[_Statement]]) -> str:
    texts = " ".join(text for part in model.values() for each in part for text in each.values())
    names = set(re.findall(r"\b(?:prev_|backward_)?([a-z][a-z_]+)\b", texts)) - {"true"}
    values = sorted({"orientation" if name == "change_angle" else name for name in names})
    elevation = _ELEVATION if "average_slope" in values else ""
    turn_costs = _turn_costs(roads, costs) if "turn_penalty" in model else ""
    return f"""\
graphhopper:
  datareader.file: map.osm.pbf
  graph.location: graph-cache
  graph.encoded_values: {", ".join(values)}
{elevation}  import.osm.ignored_highways: "{_ignored_highways(roads.profile)}"
  custom_models.directory: .
  profiles:
    - name: trodden
      custom_model_files: [{MODEL}]
{turn_costs}  profiles_ch:
    - profile: trodden
server:
  application_connectors:
    - {{type: http, bind_host: localhost, port: 8989}}
  admin_connectors:
    - {{type: http, bind_host: localhost, port: 8990}}
"""


def _turn_costs(roads: Roads, costs: Costs) -> str:
    u_turn_s = costs.turn_s[is_u_turn(roads)]
    return f"""\
      turn_costs:
        vehicle_types: {json.dumps(roads.profile.access.vehicle)}
        u_turn_costs: {max(round(np.median(u_turn_s)), 1) if len(u_turn_s) else -1}
"""


def _ignored_highways(profile: Profile) -> str:
    """Paths that the mode cannot use would add junctions, and each junction has a cost."""
    paths = "footway", "cycleway", "path", "steps", "bridleway"
    return ",".join(name for name in paths if name not in profile.classes)
