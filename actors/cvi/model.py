"""The CvI model on the multi-taxi problem: its settings, hierarchies and metrics."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ... import Agent, System, Watched, invariant
from ...environment.taxi.maze import MOVES, STANDARD, Cell, Maze
from ...environment.taxi.planner import best_plan
from ...environment.taxi.routes import route_as_text
from ...environment.taxi.world import PICK, PUT, WAITING, Rules, TaxiWorld, WatchedTaxiWorld
from ...errors import unknown
from ...learning.options import Observation, Option
from ...learning.readings import by_reading
from ...learning.teamwork import TeamTask
from .dispatcher import Dispatcher
from .planning_taxi import PlanningTaxi
from .reports import COLLECTIVE
from .two_layers import TwoLayers, Value

#: The most taxis, and the most passengers, that the planning learner takes.
MAX_PLANNED = 8


class Navigate(Option):
    """Drive to a site. It sees only the taxi's own cell.

    Args:
        site: The site's name. The option is named `navigate(site)`.
        cell: Its row and column.
        **traits: The keyword arguments of `Option`.
    """

    def __init__(self, site: str, cell: Cell, **traits: Any) -> None:
        super().__init__(f"navigate({site})", [Option(move) for move in MOVES], **traits)
        self.cell = tuple(cell)  # a list would never equal an observation

    def ended(self, observation: Observation) -> bool:
        return observation[:2] == self.cell

    def state(self, observation: Observation) -> Hashable:
        return observation[:2]


class Ride(TeamTask):
    """Taking one passenger from its origin to its destination."""

    def __init__(self, passenger: int, trips: Sequence[tuple[str, str]], maze: Maze) -> None:
        super().__init__(f"passenger-{passenger}")
        self.place = 2 + passenger
        self.origin, self.destination = origin, destination = trips[passenger]
        #: Where an observation shows those who would board before this one.
        self.ahead = [2 + n for n, trip in enumerate(trips[:passenger]) if trip[0] == origin]
        self.cells = maze.sites[origin], maze.sites[destination]

    def state(self, agent: int, observation: Observation) -> Hashable:
        status = observation[self.place]
        if status == WAITING:
            queued = any(observation[place] == WAITING for place in self.ahead)
            return self.origin, self.destination, "queued" if queued else "next"
        return self.destination if status > 0 else None

    def options(self, agent: int, observation: Observation) -> tuple[str, ...]:
        status, cell = observation[self.place], observation[:2]
        if status == WAITING:
            return (PICK if cell == self.cells[0] else f"navigate({self.origin})",)
        if status == agent + 1:
            return (PUT if cell == self.cells[1] else f"navigate({self.destination})",)
        return ()


class CvI(TwoLayers):
    """Taxis decide, case by case, whether to choose alone or to ask a collective layer."""

    tables_depend_on = ("learner", "mode", "maze", "passengers")

    learner: Literal["q", "planning"] = "q"
    """The paper's Q-learning, or planning over a learnt model, which uses no step size or ε."""
    root_start: Value = by_reading({"advised": -10.0, "paper": 0.0})
    """The first value of every entry in a taxi's Root table."""
    arrival_bonus: Value = by_reading({"advised": 20.0, "paper": 0.0})
    """What navigate's own table is paid on arrival."""
    navigate_explores: bool = by_reading({"advised": False, "paper": True})
    """Whether moves within navigate are ε-greedy, or only greedy."""
    navigate_alpha: float | None = Field(None, gt=0, le=1)
    """The step size within navigate, if it is not `alpha`."""
    maze: str = STANDARD
    """Rows of cells parted by ':' or by a wall, '|'. A letter names a site."""
    taxis: tuple[tuple[int, int], ...] = Field(((0, 3), (0, 4)), min_length=1, max_length=1000)
    """Each taxi's start, as [row, column] from the top left."""
    passengers: tuple[tuple[str, str], ...] = Field(
        (("B", "Y"), ("Y", "B")), min_length=1, max_length=1000
    )
    """Each as [origin, destination]."""
    slip: float = Field(0.0, ge=0, lt=1)
    """The chance that a move fails, and leaves the taxi where it is."""
    random_starts: bool = False
    """Whether each episode puts the taxis on random cells, in place of those in `taxis`."""
    report_route: bool = False
    """Whether the metrics include greedy_route: each taxi's start and moves in the last episode."""
    check_invariants: bool = False
    """Whether to check passengers and deliveries after each step, which is slow. A hunt does."""

    @field_validator("maze", mode="before")
    @classmethod
    def _takes_rows(cls, given: Any) -> Any:
        listed = isinstance(given, list | tuple) and all(isinstance(row, str) for row in given)
        return "\n".join(given) if listed else given

    @field_validator("maze")
    @classmethod
    def _is_a_map(cls, text: str) -> str:
        Maze(text)
        return text

    @model_validator(mode="after")
    def _fits_the_map(self) -> Self:
        maze = Maze(self.maze)
        for origin, destination in self.passengers:
            for site in (origin, destination):
                if site not in maze.sites:
                    raise ValueError("passengers: " + unknown("site", site, maze.sites))
            if origin == destination:
                raise ValueError(f"passengers: one is bound for {origin}, where it already is")
        for cell in self.taxis:
            if cell not in maze.exits:
                raise ValueError(
                    f"taxis: {list(cell)} is off the map, whose rows are 0 to {maze.height - 1} "
                    f"and columns 0 to {maze.width - 1}"
                )
        first = self.passengers[0][0]
        connected = maze.distances(maze.sites[first])
        places = {f"the site {site}": cell for site, cell in maze.sites.items()}
        for what, cell in {**places, **{f"the taxi at {list(c)}": c for c in self.taxis}}.items():
            if cell not in connected:
                raise ValueError(f"maze: {what} is unreachable from the site {first}")
        return self

    @model_validator(mode="after")
    def _suits_the_learner(self) -> Self:
        if self.learner == "planning":
            if self.abstraction:
                raise ValueError("abstraction: it is for the Q-learner, and not for planning")
            if self.mode == "collective":
                raise ValueError("mode: the planning learner has only 'cvi' and 'individual'")
            if max(len(self.taxis), len(self.passengers)) > MAX_PLANNED:
                raise ValueError(
                    f"learner: planning takes at most {MAX_PLANNED} taxis and as many passengers"
                )
            if type(self).hierarchy is not CvI.hierarchy:
                raise ValueError("learner: planning has options of its own, and takes no hierarchy")
        return self

    def hierarchy(self, taxi: int, maze: Maze) -> Option:
        """Make one taxi's options. Override this for a hierarchy of your own.

        Args:
            taxi: The taxi's number, from 0.
            maze: The map, whose `sites` has each site's cell by its name.

        Returns:
            The root option.
        """
        traits = {
            "alpha": self.navigate_alpha,
            "explores": self.navigate_explores,
            "bonus": self.arrival_bonus,
        }
        navigates = [
            Navigate(site, cell, collective=True, **traits) for site, cell in maze.sites.items()
        ]
        return Option("root", [*navigates, Option(PICK), Option(PUT)], start=self.root_start)

    def hierarchies(self) -> dict[str, Option]:
        maze = Maze(self.maze)
        return {name: self.hierarchy(number, maze) for number, name in enumerate(self._starts())}

    def tasks(self) -> list[TeamTask]:
        maze = Maze(self.maze)
        return [Ride(number, self.passengers, maze) for number in range(len(self.passengers))]

    def world(self) -> TaxiWorld:
        maze = Maze(self.maze)
        return (WatchedTaxiWorld if self.check_invariants else TaxiWorld)(
            Rules(maze, self.passengers, len(self.taxis)),
            self._starts(),
            self.episodes,
            self.episode_cap,
            self.greedy_cap,
            slip=self.slip,
            start_among=sorted(maze.distances(self.taxis[0])) if self.random_starts else (),
            stations={COLLECTIVE: (maze.height // 2, maze.width // 2)},
        )

    def build(self) -> System:
        if self.learner == "q":
            return super().build()
        world = self.world()
        sites, charter = world.rules.maze.sites, self.charter((1,) if self.mode == "cvi" else ())
        agents: dict[str, Agent] = {
            name: PlanningTaxi(number, sites, charter) for number, name in enumerate(world.agents)
        }
        if charter.levels:
            agents[COLLECTIVE] = Dispatcher(list(sites), charter.patience)
        return System(agents, world)

    @invariant
    def passenger_is_in_one_taxi(self, agents: Watched, memory: dict[str, Any]) -> bool:
        """A passenger boards at its origin, and leaves that same taxi only at its destination."""
        world = agents.environment
        if not memory:
            memory["sites"] = Maze(self.maze).sites
        if memory.get("episode") != world.episode:
            memory.update(episode=world.episode, statuses=(WAITING,) * len(self.passengers))
        earlier, memory["statuses"] = memory["statuses"], world.statuses
        for trip, before, now in zip(self.passengers, earlier, world.statuses, strict=True):
            if now != before:
                boarded, delivered = before == WAITING < now, before == -now > WAITING
                site = memory["sites"][trip[delivered]]
                if not (boarded or delivered) or world.cells[abs(now) - 1] != site:
                    return False
        return True

    @invariant
    def reward_is_conserved(self, agents: Watched, memory: dict[int, int]) -> bool:
        """In the episodes of learning, the reward for a delivery is paid once for each."""
        world = agents.environment
        if world.episode < self.episodes:
            # The count so far, under each episode's number; only the last two are needed.
            memory.pop(world.episode - 2, None)
            delivered = sum(status < WAITING for status in world.statuses)
            memory[world.episode] = memory.get(world.episode - 1, 0) + delivered
        return bool(world.deliveries == max(memory.values(), default=0))

    def metrics(self, results: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        metrics = super().metrics(results)
        route = metrics.pop("route")
        if self.report_route:
            metrics["greedy_route"] = route_as_text(route)
        starts = tuple(map(tuple, route[0]))
        return {**metrics, "optimal_steps": _optimal_steps(self.maze, self.passengers, starts)}

    def totals(self, metrics: Mapping[str, Any]) -> dict[str, float]:
        return {"tasks": metrics["deliveries"], "reward": metrics["cumulative_reward"]}

    def _starts(self) -> dict[str, Cell]:
        return {f"taxi-{number}": cell for number, cell in enumerate(self.taxis)}


@lru_cache(maxsize=64)
def _optimal_steps(
    maze: str, passengers: tuple[tuple[str, str], ...], taxis: tuple[Cell, ...]
) -> int | None:
    plan = best_plan(Rules(Maze(maze), passengers, len(taxis)), taxis)
    return None if plan is None else len(plan)
