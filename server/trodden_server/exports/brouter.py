"""BRouter: a profile. Its costs are in metres of the cheapest kind of road."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from trodden.arrays import Bools, Floats
from trodden.irl.costs import Costs
from trodden.roads.network import Roads
from trodden.roads.osm.tags import PUSHING_KMH
from trodden.roads.profile import Profile, TurnFeatureName
from trodden_server.exports.angles import bends, turn_degrees
from trodden_server.exports.brouter_language import LIMITS_KMH, NODE_TAGS, BRouterLanguage
from trodden_server.exports.conditions import (
    ENTRY_S,
    PUSHING,
    Condition,
    conditions_on,
    flat_speed_kmh,
    grade,
    local_profile,
)
from trodden_server.exports.draft import Draft, Subject
from trodden_server.exports.engine_map import MAP, REBUILT, write_map
from trodden_server.exports.fitting import (
    Factors,
    agreement,
    fit_amounts,
    fit_factors,
    fit_turns,
    has_turn_feature,
    importance_m,
    left_out,
)
from trodden_server.exports.plain_tags import Dialect

FILE = "trodden.brf"
CLOSED_WAY, DEAREST_WAY, CLOSED_NODE = 10_000, 9_998, 1_000_000
_CREATOR = 'java -cp "$BROUTER_JAR" -DavoidMapPolling=true btools.mapcreator'
_LOOKUPS, _ALL = '"$BROUTER_PROFILES/lookups.dat"', '"$BROUTER_PROFILES/all.brf"'
COMMANDS = (
    "mkdir nodes ways nodes55 ways55 unodes55 segments4",
    (
        f"{_CREATOR}.OsmFastCutter {_LOOKUPS} nodes ways nodes55 ways55 border.dat relations.dat "
        f"turns.dat {_ALL} {_ALL} {_ALL} {MAP}"
    ),
    f"{_CREATOR}.PosUnifier nodes55 unodes55 border.dat unified.dat heights",
    f"{_CREATOR}.WayLinker unodes55 ways55 unified.dat turns.dat {_LOOKUPS} {_ALL} segments4 rd5",
)
_DIALECT = Dialect(limit_step_kmh=10, highest_limit_kmh=130)
_USAGE = (
    f"For BRouter 1.7.11, whose lookup version is 11.3. Copy {FILE} into its profiles2 folder, and "
    f"ask for the profile `trodden`. Route on the segments that these commands make from {MAP}: "
    "the stock ones lack limits on height, width and weight, locked gates and closures at set "
    "times. Set BROUTER_JAR to the server's jar and BROUTER_PROFILES to its profiles2 folder. For "
    "hills, put its .bef tiles in `heights`."
)
_HINTS = {"bike": "validForBikes", "foot": "validForFoot"}
_SLOPES = {"climb": "uphill", "descent": "downhill"}
_HILLY_GRADES = 0.01, 0.02, 0.04, 0.06, 0.09
# A walker meets a crossing only by a path, as in `trodden.roads.turns`.
_NODES: dict[TurnFeatureName, str] = {
    "signal": "highway=traffic_signals",
    "stop": "highway=stop|give_way",
    "crossing": "( and way:is_path ( and highway=crossing ( not crossing=traffic_signals ) ) )",
    "signalled_crossing": "( and way:is_path crossing=traffic_signals )",
}


def draft(subject: Subject) -> Draft:
    """Any road mode, on any map."""
    roads, costs, profile = subject.roads, subject.costs_like_times(), local_profile(subject.roads)
    language, length_m = BRouterLanguage(profile), roads.edges.length_m
    flat_s, weight_m = 3.6 * length_m / flat_speed_kmh(roads), importance_m(subject)
    dislike, hills_s, fitted_s = _fit_roads(roads, language, costs.edge_s, flat_s, weight_m)
    metres_per_s = float(np.max(length_m / (flat_s * dislike.fitted)))
    turns_s, turn_s = _fit_turns(subject, costs)
    amounts_s = hills_s | turns_s | {"entry": min(ENTRY_S, CLOSED_NODE / 2 / metres_per_s)}
    amounts_m = {name: round(cost_s * metres_per_s) for name, cost_s in amounts_s.items()}
    lines = [
        *_global_context(profile, amounts_m),
        *_way_context(language, dislike, 3.6 * metres_per_s, amounts_m),
        *_node_context(BRouterLanguage(profile, NODE_TAGS), amounts_m),
    ]
    return Draft(
        files={FILE: [subject.comment("#"), *(f"{line}\n" for line in lines)]},
        writers={MAP: partial(write_map, subject, language, _DIALECT)},
        usage=_USAGE,
        commands=COMMANDS,
        not_carried=[
            *([] if subject.osm else [REBUILT]),
            *(["Turn restrictions via ways."] if roads.edges.is_copy.any() else []),
            *left_out(subject, language, [*_NODES, "ferry"]),
            *(
                ["Learned travel times. They shape its routes, but not its durations."]
                if subject.run.model.times
                else []
            ),
            "Exact speed limits, which it rounds to 10 km/h, and the timetables of ferries.",
        ],
        agreement=agreement(roads, costs.edge_s, fitted_s),
        costs=Costs(fitted_s + turns_s["turn"] * bends(roads), turn_s),
    )


def _fit_roads(
    roads: Roads, language: BRouterLanguage, edge_s: Floats, flat_s: Floats, weight_m: Floats
) -> tuple[Factors, dict[str, float], Floats]:
    """The factors on the flat, seconds for a metre of each slope, and the costs that they give."""
    grades = {slope: found for slope in _SLOPES if (found := grade(roads, slope)) is not None}
    # BRouter adds hills to the cost. Fitting steps for them first keeps them out of the factors.
    steps = [
        Condition(f"{slope} {least}", found >= least)
        for slope, found in grades.items()
        for least in _HILLY_GRADES
    ]
    conditions = conditions_on(roads, language) + steps
    base, factors, fitted = fit_factors(conditions, edge_s / flat_s, weight_m)
    for step in steps:
        fitted[step.holds] /= factors.pop(step.text, 1.0)
    # An edge's error counts as a share of its cost.
    length_m, level_s = roads.edges.length_m, flat_s * fitted
    weight = np.sqrt(weight_m) / edge_s
    columns = {slope: found * length_m * weight for slope, found in grades.items()}
    hills_s = fit_amounts(columns, (edge_s - level_s) * weight)
    fitted_s = level_s + sum(hills_s[slope] * found * length_m for slope, found in grades.items())
    return Factors(base, factors, fitted), hills_s, fitted_s


def _fit_turns(subject: Subject, costs: Costs) -> tuple[dict[str, float], Floats]:
    """BRouter charges `turncost` x (1 - cosine) at each point, and nothing for going straight."""
    roads = subject.roads
    columns: dict[str, Floats | Bools] = {"turn": 1 - np.cos(np.radians(turn_degrees(roads)))}
    columns |= {name: has_turn_feature(roads, name) for name in (*_NODES, "ferry")}
    cost_s, turn_s = fit_turns(subject, costs, columns)
    return cost_s, (turn_s - cost_s["any"]).clip(0)


def _global_context(profile: Profile, amounts_m: dict[str, int]) -> Iterator[str]:
    yield "\n---context:global"
    yield f"assign {_HINTS.get(profile.mode, 'validForCars')} = true"
    yield f"assign considerTurnRestrictions = {int(profile.access.is_vehicle)}"
    yield "assign turnInstructionMode = 1"
    if profile.mode != "foot":
        yield f"assign maxSpeed = {profile.fastest_kmh:g}"
    for slope, name in _SLOPES.items():
        yield f"assign {name}cost = {amounts_m.get(slope, 0)}"
        yield f"assign {name}cutoff = 0"


def _way_context(
    language: BRouterLanguage, dislike: Factors, scale: float, amounts_m: dict[str, int]
) -> Iterator[str]:
    profile = language.profile
    ranks = [(language.tag("@class", [name]), each.rank) for name, each in profile.classes.items()]
    yield "\n---context:way"
    yield from _access(language)
    yield from _speed(language)
    yield _cases("priorityclassifier", ((text, 1 + rank) for text, rank in ranks), 1)
    yield "assign is_path = equal priorityclassifier 1"
    yield "\n# How much longer than its travel time the road feels"
    yield "assign dislike ="
    for text, factor in dislike.of_condition.items():
        yield f"  multiply ( switch {text} {factor:.5f} 1 )"
    yield f"  {dislike.base:.5f}"
    yield f"\nassign open_cost = multiply {scale:.5f} multiply dislike pace"
    yield f"assign costfactor = switch is_open ( max 1 min {DEAREST_WAY} open_cost ) {CLOSED_WAY}"
    yield f"assign turncost = switch junction=roundabout|circular 0 {amounts_m['turn']}"
    entry = language.tag("@access", profile.access.access_only)
    yield _cases("initialclassifier", [("route=ferry", 2), (entry, 3)], 1)
    yield _cases(
        "initialcost", [("route=ferry", amounts_m["ferry"]), (entry, amounts_m["entry"])], 0
    )


def _access(language: BRouterLanguage) -> Iterator[str]:
    """The rules of `trodden.roads.osm.access`, as far as the lookup table has their tags."""
    access = language.profile.access
    own_keys = [f"oneway:{name}" for name in access.vehicle]
    for side, values in ("along", ["yes", "true", "1"]), ("against", ["-1"]):
        plain = f"conveying={'forward' if side == 'along' else 'backward'}"
        if access.is_vehicle:
            implied = language.test(access.implied_oneway) if side == "along" else None
            plain = (
                language.first_of(["oneway"], [*values, "reversible"], implied or "false") or plain
            )
            if contraflow := language.test(access.contraflow):
                plain = language.both(language.negated(contraflow), plain)
        own = language.first_of(own_keys, values, plain)
        # An own key that cannot have these values still overrides the plain one.
        if not own and (has_own := language.first_of(own_keys, ["*", "no"])):
            own = language.both(language.negated(has_own), plain)
        yield f"assign only_{side} = {own or plain}"
    yield "assign one_way = or only_along only_against"
    pushed = language.unless_named(access.pushed)
    yield f"assign is_pushed = {pushed or 'false'}"
    on_foot, riding = (language.refused([*keys, "access"]) for keys in (["foot"], access.vehicle))
    closed = [
        "( switch reversedirection=yes only_along only_against )",
        language.negated(language.tag("@class", list(language.profile.classes)) or "false"),
        f"( switch is_pushed {on_foot} {riding} )" if pushed else riding,
        language.test(access.closed),
        language.unless_named(access.needs_permission),
    ]
    yield _cases("is_open", ((text, 0) for text in closed), 1)


def _speed(language: BRouterLanguage) -> Iterator[str]:
    """`maxspeed` is what BRouter times a route by. `pace` is its inverse, for the cost."""
    profile, share = language.profile, language.profile.speed_limit_share
    speeds = [(language.test(PUSHING), PUSHING_KMH)]
    speeds += [(f"maxspeed={text}", share * kmh) for text, kmh in LIMITS_KMH.items() if share]
    speeds += [(language.tag("@class", [n]), each.speed_kmh) for n, each in profile.classes.items()]
    speeds = [
        (text, min(kmh, math.inf if text == "route=ferry" else profile.fastest_kmh))
        for text, kmh in speeds
    ]
    yield _cases("maxspeed", speeds, PUSHING_KMH)
    yield _cases("pace", ((text, 1 / kmh) for text, kmh in speeds), 1 / PUSHING_KMH)


def _node_context(language: BRouterLanguage, amounts_m: dict[str, int]) -> Iterator[str]:
    access = language.profile.access
    keys, by_kind = [*access.vehicle, "access"], language.tag("barrier", access.barriers) or "false"
    if access.passable is not None:
        passable = language.tag("barrier", access.passable) or "false"
        by_kind = language.either([by_kind, language.negated(passable)])
    # The access tags of a crossing are for those who cross, and not for the road.
    on_road = "( and crossing= ( not highway=crossing|traffic_signals ) )"
    yield "\n---context:node"
    yield "assign is_barrier = not or barrier= barrier=no"
    yield f"assign is_shut = and is_barrier {by_kind}"
    yield f"assign binds = or is_barrier {on_road}"
    refuses = language.refused(keys, "is_shut"), language.unless_named(access.needs_permission)
    yield f"assign refuses = {language.either([*filter(None, refuses)])}"
    yield f"assign initialcost =\n  switch ( and binds refuses ) {CLOSED_NODE}"
    if entry := language.first_of(keys, access.access_only):
        yield f"  add ( switch ( and binds {entry} ) {amounts_m['entry']} 0 )"
    for name, text in _NODES.items():
        if amounts_m[name]:
            yield f"  add ( switch {text} {amounts_m[name]} 0 )"
    yield "  0"


def _cases(name: str, cases: Iterable[tuple[str | None, float]], otherwise: float) -> str:
    """The value of the first condition that holds."""
    switches = "".join(f"  switch {text} {value:.5g}\n" for text, value in cases if text)
    return f"\nassign {name} =\n{switches}  {otherwise:.5g}"
