"""A device's side of learning: alternatives, their mirror scores, and the gradient."""
