"""The particle filter that follows a person along the map."""
