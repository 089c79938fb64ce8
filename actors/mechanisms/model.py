"""The mechanisms model's settings, and the system that they describe."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from math import isclose
from numbers import Integral
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ... import Model, System, Watched, invariant
from ...environment.tasks.world import TaskTerms, TaskWorld
from ...errors import unknown
from ...learning.adaptive import Adaptive
from ...learning.mechanism_choice import Fixed, Mechanism, NoLearning, QLearning, Revision, Strategy
from ...learning.readings import by_reading
from .negotiation import SEALED, Negotiation
from .watched import WatchedWorker, WatchedWorld
from .worker import Knowledge, Worker

Count = Annotated[int, Field(ge=1, le=100_000)]
Supply = Annotated[int, Field(ge=0, le=100_000)]
Side = Annotated[int, Field(ge=1, le=1000)]
Amount = Annotated[float, Field(ge=0, le=1e12)]
Helpers = Count | tuple[Count, Count]


class Change(BaseModel):
    """Settings that take new values as a step opens."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    step: int = Field(ge=1)
    specific_reward: Amount | None = None
    cooperative_reward: Amount | None = None
    tasks: Supply | None = None
    helpers: Helpers | None = None
    agents: Count | None = None


class Mechanisms(Model):
    """Agents that find a task too big for one choose whether to coordinate, and how."""

    tables_depend_on = ("strategy", "grid", "mechanisms", "bid_bins")

    reading: Literal["calibrated", "printed"] = "calibrated"
    """Whose defaults to use: those fitted to the paper's tables, or its text as printed."""
    strategy: str | int | tuple[str | int, ...] = "nl"
    """nl, rl1, rl2, adaptive or a mechanism's number (0 declines); or a list of one each."""
    scenario: Literal[1, 2] = 1
    """In scenario 2 each bid is multiplied by a draw from bid_noise."""
    steps: int = Field(500_000, ge=1)
    """How long the run is."""
    agents: Count = 5
    """How many agents there are."""
    grid: tuple[Side, Side] = (10, 10)
    """The width and the height."""
    tasks: Supply = 3
    """How many cooperative tasks there are at a time."""
    specific_reward: Amount = 1.0
    """S: what an agent's own task pays."""
    cooperative_reward: Amount = 20.0
    """R: what a cooperative task pays."""
    mechanisms: tuple[
        tuple[Annotated[int, Field(ge=0, le=10**9)], Annotated[float, Field(ge=1e-6, le=1)]], ...
    ] = Field(((1, 0.6), (15, 0.7), (30, 0.8), (45, 0.9), (60, 1.0)), min_length=1)
    """Each as [set-up steps, chance of success]."""
    negotiation: str | tuple[str, ...] = SEALED
    """How prices are settled: one name for all mechanisms, or a list of one each."""
    helpers: Helpers = by_reading({"calibrated": 3, "printed": (1, 3)})
    """m, besides the agent in charge: a number, or [least, most] to draw from for each task."""
    expected_bids: Literal["one", "each"] = by_reading({"calibrated": "one", "printed": "each"})
    """Whether equation 1 counts one average bid, or one for each helper."""
    payoff: Literal["expected", "drawn"] = by_reading(
        {"calibrated": "expected", "printed": "drawn"}
    )
    """A finished task pays p·R, or R with probability p."""
    helpers_paid: Literal["always", "on-success"] = by_reading(
        {"calibrated": "always", "printed": "on-success"}
    )
    """Whether helpers are paid when a drawn payoff fails."""
    waiting_rate: Amount = 1.0
    """q: a helper's pay for each step that it waits for the others. Fitted."""
    bid_noise: tuple[Amount, Amount] = (1.0, 3.0)
    """The range of the factor on bids in scenario 2. Fitted."""
    min_tries: int = Field(5, ge=0)
    """N_e: how often a learner tries each action in each state. Fitted."""
    discount: float = Field(0.01, ge=0, lt=1)
    """The weight of the state's best value in equation 5."""
    bid_bins: tuple[float, ...] = (1.84, 2.64)
    """The edges by which rl2 bins the expected bids."""
    revision: Revision = "update"
    """Where rl2's state, revised by the chosen mechanism's chance of success, counts. Fitted."""
    patience: int | None = Field(None, ge=0, le=1_000_000)
    """The steps that a caller waits for answers. Unless set, the network's longest round trip."""
    changes: tuple[Change, ...] = ()
    """Each a step, and new specific_reward, cooperative_reward, tasks, helpers or agents."""
    check_invariants: bool = False
    """Whether to check rewards and contracts after each step, which is slow. A hunt does."""

    @field_validator("grid")
    @classmethod
    def _has_room_to_move(cls, grid: tuple[int, int]) -> tuple[int, int]:
        if grid == (1, 1):
            raise ValueError("needs at least two cells")
        return grid

    @field_validator("bid_noise", "bid_bins")
    @classmethod
    def _rises(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if list(values) != sorted(values):
            raise ValueError(f"{list(values)} must be in rising order")
        return values

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        helpers, agents, tasks = self.helpers, self.agents, self.tasks
        for change in (None, *self._changes()):
            when = ""
            if change is not None:
                helpers, agents = change.helpers or helpers, change.agents or agents
                tasks = tasks if change.tasks is None else change.tasks
                when = f" from step {change.step}"
                if change.step >= self.steps:
                    raise ValueError(f"changes: step {change.step} is past the run's last")
            least, most = _span(helpers)
            if least > most:
                raise ValueError(f"helpers: [{least}, {most}] must be [least, most]")
            if tasks and most >= agents:
                raise ValueError(
                    f"helpers: a task that needs {most} besides the agent in charge takes at "
                    f"least {most + 1} agents, and there are {agents}{when}"
                )
        if len({change.step for change in self.changes}) < len(self.changes):
            raise ValueError("changes: two have the same step; put them in one table")
        self._check_strategies()
        self._check_negotiations()
        return self

    def build(self) -> System:
        mechanisms = self._mechanisms()
        noise = self.bid_noise if self.scenario == 2 else None
        joins, leaves = self._comings_and_goings()
        patience, memory = self._waits(len(joins))
        ways = self._negotiations()
        own = {name: way for name, way in self.own_negotiations().items() if name in ways}
        knowledge = Knowledge(
            self.grid, mechanisms, self.waiting_rate, noise, patience, memory, ways
        )
        named = self._named_strategies()
        watched = self.check_invariants
        workers = {
            name: (WatchedWorker if watched else Worker)(
                Fixed(choice) if isinstance(choice, int) else deepcopy(named[choice]),
                knowledge,
                deepcopy(own),
            )
            for name, choice in zip(joins, self._strategies(len(joins)), strict=True)
        }
        rewards = self.specific_reward, self.cooperative_reward
        world = (WatchedWorld if watched else TaskWorld)(
            self.grid,
            TaskTerms(*rewards, self.tasks, _span(self.helpers)),
            changes=dict(self._changes_to_terms()),
            outcome_drawn=self.payoff == "drawn",
            always_pay=self.helpers_paid == "always",
            sample=max(1, self.steps // 100),
            patience=patience * max((way.rounds for way in own.values()), default=1),
        )
        return System(workers, world, self.steps, joins, leaves)

    @invariant
    def reward_is_conserved(self, agents: Watched) -> bool:
        """What agents have got from cooperative tasks adds up to what those tasks paid."""
        in_charge, helping = agents.environment.earned
        rounding = 1e-9 * (abs(in_charge) + abs(helping))
        return isclose(in_charge + helping, agents.environment.paid_out, abs_tol=rounding)

    @invariant
    def helper_holds_one_contract(self, agents: Watched) -> bool:
        """Nobody is in two open contracts, or takes itself for both a helper and in charge."""
        teams = agents.environment.teams
        bound = [name for owner, helpers in teams.items() for name in (owner, *helpers)]
        torn = any(agent.helping and agent.in_charge for agent in agents.values())
        return len(bound) == len(set(bound)) and not torn

    def metrics(self, results: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        """Where the agents' strategies differ, `au_of` has the mean `au` of each strategy."""
        metrics = dict(super().metrics(results))
        by_agent, names = metrics.pop("by_agent"), self._comings_and_goings()[0]
        rewards: dict[str, list[float]] = {}
        for name, choice in zip(names, self._strategies(len(names)), strict=True):
            rewards.setdefault(str(choice), []).append(by_agent[name])
        if len(rewards) > 1:
            metrics["au_of"] = {choice: fmean(each) for choice, each in rewards.items()}
        return metrics

    def totals(self, metrics: Mapping[str, Any]) -> dict[str, float]:
        agents = len(self._comings_and_goings()[0])
        return {"tasks": round(metrics["tct"] * agents), "reward": metrics["au"] * agents}

    def own_strategies(self, mechanisms: tuple[Mechanism, ...]) -> Mapping[str, Strategy]:
        """Override this to add strategies. It runs when settings are checked, and at the build.

        Args:
            mechanisms: The model's mechanisms.

        Returns:
            Strategies by the names that the setting `strategy` takes. Each agent gets a copy.
        """
        return {}

    def own_negotiations(self) -> Mapping[str, Negotiation]:
        """Override this to add negotiations. It runs when settings are checked, and at the build.

        Returns:
            Negotiations by the names that the setting `negotiation` takes. Each agent gets a copy.
        """
        return {}

    def _negotiations(self) -> tuple[str, ...]:
        given = self.negotiation
        return given if isinstance(given, tuple) else (given,) * len(self.mechanisms)

    def _check_negotiations(self) -> None:
        names, own = self._negotiations(), self.own_negotiations()
        if len(names) != len(self.mechanisms):
            raise ValueError(
                f"negotiation: the list has {len(names)} for {len(self.mechanisms)} mechanisms"
            )
        for name, way in own.items():
            if name == SEALED:
                raise ValueError(f"own_negotiations: {name} is the paper's; take another name")
            if not isinstance(way, Negotiation):
                raise ValueError(f"own_negotiations: {name} is {way!r}, not a Negotiation instance")
            if not (isinstance(way.rounds, Integral) and way.rounds >= 1):
                raise ValueError(f"own_negotiations: {name} needs a whole number of rounds from 1")
        for name in names:
            if name != SEALED and name not in own:
                raise ValueError(unknown("negotiation", name, [SEALED, *own]))

    def _mechanisms(self) -> tuple[Mechanism, ...]:
        return tuple(Mechanism(*pair) for pair in self.mechanisms)

    def _named_strategies(self) -> dict[str, Strategy]:
        mechanisms = self._mechanisms()
        learning = (mechanisms, self.min_tries, self.discount)
        return {
            "nl": NoLearning(mechanisms, times_helpers=self.expected_bids == "each"),
            "rl1": QLearning(*learning),
            "rl2": QLearning(*learning, edges=self.bid_bins, revision=self.revision),
            "adaptive": Adaptive(mechanisms),
            **self.own_strategies(mechanisms),
        }

    def _waits(self, agents: int) -> tuple[int, int | None]:
        round_trip = self.network.round_trip
        patience = round_trip if self.patience is None else self.patience
        longest_contract = (agents + 2) * max(patience, round_trip) + sum(self.grid)
        return patience, longest_contract if self.network.lasting else None

    def _strategies(self, agents: int) -> tuple[str | int, ...]:
        return self.strategy if isinstance(self.strategy, tuple) else (self.strategy,) * agents

    def _check_strategies(self) -> None:
        agents = len(self._comings_and_goings()[0])
        strategies = self._strategies(agents)
        if len(strategies) != agents:
            raise ValueError(f"strategy: the list has {len(strategies)} for {agents} agents")
        known = self._named_strategies()
        for name, strategy in known.items():
            if not isinstance(strategy, Strategy):
                raise ValueError(f"own_strategies: {name} is {strategy!r}, not a Strategy instance")
        for choice in dict.fromkeys(strategies):
            if isinstance(choice, str) and choice not in known:
                raise ValueError(unknown("strategy", choice, known))
            if isinstance(choice, int) and not 0 <= choice <= len(self.mechanisms):
                raise ValueError(
                    f"strategy: there is no mechanism {choice}; "
                    f"use 1 to {len(self.mechanisms)}, or 0 to decline"
                )

    def _changes(self) -> list[Change]:
        return sorted(self.changes, key=lambda change: change.step)

    def _changes_to_terms(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for change in self._changes():
            terms = change.model_dump(exclude={"step", "agents"}, exclude_none=True)
            if change.helpers is not None:
                terms["helpers"] = _span(change.helpers)
            yield change.step, terms

    def _comings_and_goings(self) -> tuple[dict[str, int], dict[str, int]]:
        joins: dict[str, int] = {}
        leaves: dict[str, int] = {}
        present: list[str] = []
        sizes = [(change.step, change.agents) for change in self._changes() if change.agents]
        for step, size in [(0, self.agents), *sizes]:
            while len(present) < size:
                present.append(f"agent-{len(joins)}")
                joins[present[-1]] = step
            while len(present) > size:
                leaves[present.pop()] = step
        return joins, leaves


def _span(helpers: int | tuple[int, int]) -> tuple[int, int]:
    return (helpers, helpers) if isinstance(helpers, int) else helpers
