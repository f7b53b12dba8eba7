"""Generated towns and simulated travellers, whose true costs are known."""
