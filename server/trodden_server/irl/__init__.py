"""The server's side of learning: the outer loop, the optimiser, whitening and street terms."""
