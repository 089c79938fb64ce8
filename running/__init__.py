"""Whatever runs a model's code: run, resume, fork and replay, and the ways to name a model."""
