"""What researchers bring of their own: a graph, a task, or a grid of settings."""
