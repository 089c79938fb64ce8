"""What a model builds: its agents, their environment, and when they come and go."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...environment.contract import Environment
from ...environment.space import Area, Graph, Place, Space
from ...errors import BadInput, unknown
from ...protocol.performatives import plain_text
from .agent.agent import Agent


@dataclass
class System:
    """What a model builds. Each agent is copied as the run starts, so none shares state.

    Args:
        agents: The agents by name. Their order here is the order in which their messages are
            delivered.
        environment: The shared world.
        steps: The number of steps. With None, the run goes on until it is stopped or nobody has
            anything left to do.
        joins: The first step of each agent that is not there from the start.
        leaves: The first step without each agent that leaves.
        space: A `Plane`, a `Grid` or a `Graph`, in which agents see and reach those nearby.
        at: Each agent's first place in a plane or grid. One that is left out has no place.

    Raises:
        BadInput: If a name is unknown, a step does not fit, or a place is outside the space.
    """

    agents: Mapping[str, Agent]
    environment: Environment = field(default_factory=Environment)
    steps: int | None = None
    joins: Mapping[str, int] = field(default_factory=dict)
    leaves: Mapping[str, int] = field(default_factory=dict)
    space: Space | None = None
    at: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.agents, Mapping):
            raise BadInput("a System's agents must be a dict of names to agents")
        if self.environment is None:
            self.environment = Environment()
        if not isinstance(self.environment, Environment):
            raise BadInput(f"{self.environment!r} is not an instance of comity.Environment")
        self.agents = {plain_text(name): agent for name, agent in self.agents.items()}
        self.steps = None if self.steps is None else _step("steps", self.steps)
        self.joins, self.leaves = (
            {plain_text(name): _step(f"{what}[{name!r}]", step) for name, step in given.items()}
            for what, given in (("joins", self.joins), ("leaves", self.leaves))
        )
        self.at = self._places()
        if self.steps is not None and self.steps < 1:
            raise BadInput(f"a System needs at least one step, got {self.steps}")
        for name in (*self.joins, *self.leaves, *self.at):
            if name not in self.agents:
                raise BadInput(unknown("agent", name, self.agents))
            first = self.joins.get(name, 0)
            if not 0 <= first < self.leaves.get(name, first + 1):
                raise BadInput(f"{name} must join in step 0 or later, and before it leaves")

    def _places(self) -> dict[str, Place]:
        space = self.space
        if not isinstance(space, Space | None):
            raise BadInput(f"a space is a comity.Plane, Grid or Graph, not {space!r:.60}")
        if not isinstance(self.at, Mapping):
            raise BadInput("a System's `at` must be a dict of names to places")
        if isinstance(space, Graph):
            space.check_nodes(self.agents)
        if not isinstance(space, Area):
            if self.at:
                raise BadInput("`at` gives places, which need a space that is a Plane or a Grid")
            return {}
        own = {name: getattr(agent, "position", None) for name, agent in self.agents.items()}
        places = {}
        for name, place in (own | dict(self.at)).items():
            try:
                if place is not None:
                    places[plain_text(name)] = space.checked(place)
            except BadInput as error:
                raise BadInput(f"{name}: {error}") from None
        return places


def _step(what: str, given: Any) -> int:
    if not hasattr(given, "__int__") or given % 1 != 0:
        raise BadInput(f"a System's {what} must be a whole number, got {given!r}")
    return int(given)
