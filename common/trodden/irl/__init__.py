"""Inverse reinforcement learning: the cost model, the objective, and what a run learned."""
