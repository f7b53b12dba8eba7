"""Private rounds for any task: the Flower strategy, aggregation and accounts."""
