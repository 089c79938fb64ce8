"""The hunt: a search for faults that break a model, and the shrinking of what it finds."""
