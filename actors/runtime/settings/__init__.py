"""A model's settings: checking them, changing them, and storing them exactly."""
