"""Commands that train, and that plan or judge training."""
