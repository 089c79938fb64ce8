"""The starter that `comity new` writes."""
