"""How long trips really take, learned from the clock in the same rounds as the costs."""
