"""Calls outside the run. Hosts note them, and the driver makes them and keeps their answers."""
