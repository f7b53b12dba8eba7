"""A deployed device's connection to its server, and the worker that it computes in."""
