"""The user's code and data that a history depends on, and how that code is loaded."""
