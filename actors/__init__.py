"""The runtime, and a folder for each shipped model."""
