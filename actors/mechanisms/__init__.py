"""Excelente-Toledo and Jennings, "Learning to coordinate better" (2004).

These are the names for a strategy or a negotiation of your own.
"""

from ...learning.bidding import Team
from ...learning.mechanism_choice import Mechanism, Opportunity, Strategy
from .model import Mechanisms
from .negotiation import Negotiation

__all__ = ["Mechanism", "Mechanisms", "Negotiation", "Opportunity", "Strategy", "Team"]
