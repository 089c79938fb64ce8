"""Network conditions, as settings of every model."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ...errors import BadInput, unknown
from ...protocol.message import ENVIRONMENT, PERFORMATIVES
from ...protocol.table import DEFINED
from .topology import links_of, places_of, read_graph

Rate = Annotated[float, Field(ge=0, le=1)]
Steps = Annotated[int, Field(ge=0, le=1_000_000_000)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Partition(_Settings):
    """From step `start` until just before `end`, mail stays within each group.

    Agents in no group make one more group.
    """

    groups: tuple[tuple[str, ...], ...] = Field(min_length=1)
    start: Steps = 0
    end: Steps | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError(f"end {self.end} must come after start {self.start}")
        names = [name for group in self.groups for name in group]
        if len(set(names)) < len(names):
            raise ValueError("an agent is listed twice")
        return self


class Condition(_Settings):
    """Some faults, and the messages that they apply to. A name may hold a `*`."""

    loss: Rate = 0.0
    duplication: Rate = 0.0
    #: Each message takes `delay` steps, and up to `jitter` more.
    delay: Steps = 0
    jitter: Steps = 0
    partitions: tuple[Partition, ...] = ()
    #: The furthest that a message reaches, in a straight line between the agents' positions.
    range: float | None = Field(default=None, ge=0)
    #: The only links there are. A number is an agent's place in the model's order, from 0.
    topology: tuple[tuple[int | str, int | str], ...] | None = None
    directed: bool = False
    #: The most messages that each sender gets through in a step.
    budget: int | None = Field(default=None, ge=0)
    #: JSON that takes the place of the content.
    replace: str | None = None

    #: Pairs of a sender and a receiver.
    links: tuple[tuple[str, str], ...] | None = None
    performatives: tuple[str, ...] | None = None
    protocols: tuple[str, ...] | None = None
    ids: tuple[str, ...] | None = None
    #: Whether mail to and from the environment is affected too.
    environment: bool = False
    #: Whether names may be of agents yet to be spawned. They are then not checked.
    spawned: bool = False

    @model_validator(mode="before")
    @classmethod
    def _take_a_graph(cls, given: Any) -> Any:
        graph: Any = given.get("topology") if isinstance(given, dict) else None
        if isinstance(graph, str | Path):
            graph = read_graph(graph)
        if hasattr(graph, "is_directed"):
            return {**given, "topology": links_of(graph), "directed": graph.is_directed()}
        return given

    @field_validator("performatives")
    @classmethod
    def _are_performatives(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for name in names or ():
            if name not in PERFORMATIVES:
                raise ValueError(unknown("performative", name, sorted(PERFORMATIVES)))
        return names

    @property
    def harmless(self) -> bool:
        """Whether it leaves every message as it is."""
        limits = (self.range, self.topology, self.budget, self.replace)
        chances = (self.loss, self.duplication, self.delay, self.jitter, self.partitions)
        return not any(chances) and all(limit is None for limit in limits)

    def for_agents(self, names: Sequence[str]) -> Self:
        """Check what it names against a system's agents, and put names for numbers."""
        known = dict.fromkeys([*names, ENVIRONMENT])

        def named(agent: int | str, pattern: bool = False) -> str:
            if isinstance(agent, int):
                if not 0 <= agent < len(names):
                    raise BadInput(f"network: there is no agent {agent} among {len(names)}, from 0")
                return names[agent]
            found = agent in known or (pattern and any(matches(name, agent) for name in known))
            if not (found or self.spawned):
                raise BadInput(
                    f"network: {unknown('agent', agent, known)} "
                    "(for agents that others spawn, set spawned = true)"
                )
            return agent

        groups: Iterable[tuple[str, ...]] = (g for part in self.partitions for g in part.groups)
        for name in chain(*groups, *(self.links or ())):
            named(name, pattern=True)
        for protocol in self.protocols or ():
            if protocol not in DEFINED:
                raise BadInput("network: " + unknown("protocol", protocol, sorted(DEFINED)))
        places = places_of(chain(*self.topology or ()), names)
        if self.spawned:  # an n7 may be yet to come
            places = {node: place for node, place in places.items() if str(node).isdecimal()}
        edges = self.topology and tuple(
            (named(places.get(a, a)), named(places.get(b, b))) for a, b in self.topology
        )
        return self.model_copy(update={"topology": edges})


class Network(Condition):
    """One condition, and further `rules`, each with a scope of its own. All of them apply."""

    rules: tuple[Condition, ...] = ()

    @property
    def lasting(self) -> list[Condition]:
        """The conditions that do anything, less those for named messages, as a fork's are."""
        return [rule for rule in (self, *self.rules) if not (rule.harmless or rule.ids)]

    @property
    def round_trip(self) -> int:
        """The most steps that a question and its answer can take."""
        # A fork's delay is left out: its history must not part before that message.
        return 2 * sum(rule.delay + rule.jitter for rule in self.lasting)

    @property
    def ranged(self) -> bool:
        """Whether the agents' positions matter."""
        return any(rule.range is not None for rule in (self, *self.rules))

    def faults(self, names: Sequence[str]) -> tuple[Condition, ...]:
        """The conditions that do anything, checked against a system's agents."""
        checked = [condition.for_agents(names) for condition in (self, *self.rules)]
        return tuple(condition for condition in checked if not condition.harmless)


def matches(name: str, pattern: str) -> bool:
    """Whether an agent is the one named, or fits a name that holds a `*`."""
    return name == pattern or ("*" in pattern and fnmatchcase(name, pattern))
