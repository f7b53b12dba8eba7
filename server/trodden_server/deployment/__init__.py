"""Training over a network: the server's folder, its TLS link and the run."""
