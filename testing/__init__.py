"""For testing your own agents and models."""

from .checking import check_model
from .dialogues import assert_dialogues, dialogues
from .harness import Harness
from .hunting import hunt

__all__ = ["Harness", "assert_dialogues", "check_model", "dialogues", "hunt"]
