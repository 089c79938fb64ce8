"""The numbers that a team can tune. None of them is a cost or a chance of failure."""

from pydantic import BaseModel, ConfigDict, Field

from ...environment.rescue.city import Junction, blocks_between
from ...environment.rescue.disaster import WORK, Incident

#: Added to the cost of rubble with nothing behind it, so that it comes last.
_ROADWORK = 30


class Tactics(BaseModel):
    """How rescuers weigh tasks, and how long they persist."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    urgency: float = Field(0.1, ge=0)
    """How many blocks further a rescuer goes for a task whose time runs out one step sooner."""
    wait: int = Field(6, ge=0)
    """How many steps a rescuer waits at a task for the rest of its crew."""

    def cost(self, incident: Incident, start: Junction, step: int) -> float | None:
        """How unattractive a task is to one who sets out then, or None if it would be too late."""
        blocks = blocks_between(start, incident.place)
        if not incident.until:
            return blocks + _ROADWORK
        spare = incident.until - step - blocks - WORK[incident.trade]
        return None if spare < 0 else blocks + self.urgency * spare
