"""Where simulated devices run, and how an interrupted simulation resumes."""
