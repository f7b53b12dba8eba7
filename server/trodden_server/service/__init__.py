"""A route service that speaks OSRM's protocol, and its map page."""

from trodden_server.service.app import RouteService
from trodden_server.service.watching import RunFiles

__all__ = ["RouteService", "RunFiles"]
