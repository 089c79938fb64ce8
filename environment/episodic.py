"""Worlds that are played in episodes, with one action from each agent in each step."""

from collections.abc import Sequence
from typing import Any

from ..protocol.content import Content
from .contract import Environment


class Observed(Content):
    """What an agent sees as a step opens, and what its last action earned."""

    observation: tuple[int, ...]
    reward: float
    #: A parked agent does not act, and is told only when something that it sees changes.
    parked: bool
    episode: int
    over: bool


class Do(Content):
    """A primitive action. Of several in a step, the last counts, and None is no action."""

    action: str | None


class EpisodicWorld(Environment):
    """Plays `episodes`, and then one more in which the agents should neither explore nor learn.

    An episode's end is told in a step of its own, in which nobody acts. Write `reset`, `play`,
    `observation` and `solved`. A `TwoLayers` model supplies any argument that is left out.

    Args:
        agents: The agents' names, in the order in which the hooks number them.
        episodes: How many episodes there are to learn from.
        cap: The most steps in one of those.
        greedy_cap: The most steps in the last episode.
    """

    #: The actions that `play` knows. If they are listed, hierarchies are checked against them.
    actions: Sequence[str] | None = None

    def __init__(
        self,
        agents: Sequence[str] | None = None,
        episodes: int | None = None,
        cap: int | None = None,
        greedy_cap: int | None = None,
    ) -> None:
        if agents is not None:
            self.agents = list(agents)
        if episodes is not None:
            self.episodes = episodes
        if cap is not None:
            self.cap = cap
        if greedy_cap is not None:
            self.greedy_cap = greedy_cap
        self.episode = 0
        self.episode_steps: list[int] = []
        self.cumulative_reward = 0.0
        self.greedy_steps: int | None = None

    def reset(self) -> None:
        """Set up an episode. It runs before each, and may draw from `self.rng`."""
        raise NotImplementedError

    def play(self, actions: list[str | None]) -> Sequence[float]:
        """Carry out a step. It runs as each step of an episode closes.

        Args:
            actions: Each agent's action, in order, or None where it gave none.

        Returns:
            Each agent's reward, in the same order.
        """
        raise NotImplementedError

    def observation(self, agent: int) -> tuple[int, ...]:
        """Say what an agent sees. It runs for each agent as a step opens.

        Args:
            agent: The agent's place in the order.

        Returns:
            Whole numbers.
        """
        raise NotImplementedError

    def solved(self) -> bool:
        """Say whether the episode's goal has been reached. It runs after each `play`."""
        raise NotImplementedError

    def parked(self, agent: int) -> bool:
        """Say whether an agent is out of play. It runs for each agent as a step opens.

        Args:
            agent: The agent's place in the order.

        Returns:
            True if it should not act. By default none is parked.
        """
        return False

    def start(self) -> None:
        self.reset()
        self.steps = 0
        self.over = False
        self._rewards: Sequence[float] = [0.0] * len(self.agents)
        self._parked_with: list[tuple[int, ...] | None] = [None] * len(self.agents)

    def begin(self) -> None:
        for number, name in enumerate(self.agents):
            observation, parked = tuple(self.observation(number)), bool(self.parked(number))
            if parked and not self.over and observation == self._parked_with[number]:
                continue
            self._parked_with[number] = observation if parked else None
            observed = Observed(
                observation=observation,
                reward=self._rewards[number],
                parked=parked,
                episode=self.episode,
                over=self.over,
            )
            self.tell(name, observed)

    def apply(self, actions: list[tuple[str, Any]]) -> None:
        if self.over:
            self._end_episode()
            return
        chosen = {agent: do.action for agent, do in actions}
        self._rewards = list(map(float, self.play([chosen.get(name) for name in self.agents])))
        if len(self._rewards) != len(self.agents):
            raise ValueError(
                f"{type(self).__name__}.play() gave {len(self._rewards)} rewards "
                f"for {len(self.agents)} agents"
            )
        self.steps += 1
        learning = self.episode < self.episodes
        if learning:
            self.cumulative_reward += sum(self._rewards)
        self.over = bool(self.solved()) or self.steps >= (self.cap if learning else self.greedy_cap)

    def results(self) -> dict[str, Any]:
        return {
            "episode_steps": self.episode_steps,
            "cumulative_reward": self.cumulative_reward,
            "greedy_steps": self.greedy_steps,
        }

    def _end_episode(self) -> None:
        if self.episode == self.episodes:
            self.greedy_steps = self.steps if self.solved() else None
            self.finished = True
            return
        self.episode_steps.append(self.steps)
        self.record("episode_steps", self.steps)
        self.record("cumulative_reward", self.cumulative_reward)
        self.episode += 1
        self.start()
