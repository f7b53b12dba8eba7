"""Simulated people with routines: months of days on foot, by bus and by car, with mistakes."""

from trodden_sim.commuters.life import Commuter, Life, simulate_life

# A generated town of this size, 5 km across, has room for a person's goals.
TOWN_BLOCKS = 32

__all__ = ["TOWN_BLOCKS", "Commuter", "Life", "simulate_life"]
