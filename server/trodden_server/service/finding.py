"""From a request's coordinates to routes."""

import numpy as np

from trodden.routing.ends import find_legs
from trodden.routing.router import Router
from trodden.routing.routes import Routes
from trodden.routing.tours import tour
from trodden_server.service.options import RefusalError
from trodden_server.service.places import Restriction, check_has_places


def find_routes(router: Router, restriction: Restriction) -> Routes:
    """For two points, the best route and its alternatives. For more, the legs between them."""
    roads, options, points, _ = restriction
    sources = np.arange(len(points) - 1)
    ends = restriction.of_ends(find_legs(roads, points), sources, sources + 1)
    if len(points) > 2:
        straight = options.continue_straight
        straight = roads.profile.access.is_vehicle if straight is None else straight
        routes = tour(roads, router, ends, may_turn_back=not straight)
    else:
        routes = router.with_detours(*ends, options.alternatives)[1]
    if routes.found.all():
        return routes
    check_has_places(ends, sources, sources + 1)
    raise RefusalError("NoRoute", "No road joins the points.")
