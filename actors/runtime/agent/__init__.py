"""An agent, and all that it can reach while one of its handlers runs."""
