"""A host, which delivers mail to the agents that live on it and fires their timers."""
