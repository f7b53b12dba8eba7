"""Put a run's costs to work in other programs. Nothing here loads torch or Flower."""

from trodden_server.exports.folder import ENGINES, Export, export

__all__ = ["ENGINES", "Export", "export"]
