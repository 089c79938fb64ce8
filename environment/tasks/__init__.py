"""The grid of tasks in which the mechanisms model plays."""
