"""The rescue model: fire brigades, ambulances and police after an earthquake."""
