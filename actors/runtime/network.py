"""Network conditions, as settings of every model."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from hashlib import sha256
from itertools import chain, pairwise
from pathlib import Path
from random import Random
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ...errors import BadInput, unknown
from ...protocol.message import ENVIRONMENT
from ...protocol.table import DEFINED, known_performatives
from .topology import links_of, places_of, read_graph

Rate = Annotated[float, Field(ge=0, le=1)]
Steps = Annotated[int, Field(ge=0, le=1_000_000_000)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Span(_Settings):
    start: Steps = 0
    end: Steps | None = None

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError(f"end {self.end} must come after start {self.start}")
        return self

    def covers(self, step: int) -> bool:
        """Whether it lasts in that step."""
        return self.start <= step and (self.end is None or step < self.end)


class Crash(_Span):
    """An agent is down from step `start`, and comes back as step `end` opens, if there is one."""

    agent: str

    @model_validator(mode="before")
    @classmethod
    def _take_a_row(cls, given: Any) -> Any:
        is_row = isinstance(given, tuple | list) and 2 <= len(given) <= 3
        return dict(zip(("agent", "start", "end"), given, strict=False)) if is_row else given


class Partition(_Span):
    """From step `start` until just before `end`, mail stays within each group.

    Agents in no group make one more group. If `groups` is a number, the model's agents are split
    into so many, by the seed.
    """

    groups: (
        Annotated[tuple[tuple[str, ...], ...], Field(min_length=1)] | Annotated[int, Field(ge=2)]
    )

    @model_validator(mode="after")
    def _lists_each_once(self) -> Self:
        names = [name for group in self.listed for name in group]
        if len(set(names)) < len(names):
            raise ValueError("an agent is listed twice")
        return self

    @property
    def listed(self) -> tuple[tuple[str, ...], ...]:
        """The groups, or none while they are yet to be drawn."""
        return () if isinstance(self.groups, int) else self.groups

    def drawn(self, names: Sequence[str], key: str) -> Self:
        """The same, with a number of groups replaced by groups of these agents."""
        if not isinstance(self.groups, int):
            return self
        if self.groups > len(names):
            raise BadInput(f"network: {len(names)} agents cannot make {self.groups} groups")
        rng = Random(f"{key} partition {self.start}")
        line = rng.sample(list(names), len(names))
        cuts = [0, *sorted(rng.sample(range(1, len(names)), self.groups - 1)), len(names)]
        groups = tuple(tuple(line[first:end]) for first, end in pairwise(cuts))
        return self.model_copy(update={"groups": groups})


class Condition(_Span):
    """Some faults, and the messages that they apply to. A name may hold a `*`."""

    loss: Rate = 0.0
    duplication: Rate = 0.0
    #: Each message takes `delay` steps, and up to `jitter` more.
    delay: Steps = 0
    jitter: Steps = 0
    #: The steps by which a duplicate follows its original, besides the jitter.
    lag: Steps = 0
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
    crashes: tuple[Crash, ...] = ()
    #: The chance that an agent crashes in a step; which agents may; and the fewest and the most
    #: steps for which one is then down.
    crash: Rate = 0.0
    agents: tuple[str, ...] | None = None
    downtime: tuple[Annotated[Steps, Field(ge=1)], Steps] = (1, 10)
    #: What its draws are keyed by, besides the seed. By default that follows from its faults.
    stream: str | None = None

    #: Fail the run if agents wait on each other with no deadline, when nobody has anything left to
    #: do, or at two looks this many steps apart.
    deadlock: Annotated[Steps, Field(ge=1)] | None = None

    #: The round of step `start` from which it applies to mail.
    round: Steps | None = None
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
            if name not in known_performatives():
                raise ValueError(unknown("performative", name, known_performatives()))
        return names

    @field_validator("downtime", mode="before")
    @classmethod
    def _take_one_length(cls, given: Any) -> Any:
        return given if isinstance(given, tuple | list) else (given, given)

    @field_validator("downtime")
    @classmethod
    def _is_a_range(cls, steps: tuple[int, int]) -> tuple[int, int]:
        if steps[0] > steps[1]:
            raise ValueError(f"the shortest comes first, got {list(steps)}")
        return steps

    @property
    def harmless(self) -> bool:
        """Whether it does nothing."""
        return not (self.touches_mail or self.crash or self.crashes or self.deadlock)

    @property
    def touches_mail(self) -> bool:
        """Whether it does anything to messages on their way."""
        limits = (self.range, self.topology, self.budget, self.replace)
        chances = (self.loss, self.duplication, self.delay, self.jitter, self.partitions)
        return any(chances) or any(limit is not None for limit in limits)

    @property
    def is_aimed(self) -> bool:
        """Whether it is for named messages or from a given moment, as a fork's or a hunt's is."""
        return bool(self.ids or self.start) or self.round is not None

    def for_agents(self, names: Sequence[str], seed: int, stream: str) -> Self:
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

        partitions = tuple(part.drawn(names, f"{seed} {stream}") for part in self.partitions)
        groups = (group for part in partitions for group in part.listed)
        crashing = [*(crash.agent for crash in self.crashes), *(self.agents or ())]
        for name in chain(*groups, *(self.links or ()), crashing):
            named(name, pattern=True)
        if ENVIRONMENT in crashing:
            raise BadInput("network: only agents crash, and the environment cannot")
        for protocol in self.protocols or ():
            if protocol not in DEFINED:
                raise BadInput("network: " + unknown("protocol", protocol, sorted(DEFINED)))
        places = places_of(chain(*self.topology or ()), names)
        if self.spawned:  # an n7 may be yet to come
            places = {node: place for node, place in places.items() if str(node).isdecimal()}
        edges = self.topology and tuple(
            (named(places.get(a, a)), named(places.get(b, b))) for a, b in self.topology
        )
        return self.model_copy(
            update={"topology": edges, "partitions": partitions, "stream": stream}
        )


class Network(Condition):
    """One condition, and further `rules`, each with a scope of its own. All of them apply."""

    rules: tuple[Condition, ...] = ()
    #: Where a run branches: a step, and the seed from which agents draw as of that step.
    reseeds: tuple[tuple[Steps, Annotated[int, Field(ge=0)]], ...] = ()

    @property
    def lasting(self) -> list[Condition]:
        """The conditions on mail, less those that are aimed at a message or a moment."""
        return [rule for rule in (self, *self.rules) if rule.touches_mail and not rule.is_aimed]

    @property
    def round_trip(self) -> int:
        """The most steps that a question and its answer can take."""
        # A fork's delay is left out: its history must not part before that message.
        return 2 * sum(rule.delay + rule.jitter for rule in self.lasting)

    @property
    def ranged(self) -> bool:
        """Whether the agents' positions matter."""
        return any(rule.range is not None for rule in (self, *self.rules))

    def faults(self, names: Sequence[str], seed: int = 0) -> tuple[Condition, ...]:
        """The conditions that do anything, checked against a system's agents."""
        rules = zip((self, *self.rules), self.streams(), strict=True)
        checked = [rule.for_agents(names, seed, stream) for rule, stream in rules]
        return tuple(condition for condition in checked if not condition.harmless)

    def streams(self) -> list[str]:
        """The keys of its own draws and of each rule's. None depends on the other rules."""
        streams, taken = [self.stream or "0"], Counter[str]()
        for rule in self.rules:
            own = sha256(rule.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]
            taken[own] += 1
            streams.append(rule.stream or f"{own}-{taken[own]}")
        return streams


def matches(name: str, pattern: str) -> bool:
    """Whether an agent is the one named, or fits a name that holds a `*`."""
    return name == pattern or ("*" in pattern and fnmatchcase(name, pattern))
