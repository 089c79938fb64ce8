"""The models' decision and learning rules, as plain functions and tables."""

from .chooser import MechanismChooser

__all__ = ["MechanismChooser"]
