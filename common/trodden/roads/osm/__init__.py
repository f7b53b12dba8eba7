"""OpenStreetMap data and graphs: reading, fetching, and what their tags allow."""
