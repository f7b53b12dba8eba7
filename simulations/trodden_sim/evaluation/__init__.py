"""Exact scores of routes against tracks. They are not private."""
