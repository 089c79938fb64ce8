"""What a model builds: its agents, their environment, and when they come and go."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...environment.contract import Environment
from ...errors import BadInput, unknown
from ...protocol.performatives import plain_text
from .agent.agent import Agent


@dataclass
class System:
    """What a model builds. Each agent is copied as the run starts, so none shares state."""

    #: The agents by name. Their order here is the order in which their messages are delivered.
    agents: Mapping[str, Agent]
    environment: Environment = field(default_factory=Environment)
    #: With None, the run goes on until it is stopped or nobody has anything left to do.
    steps: int | None = None
    #: The first step of agents that are not there from the start.
    joins: Mapping[str, int] = field(default_factory=dict)
    #: The first step without these agents.
    leaves: Mapping[str, int] = field(default_factory=dict)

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
        if self.steps is not None and self.steps < 1:
            raise BadInput(f"a System needs at least one step, got {self.steps}")
        for name in (*self.joins, *self.leaves):
            if name not in self.agents:
                raise BadInput(unknown("agent", name, self.agents))
            first = self.joins.get(name, 0)
            if not 0 <= first < self.leaves.get(name, first + 1):
                raise BadInput(f"{name} must join in step 0 or later, and before it leaves")


def _step(what: str, given: Any) -> int:
    if not hasattr(given, "__int__") or given % 1 != 0:
        raise BadInput(f"a System's {what} must be a whole number, got {given!r}")
    return int(given)
