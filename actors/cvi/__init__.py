"""Trigo, Jonsson and Coelho, "Coordination with Collective and Individual Decisions" (2006).

These are the names for a hierarchy or a world of your own.
"""

from ...environment.episodic import EpisodicWorld
from ...learning.options import Option
from ...learning.teamwork import TeamTask
from .model import CvI, Navigate
from .two_layers import TwoLayers

__all__ = ["CvI", "EpisodicWorld", "Navigate", "Option", "TeamTask", "TwoLayers"]
