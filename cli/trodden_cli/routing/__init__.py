"""Commands for maps, and for putting a trained run to use."""
