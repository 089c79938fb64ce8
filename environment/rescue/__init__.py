"""A city after an earthquake: its map, its disaster and its picture."""
