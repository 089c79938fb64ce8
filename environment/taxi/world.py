"""The multi-taxi world. Its rules are pure functions of a state, which the planner shares."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

from ..episodic import EpisodicWorld
from .maze import MOVES, Cell, Maze
from .routes import Route
from .shapes import drawing

PICK, PUT = "pick", "put"
ACTIONS = (*MOVES, PICK, PUT)
STEP_REWARD, DELIVERY_REWARD, MISTAKE_REWARD = -1.0, 20.0, -10.0

#: For each passenger: 0 while waiting, j + 1 aboard taxi j, and −(j + 1) once j has delivered it.
Statuses = tuple[int, ...]
WAITING = 0


class Rules:
    """A maze and its passengers, each an origin and a destination."""

    def __init__(self, maze: Maze, passengers: Sequence[tuple[str, str]], taxis: int) -> None:
        self.maze = maze
        self.origins = [maze.sites[origin] for origin, _ in passengers]
        self.destinations = [maze.sites[destination] for _, destination in passengers]
        self.taxis = taxis

    def act(
        self, taxi: int, cell: Cell, statuses: Statuses, action: str | None
    ) -> tuple[Cell, Statuses, float]:
        """One taxi's action: its cell, the statuses and its reward. With None it stands still."""
        if action == PICK:
            return cell, *_serve(statuses, WAITING, taxi + 1, self.origins, cell, STEP_REWARD)
        if action == PUT:
            return cell, *_serve(
                statuses, taxi + 1, -taxi - 1, self.destinations, cell, DELIVERY_REWARD
            )
        return cell if action is None else self.maze.exits[cell][action], statuses, STEP_REWARD

    def parked(self, statuses: Statuses) -> list[bool]:
        """A taxi that has delivered and is empty is parked, unless all would be while one waits."""
        done = [-n in statuses and n not in statuses for n in range(1, self.taxis + 1)]
        return [False] * self.taxis if all(done) and WAITING in statuses else done


def _serve(
    statuses: Statuses, before: int, after: int, places: list[Cell], cell: Cell, reward: float
) -> tuple[Statuses, float]:
    for passenger, status in enumerate(statuses):
        if status == before and places[passenger] == cell:
            return (*statuses[:passenger], after, *statuses[passenger + 1 :]), reward
    return statuses, MISTAKE_REWARD


class TaxiWorld(EpisodicWorld):
    """A taxi observes its own row and column, and then every passenger's status.

    A move fails with chance `slip`. With `start_among`, each episode draws every taxi's start from
    those cells. `stations` places participants other than taxis, for a network with a range.
    """

    actions = ACTIONS

    def __init__(
        self,
        rules: Rules,
        starts: dict[str, Cell],
        episodes: int,
        cap: int,
        greedy_cap: int,
        *,
        slip: float = 0.0,
        start_among: Sequence[Cell] = (),
        stations: Mapping[str, Cell] | None = None,
    ) -> None:
        super().__init__(list(starts), episodes, cap, greedy_cap)
        self.rules = rules
        self.starts = list(starts.values())
        self.slip = slip
        self.start_among = list(start_among)
        self.stations = dict(stations or {})
        #: In the episodes of learning, like the cumulative reward.
        self.deliveries = 0
        #: The taxis' cells as the last episode began, and after each of its steps.
        self.route: Route = []

    def reset(self) -> None:
        if self.start_among:
            if self.episode == 0:
                # A stream of their own, so that one seed gives every learner the same starts.
                self._start_rng = Random(self.rng.getrandbits(64))
            self.starts = self._start_rng.choices(self.start_among, k=len(self.agents))
        self.cells = list(self.starts)
        self.route = [tuple(self.cells)]
        self.statuses: Statuses = (WAITING,) * len(self.rules.origins)
        self._parked = self.rules.parked(self.statuses)

    def play(self, actions: list[str | None]) -> list[float]:
        before = self.statuses
        rewards = [0.0] * len(actions)
        for taxi, action in enumerate(actions):
            if not self._parked[taxi]:
                if self.slip and action in MOVES and self.rng.random() < self.slip:
                    action = None
                self.cells[taxi], self.statuses, rewards[taxi] = self.rules.act(
                    taxi, self.cells[taxi], self.statuses, action
                )
        if self.episode == self.episodes:
            self.route.append(tuple(self.cells))
        if self.statuses is not before:
            self._parked = self.rules.parked(self.statuses)
            if self.episode < self.episodes:
                self.deliveries += rewards.count(DELIVERY_REWARD)
        return rewards

    def observation(self, agent: int) -> tuple[int, ...]:
        return self.cells[agent] + self.statuses

    def solved(self) -> bool:
        return max(self.statuses) < 0

    def parked(self, agent: int) -> bool:
        return self._parked[agent]

    def results(self) -> dict[str, Any]:
        return {**super().results(), "deliveries": self.deliveries, "route": self.route}

    def positions(self) -> dict[str, tuple[float, ...]]:
        return {**dict(zip(self.agents, self.cells, strict=True)), **self.stations}

    def snapshot(self) -> dict[str, Any]:
        """The episode, the taxis' cells and the passengers' statuses; in step 0, `drawing` too."""
        state: dict[str, Any] = {
            "episode": self.episode,
            "taxis": dict(zip(self.agents, self.cells, strict=True)),
            "passengers": self.statuses,
            "parked": self._parked,
        }
        if getattr(self, "now", None) == 0:  # outside a run, a world has no step
            trips = list(zip(self.rules.origins, self.rules.destinations, strict=True))
            state["drawing"] = drawing(self.rules.maze, trips, self.agents, self.stations)
        return state


class WatchedTaxiWorld(TaxiWorld):
    """The same world, showing what invariants look at. That costs time in every step."""

    watch = ("episode", "cells", "statuses", "deliveries")
