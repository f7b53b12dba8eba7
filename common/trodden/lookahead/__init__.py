"""The look-ahead network, and all that it takes from the public map. No track is read here."""
