"""BRouter: a profile. Its costs are in metres of the cheapest kind of road."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from trodden.arrays import Floats
from trodden.irl.costs import Costs
from trodden.roads.network import Roads
from trodden.roads.osm.tags import PUSHING_KMH
from trodden.roads.profile import Profile, TurnFeatureName
from trodden.roads.turns import FORK_DEGREES, SHARP_DEGREES, TURN_DEGREES
from trodden_server.exports.brouter_language import LIMITS_KMH, NODE_TAGS, BRouterLanguage
from trodden_server.exports.conditions import (
    PUSHING,
    Condition,
    conditions_on,
    flat_speed_kmh,
    grade,
)
from trodden_server.exports.draft import Draft, Subject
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

FILE = "trodden.brf"
CLOSED_WAY, DEAREST_WAY, CLOSED_NODE = 10_000, 9_998, 1_000_000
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
    roads, costs, profile = subject.roads, subject.costs_like_times(), subject.roads.profile
    language, length_m = BRouterLanguage(profile), roads.edges.length_m
    flat_s, weight_m = 3.6 * length_m / flat_speed_kmh(roads), importance_m(subject)
    dislike, hills_s, fitted_s = _fit_roads(roads, language, costs.edge_s, flat_s, weight_m)
    metres_per_s = float(np.max(length_m / (flat_s * dislike.fitted)))
    amounts_m = {
        name: round(cost_s * metres_per_s)
        for name, cost_s in (hills_s | _fit_turns(roads, costs)).items()
    }
    lines = [
        *_global_context(profile, amounts_m),
        *_way_context(language, dislike, 3.6 * metres_per_s, amounts_m),
        *_node_context(BRouterLanguage(profile, NODE_TAGS), amounts_m),
    ]
    sizes = "Limits on height, width and weight: routes can lead where the vehicle does not fit."
    return Draft(
        files={FILE: [subject.comment("#"), *(f"{line}\n" for line in lines)]},
        usage=(
            f"For BRouter with lookup version 11. Copy {FILE} into its profiles2 folder, and ask "
            "for the profile `trodden`. The file follows BRouter's documented grammar, but "
            "Trodden's tests do not run it."
        ),
        commands=[],
        not_carried=[
            *([sizes] if any(profile.access.size.model_dump().values()) else []),
            *left_out(subject, language, [*_NODES, "ferry"]),
            *(
                ["Learned travel times. They shape its routes, but not its durations."]
                if subject.run.model.times
                else []
            ),
            "Exact speed limits, which it rounds to 10 km/h, and the timetables of ferries.",
        ],
        agreement=agreement(roads, costs.edge_s, fitted_s),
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


def _fit_turns(roads: Roads, costs: Costs) -> dict[str, float]:
    """BRouter charges `turncost` x (1 - cosine). Each kind of turn stands at its middle angle."""
    angle = np.select(
        [has_turn_feature(roads, *names) for names in (("sharp",), ("left", "right"), ("fork",))],
        [(SHARP_DEGREES + 180) / 2, 90, (FORK_DEGREES + TURN_DEGREES) / 2],
    )
    return fit_turns(roads, costs, [*_NODES, "ferry"], turn=1 - np.cos(np.radians(angle)))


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
    yield "assign initialclassifier = switch route=ferry 2 1"
    yield f"assign initialcost = switch route=ferry {amounts_m['ferry']} 0"


def _access(language: BRouterLanguage) -> Iterator[str]:
    """The rules of `trodden.roads.osm.access`, as far as the lookup table has their tags."""
    access = language.profile.access
    own_keys = [f"oneway:{name}" for name in access.vehicle]
    for side, values in ("along", ["yes", "true", "1"]), ("against", ["-1"]):
        plain = "false"
        if access.is_vehicle:
            implied = language.test(access.implied_oneway) if side == "along" else None
            plain = (
                language.first_of(["oneway"], [*values, "reversible"], implied or plain) or plain
            )
            if contraflow := language.test(access.contraflow):
                plain = language.both(language.negated(contraflow), plain)
        own = language.first_of(own_keys, values, plain)
        # An own key that cannot have these values still overrides the plain one.
        if not own and (has_own := language.first_of(own_keys, ["*", "no"])):
            own = language.both(language.negated(has_own), plain)
        yield f"assign only_{side} = {own or plain}"
    yield "assign one_way = or only_along only_against"
    closed = [
        "( switch reversedirection=yes only_along only_against )",
        language.negated(language.tag("@class", list(language.profile.classes)) or "false"),
        language.tag("@access", access.refused),
        language.test(access.closed),
    ]
    if needs_permission := language.test(access.needs_permission):
        is_named = language.first_of(access.vehicle, ["*"]) or "false"
        closed.append(language.both(needs_permission, language.negated(is_named)))
    yield _cases("is_open", ((text, 0) for text in closed), 1)


def _speed(language: BRouterLanguage) -> Iterator[str]:
    """`maxspeed` is what BRouter times a route by. `pace` is its inverse, for the cost."""
    profile, share = language.profile, language.profile.speed_limit_share
    speeds = [(language.test(PUSHING), PUSHING_KMH)]
    speeds += [(f"maxspeed={limit}", share * limit) for limit in LIMITS_KMH if share]
    speeds += [(language.tag("@class", [n]), each.speed_kmh) for n, each in profile.classes.items()]
    speeds = [
        (text, min(kmh, math.inf if text == "route=ferry" else profile.fastest_kmh))
        for text, kmh in speeds
    ]
    yield _cases("maxspeed", speeds, PUSHING_KMH)
    yield _cases("pace", ((text, 1 / kmh) for text, kmh in speeds), 1 / PUSHING_KMH)


def _node_context(language: BRouterLanguage, amounts_m: dict[str, int]) -> Iterator[str]:
    access = language.profile.access
    by_kind = language.tag("barrier", access.barriers) or "false"
    refuses = language.first_of([*access.vehicle, "access"], access.refused, by_kind) or by_kind
    yield "\n---context:node"
    yield f"assign initialcost =\n  switch ( and ( not barrier= ) {refuses} ) {CLOSED_NODE}"
    for name, text in _NODES.items():
        if amounts_m[name]:
            yield f"  add ( switch {text} {amounts_m[name]} 0 )"
    yield "  0"


def _cases(name: str, cases: Iterable[tuple[str | None, float]], otherwise: float) -> str:
    """The value of the first condition that holds."""
    switches = "".join(f"  switch {text} {value:.5g}\n" for text, value in cases if text)
    return f"\nassign {name} =\n{switches}  {otherwise:.5g}"
