"""The server's side of training the look-ahead network."""
