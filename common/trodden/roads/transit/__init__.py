"""GTFS feeds, as lines and stops that join the walking network."""
