"""What the shipped worlds share as `ParallelEnv`s."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from random import Random
from typing import Any, Generic, TypeVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from ..environment.contract import Environment, connect
from ..errors import BadInput, unknown

World = TypeVar("World", bound=Environment)
ByAgent = dict[str, Any]

RENDER_MODES = ["ansi", "human", "rgb_array"]
#: In a picture: empty cells, walls, agents, what they seek, and any other mark.
_COLOURS = dict.fromkeys(" .:", (245, 245, 245)) | {
    "|": (40, 40, 40),
    "@": (0, 114, 178),
    "&": (0, 158, 115),
    "*": (213, 94, 0),
}
_OTHER_COLOUR = (200, 200, 160)
_PIXELS = 400


class WorldEnv(ParallelEnv, Generic[World]):  # type: ignore[misc]
    """Calls a world's hooks as the runtime would, with no messages. All agents end together."""

    def __init__(
        self,
        world: World,
        agents: Sequence[str],
        sight: Box,
        actions: int,
        max_steps: int,
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None and render_mode not in RENDER_MODES:
            raise BadInput(unknown("render_mode", render_mode, RENDER_MODES))
        self.render_mode = render_mode
        if type(max_steps) is not int or max_steps < 1:
            raise BadInput(f"max_steps must be a whole number from 1, got {max_steps!r}")
        self.possible_agents = list(agents)
        self.agents: list[str] = []
        self.max_steps = max_steps
        self.observation_spaces = {name: deepcopy(sight) for name in agents}
        self.action_spaces = {name: Discrete(actions) for name in agents}
        self._unplayed = world
        self._rng = Random()

    def observation_space(self, agent: str) -> Box:
        """Give what an agent can see.

        Args:
            agent: Its name.
        """
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        """Give what an agent can do.

        Args:
            agent: Its name.
        """
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: object = None) -> tuple[ByAgent, ByAgent]:
        """Begin an episode. With no seed, the last seed's stream goes on.

        Args:
            seed: The seed of the world's draws.
            options: Is ignored.
        """
        if seed is not None:
            self._rng = Random(int(seed))
        self.world = world = deepcopy(self._unplayed)
        self.agents = list(self.possible_agents)
        self._pending = connect(world, 0, self._rng)
        world.start()
        for name in self.agents:
            world.joined(name)
        self._begin_episode()
        self._show()
        return self._observations(), {name: {} for name in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ...]:
        """Play one step. An agent that is left out does nothing.

        Args:
            actions: An action for each agent, by name.
        """
        if not self.agents:
            raise RuntimeError("no episode is under way; call reset()")
        for name, action in actions.items():
            if name not in self.action_spaces:
                raise BadInput(unknown("agent", name, self.action_spaces))
            if not self.action_spaces[name].contains(action):
                raise BadInput(f"{name}: {action!r} is not in {self.action_spaces[name]}")
        rewards, solved = self._play({name: int(action) for name, action in actions.items()})
        self._show()
        observations, agents = self._observations(), self.agents
        cut_off = not solved and self.world.now >= self.max_steps
        if solved or cut_off:
            self.agents = []
        return (
            observations,
            dict(zip(agents, rewards, strict=True)),
            dict.fromkeys(agents, solved),
            dict.fromkeys(agents, cut_off),
            {name: {} for name in agents},
        )

    def render(self) -> Any:
        """Draw the world, in which `@` is an agent, `&` a busy one and `*` what they seek.

        Returns:
            By `render_mode`: text for "ansi", and an image for "rgb_array". With "human" the
            text is printed, as it also is after each step, and with None nothing is drawn.
        """
        if self.render_mode is None:
            return None
        if not hasattr(self, "world"):
            raise RuntimeError("there is nothing to draw yet; call reset()")
        marks = self._marks()
        if self.render_mode == "rgb_array":
            colours = [[_COLOURS.get(mark, _OTHER_COLOUR) for mark in row] for row in marks]
            size = max(1, _PIXELS // max(len(marks), len(marks[0])))
            return np.array(colours, np.uint8).repeat(size, axis=0).repeat(size, axis=1)
        text = "".join("".join(row) + "\n" for row in marks)
        if self.render_mode == "ansi":
            return text
        print(text)
        return None

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

    def _marks(self) -> list[list[str]]:
        """The world as rows of characters."""
        raise NotImplementedError

    def _observations(self) -> ByAgent:
        return {
            name: np.array(self._observe(name), self.observation_spaces[name].dtype)
            for name in self.agents
        }

    def _begin_episode(self) -> None:
        """The world has started, and everyone has joined."""

    def _observe(self, agent: str) -> Sequence[float]:
        raise NotImplementedError

    def _play(self, actions: dict[str, int]) -> tuple[Sequence[float], bool]:
        """Move the world on by a step. Gives the rewards, and whether its goal is reached."""
        raise NotImplementedError
