"""GraphHopper: a custom model, and the settings of a server that uses it.

An edge's weight there is distance / (speed x priority), and only speed sets the duration. So
`speed` is fitted to the travel times, and the preferences go into `priority`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from trodden.arrays import Bools, Floats
from trodden.irl.costs import Costs
from trodden.roads.network import Roads
from trodden.roads.osm.tags import CARRIERS, PUSHING_KMH
from trodden.roads.profile import Profile, TurnFeatureName
from trodden.roads.turns import FORK_DEGREES, SHARP_DEGREES, TURN_DEGREES
from trodden_server.exports.angles import turn_degrees
from trodden_server.exports.conditions import (
    ENTRY_S,
    PUSHING,
    conditions_on,
    flat_speed_kmh,
    local_profile,
)
from trodden_server.exports.directed_roads import is_u_turn
from trodden_server.exports.draft import Draft, Subject
from trodden_server.exports.engine_map import MAP, REBUILT, write_map
from trodden_server.exports.fitting import (
    Factors,
    agreement,
    fit_factors,
    fit_turns,
    has_turn_feature,
    importance_m,
    left_out,
)
from trodden_server.exports.graphhopper_language import GraphHopperLanguage
from trodden_server.exports.plain_tags import Dialect

MODEL, CONFIG = "trodden.json", "config.yml"
_Statement = dict[str, str]
# Its angles are positive to the right. Apart from them, a turn's rule can read only enums.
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
_CLASS_CHANGE = "prev_road_class != road_class"
# It refuses to start with any other, such as `vehicle`.
_VEHICLE_TYPES = (
    *("motorcar", "motorcycle", "hgv", "motor_vehicle", "bicycle", "foot", "goods", "psv", "bus"),
    *("coach", "minibus", "taxi", "share_taxi", "tourist_bus", "emergency", "agricultural"),
    *("moped", "mofa", "speed_pedelec", "small_electric_vehicle", "motorhome", "hazmat", "hov"),
)
# It lets bikes go both ways wherever there is a `cycleway:both`. And a way's `motorcar=yes` would
# override the `access=destination` of a gate on it.
_DIALECT = Dialect(misread=("cycleway",), open_key="access")
# It slows a ferry by this much for the wait, which here is a cost of boarding.
_FERRY_WAIT = 1.4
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
    language = GraphHopperLanguage(local_profile(roads))
    conditions, weight_m = conditions_on(roads, language), importance_m(subject)
    flat_s = 3.6 * roads.edges.length_m / flat_speed_kmh(roads)
    slowing = [
        each._replace(start=0.0) for each in conditions if each.slows or subject.run.model.times
    ]
    delay = fit_factors(slowing, subject.edge_times_s / flat_s, weight_m)
    time_s = flat_s * delay.fitted
    dislike = fit_factors(conditions, costs.edge_s / time_s, weight_m)
    penalties, turn_s = _turn_penalties(subject, costs)
    model = {
        "speed": [*_speeds(language), *_divisions(delay)],
        "priority": [*_closures(language), *_divisions(dislike)],
        "turn_penalty": [*penalties, *_entries(language)],
    }
    fitted_s = time_s * dislike.fitted
    return Draft(
        files={
            MODEL: [subject.comment("//"), _document(model)],
            CONFIG: [subject.comment("#"), _config(roads, costs, model)],
        },
        writers={MAP: partial(write_map, subject, language, _DIALECT)},
        usage=(
            "For GraphHopper 11. Copy its jar into this folder as graphhopper.jar. The server then "
            f"has the profile `trodden`. Keep {MAP} as its map, since on another it would not see "
            "every closure. Delete graph-cache after each new export."
        ),
        commands=[f"java -jar graphhopper.jar server {CONFIG}"],
        not_carried=[
            *([] if subject.osm else [REBUILT]),
            *(["Tracks of grade 4 and 5, closed to motors."] if language.vehicle == "car" else []),
            *left_out(subject, language, [*_TURNS, "u_turn"]),
        ],
        agreement=agreement(roads, costs.edge_s, fitted_s),
        costs=Costs(fitted_s, turn_s),
    )


def _speeds(language: GraphHopperLanguage) -> Iterator[_Statement]:
    profile = language.profile
    classes = defaultdict(list)
    for name, road_class in profile.classes.items():
        if name not in CARRIERS:
            classes[road_class.speed_kmh].append(name)
    limits = [(language.tag("@class", names), f"{kmh:g}") for kmh, names in classes.items()]
    if share := profile.speed_limit_share:
        limits.insert(0, (language.limit_over(0), f"max_speed * {share:g}"))
    # It needs a bound that holds without condition, and a missing `max_speed` is infinite.
    top_kmh = max(profile.fastest_kmh, *(each.speed_kmh for each in profile.classes.values()))
    yield {"if": "true", "limit_to": f"{top_kmh:g}"}
    yield {"if": "road_environment == FERRY", "limit_to": f"ferry_speed * {_FERRY_WAIT}"}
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
        # For motors this would close every track, even those that the map has open.
        None if language.vehicle == "car" else language.unless_named(access.needs_permission),
        language.tag("hgv", access.refused) if "hgv" in access.vehicle else None,
        *(f"{limit} < {size:g}" for limit, size in sizes.items() if size),
    ]
    return ({"if": text, "multiply_by": "0"} for text in closed if text)


def _divisions(factors: Factors) -> Iterator[_Statement]:
    for text, factor in {"true": factors.base, **factors.of_condition}.items():
        if (number := _number(1 / factor)) != "1":
            yield {"if": text, "multiply_by": number}


def _turn_penalties(subject: Subject, costs: Costs) -> tuple[list[_Statement], Floats]:
    """The statements, and what they make each turn cost."""
    roads, left = subject.roads, turn_degrees(subject.roads)
    stems = np.unique([name.removesuffix("_link") for name in roads.names], return_inverse=True)[1]
    road_class = stems[roads.segments.road_class[roads.edges.segment]]
    columns: dict[str, Bools] = {
        "left": left > TURN_DEGREES,
        "right": left < -TURN_DEGREES,
        "fork": (np.abs(left) > FORK_DEGREES) & (np.abs(left) <= TURN_DEGREES),
        "sharp": np.abs(left) > SHARP_DEGREES,
        "ferry": has_turn_feature(roads, "ferry"),
        "class": road_class[roads.turns.from_edge] != road_class[roads.turns.to_edge],
    }
    cost_s, turn_s = fit_turns(subject, costs, columns)
    texts = [("any", "true"), *_TURNS.items(), ("class", _CLASS_CHANGE)]
    statements = [
        {"if": text, "add": f"{cost_s[name]:.1f}"} for name, text in texts if round(cost_s[name], 1)
    ]
    return statements, np.where(is_u_turn(roads), max(_u_turn_s(roads, costs), 1), turn_s)


def _entries(language: GraphHopperLanguage) -> Iterator[_Statement]:
    if inside := language.tag("@access", language.profile.access.access_only):
        was_inside = re.sub(r"\b(?=\w*road_access)", "prev_", inside)
        yield {"if": language.both(inside, language.negated(was_inside)), "add": f"{ENTRY_S}"}


def _u_turn_s(roads: Roads, costs: Costs) -> int:
    """-1 forbids them."""
    u_turn_s = costs.turn_s[is_u_turn(roads)]
    return max(round(float(np.median(u_turn_s))), 1) if len(u_turn_s) else -1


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
    return f"""\
graphhopper:
  datareader.file: {MAP}
  graph.location: graph-cache
  graph.encoded_values: {", ".join(values)}
{elevation}  import.osm.ignored_highways: "{_ignored_highways(roads.profile)}"
  custom_models.directory: .
  profiles:
    - name: trodden
      custom_model_files: [{MODEL}]
{_turn_costs(roads, costs)}  profiles_ch:
    - profile: trodden
server:
  application_connectors:
    - {{type: http, bind_host: localhost, port: 8989}}
  admin_connectors:
    - {{type: http, bind_host: localhost, port: 8990}}
"""


def _turn_costs(roads: Roads, costs: Costs) -> str:
    types = [name for name in roads.profile.access.vehicle if name in _VEHICLE_TYPES]
    return f"""\
      turn_costs:
        vehicle_types: {json.dumps(types or ["motor_vehicle"])}
        u_turn_costs: {_u_turn_s(roads, costs)}
"""


def _ignored_highways(profile: Profile) -> str:
    """Paths that the mode cannot use would add junctions, and each junction has a cost."""
    paths = "footway", "cycleway", "path", "steps", "bridleway"
    return ",".join(name for name in paths if name not in profile.classes)
