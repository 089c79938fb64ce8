"""Catching the ordinary slips that would give a model a second history."""
