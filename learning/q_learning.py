"""Tabular Q-learning."""

from collections.abc import Hashable, Iterable, Mapping
from random import Random
from typing import Any, TypeVar

Action = TypeVar("Action")

_UNVISITED: Mapping[Any, float] = {}


class QTable:
    """Action values that begin at `start`. It holds only the entries that have been updated."""

    def __init__(self, start: float, alpha: float) -> None:
        self.start = start
        self.alpha = alpha
        self.rows: dict[Hashable, dict[Any, float]] = {}

    def value(self, state: Hashable, action: Hashable) -> float:
        """The value of one action in a state."""
        return self.rows.get(state, _UNVISITED).get(action, self.start)

    def values(self, state: Hashable, actions: Iterable[Action]) -> dict[Action, float]:
        """The values of some actions in a state."""
        row, start = self.rows.get(state, _UNVISITED), self.start
        return {action: row.get(action, start) for action in actions}

    def update(self, state: Hashable, action: Hashable, target: float) -> None:
        """Q += alpha·(target − Q)."""
        row = self.rows.setdefault(state, {})
        value = row.get(action, self.start)
        row[action] = value + self.alpha * (target - value)


def epsilon_greedy(values: Mapping[Action, float], epsilon: float, rng: Random) -> Action:
    """Any action with probability epsilon, and otherwise one of the best, uniformly."""
    if epsilon and rng.random() < epsilon:
        return rng.choice(list(values))
    best = max(values.values())
    ties = [action for action, value in values.items() if value == best]
    return ties[0] if len(ties) == 1 else rng.choice(ties)


def exploration_rate(epsilon: float, episode: int, episodes: int) -> float:
    """Steady for two thirds of the episodes, then 0.004 less every third; 0 once they are over."""
    if episode >= episodes:
        return 0.0
    return max(0.0, epsilon - 0.004 * (max(0, episode - 2 * episodes // 3) // 3))
