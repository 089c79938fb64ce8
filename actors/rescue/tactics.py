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
    crewing: float = 0
    """How many blocks further a rescuer goes to avoid a task that needs two."""
    wait: int = Field(6, ge=0)
    """How many steps a rescuer waits at a task for the rest of its crew."""
    retry: int = Field(5, ge=1)
    """How many steps pass before a task is raised, a choice announced or a poll held again."""
    load: int = Field(2, ge=1)
    """In an auction, the most tasks that a rescuer has at once."""
    activation: float = Field(0.8, gt=0, le=1)
    """In local search, the chance in a step that a rescuer switches to a better task."""
    teaming: float = Field(6, ge=0)
    """In local search, how many blocks further a rescuer goes to complete a crew."""
    loyalty: float = Field(3, ge=0)
    """In the collective, how many blocks a new order must gain to replace a rescuer's task."""
    tries: int = Field(10, ge=0)
    """When learning, how many outcomes of a mechanism a rescuer wants before it trusts them."""
    mixing: float = Field(0, ge=0, le=1)
    """When learning, the chance that a tie is broken at random, and not for the first mechanism."""
    solidarity: float = Field(0.5, ge=0, le=1)
    """When learning, the weight of the district's share saved against the task's own outcome."""

    def cost(self, incident: Incident, start: Junction, step: int) -> float | None:
        """How unattractive a task is to one who sets out then, or None if it would be too late."""
        blocks = blocks_between(start, incident.place)
        if not incident.until:
            return blocks + _ROADWORK
        spare = incident.until - step - blocks - WORK[incident.trade]
        if spare < 0:
            return None
        return blocks + self.urgency * spare + self.crewing * (incident.crew - 1)


#: Where each mechanism did best with other than the values above. See examples/rescue/tune.py.
TUNED: dict[str, dict[str, float]] = {
    "alone": {"urgency": 0.3, "crewing": 4, "wait": 20},
    "auction": {"retry": 3, "urgency": 0, "wait": 20},
    "local-search": {"retry": 1, "teaming": 2, "wait": 20},
    "collective": {"retry": 1, "wait": 20},
    "learnt": {"retry": 1, "teaming": 2, "wait": 20, "mixing": 1},
}
