"""A route service that speaks OSRM's protocol, and its map page."""

from trodden_server.service.app import RouteService

__all__ = ["RouteService"]
