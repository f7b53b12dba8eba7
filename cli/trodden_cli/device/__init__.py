"""Commands for the owner of some tracks."""
