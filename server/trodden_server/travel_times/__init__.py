"""The server's side of learning travel times."""
