"""The multi-taxi world as a `ParallelEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from ..actors.cvi.model import CvI
from ..environment.taxi.world import ACTIONS, WAITING, TaxiWorld
from ..running.catalog import configure
from .parallel import RENDER_MODES, WorldEnv


class TaxiEnv(WorldEnv[TaxiWorld]):
    """One episode of the taxi world, under the `cvi` model's settings.

    A taxi sees its row and column, each passenger's status, and whether it is parked.
    An action is a place in `TaxiEnv.actions`.

    Args:
        max_steps: The step at which an episode is cut off.
        render_mode: "ansi", "human" or "rgb_array", for `render`.
        **settings: Those of `cvi` that shape the world, such as `maze`, `taxis` and `slip`.
    """

    metadata = {"name": "comity_taxi_v0", "render_modes": RENDER_MODES}  # noqa: RUF012
    actions = ACTIONS

    def __init__(
        self, max_steps: int = 200, render_mode: str | None = None, **settings: Any
    ) -> None:
        # With no collective, the number of taxis is not limited by their joint options.
        model = configure(CvI, {"mode": "individual", **settings})
        assert isinstance(model, CvI)
        world = model.world()
        maze, taxis, passengers = world.rules.maze, len(world.agents), len(model.passengers)
        low = [0, 0, *[-taxis] * passengers, 0]
        high = [maze.height - 1, maze.width - 1, *[taxis] * passengers, 1]
        sight = Box(np.array(low), np.array(high), dtype=np.int64)
        super().__init__(world, world.agents, sight, len(ACTIONS), max_steps, render_mode)

    def _observe(self, agent: str) -> Sequence[float]:
        taxi = self.possible_agents.index(agent)
        return (*self.world.observation(taxi), self.world.parked(taxi))

    def _marks(self) -> list[list[str]]:
        world, maze = self.world, self.world.rules.maze
        marks = [list(":".join(" " * maze.width)) for _ in range(maze.height)]
        for row, column in maze.walls:
            marks[row][2 * column + 1] = "|"
        shown = {cell: name[0] for name, cell in maze.sites.items()}
        for origin, status in zip(world.rules.origins, world.statuses, strict=True):
            if status == WAITING:
                shown[origin] = "*"
        for taxi, cell in enumerate(world.cells, 1):
            shown[cell] = "&" if taxi in world.statuses else "@"
        for (row, column), mark in shown.items():
            marks[row][2 * column] = mark
        return marks

    def _play(self, actions: dict[str, int]) -> tuple[Sequence[float], bool]:
        world = self.world
        rewards = world.play([ACTIONS[actions[n]] if n in actions else None for n in self.agents])
        world.now += 1
        return rewards, world.solved()
