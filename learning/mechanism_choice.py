"""Whether to coordinate, and by which mechanism. Numbers are Excelente-Toledo and Jennings's."""

from bisect import bisect_right
from collections.abc import Collection, Hashable, Sequence
from math import isnan
from typing import Any, NamedTuple

from msgspec import Struct

from . import bidding
from .distances import Cell

#: The action that leaves a task alone. Action n takes the nth mechanism.
DECLINE = 0


class Mechanism(NamedTuple):
    """A way to coordinate."""

    set_up: int
    success: float


class Opportunity(Struct, frozen=True):
    """What an agent knows on finding a cooperative task."""

    step: int
    cell: Cell
    reward: float
    helpers: int
    #: r, and S/D: the reward per step so far, and what specific tasks alone would bring.
    rate: float
    own_rate: float
    ave_dist: float
    ave_dev: float


def ave_bid(multiplier: int, rate: float, ave_dev: float, success: float) -> float:
    """Equation 1: what the helpers are expected to ask."""
    return multiplier * rate * ave_dev / success


def ave_surplus(found: Opportunity, mechanism: Mechanism, multiplier: int) -> float:
    """Equation 2. The paper prints a plus before the bids, but its own example subtracts."""
    set_up, success = mechanism
    cost = found.rate * (set_up + found.ave_dist)
    return success * found.reward - cost - ave_bid(multiplier, found.rate, found.ave_dev, success)


def updated_value(
    value: float, reinforcement: float, best: float, discount: float, tries: float
) -> float:
    """Equation 5, with a step size of 1/tries."""
    return value + (reinforcement + discount * best - value) / tries


def exploration_value(value: float, tries: float, min_tries: int, reward: float) -> float:
    """Equation 6: an action that is little tried looks as good as the whole reward."""
    return reward if tries < min_tries else value


class Strategy:
    """An agent's decisions. Only `scores` must be written; the rest default to the paper's."""

    def scores(self, found: Opportunity) -> list[float]:
        """A score for declining, then one for each mechanism. The first of the best is taken."""
        raise NotImplementedError(f"{type(self).__name__} has no scores() method")

    def learn(self, found: Opportunity, action: int, reinforcement: float) -> None:
        """Take the outcome of an action, once it is known."""

    def see_bids(self, found: Opportunity, quotes: Collection[bidding.Quote]) -> None:
        """Take the bids that one of its calls has brought."""

    def team(
        self,
        found: Opportunity,
        mechanism: Mechanism,
        quotes: Collection[bidding.Quote],
        rate: float,
        waiting_rate: float,
    ) -> bidding.Team | None:
        """The best team among these bids. It is hired if its surplus is positive."""
        set_up, success = mechanism
        payoff = success * found.reward
        return bidding.best_team(quotes, found.helpers, payoff, rate, set_up, waiting_rate)

    def bid(self, rate: float, own_rate: float, deviation: int, success: float) -> float:
        """The price to ask for a deviation, before any noise."""
        return bidding.bid(rate, deviation, success)

    def be_paid(self, success: float, asked: float, received: float) -> None:
        """Take what a winning bid brought in the end, without the pay for waiting."""

    def tables(self) -> dict[str, dict[Any, dict[Any, float]]]:
        """The live learnt tables, by name."""
        return {}


def checked_scores(strategy: Strategy, found: Opportunity, mechanisms: int) -> list[float]:
    """A strategy's scores as a list, if an action can be chosen by them."""
    given = strategy.scores(found)
    try:
        scores = list(map(float, given))
    except (TypeError, ValueError):
        scores = []
    if not 0 < len(scores) <= 1 + mechanisms or any(map(isnan, scores)):
        raise ValueError(
            f"{type(strategy).__name__}.scores() gave {given!r:.200}; it must give a number for "
            f"declining, and then one for each of the {mechanisms} mechanisms"
        )
    return scores


def check_team(strategy: Strategy, team: object, bidders: Collection[str], helpers: int) -> None:
    """Fail on a team that could never finish the task."""
    if not (
        isinstance(team, bidding.Team)
        and len(team.pay) >= helpers
        and all(map(bidders.__contains__, team.pay))
    ):
        raise ValueError(
            f"{type(strategy).__name__}.team() gave {team!r:.200}; it must give None, or a Team "
            f"that pays at least {helpers} of those who have bid"
        )


class Fixed(Strategy):
    """Always the same action."""

    def __init__(self, action: int) -> None:
        self.action = action

    def scores(self, found: Opportunity) -> list[float]:
        return [0.0] * self.action + [1.0]


class NoLearning(Strategy):
    """nl: the mechanism with the largest expected surplus, if that is positive."""

    def __init__(self, mechanisms: Sequence[Mechanism], times_helpers: bool) -> None:
        self.mechanisms = mechanisms
        self.times_helpers = times_helpers

    def scores(self, found: Opportunity) -> list[float]:
        multiplier = found.helpers if self.times_helpers else 1
        return [0.0] + [ave_surplus(found, mechanism, multiplier) for mechanism in self.mechanisms]


class QLearning(Strategy):
    """rl1, whose state is the cell; with `edges`, rl2, which adds the bin of the expected bids."""

    def __init__(
        self, mechanisms: int, min_tries: int, discount: float, edges: Sequence[float] | None = None
    ) -> None:
        self.actions = range(1 + mechanisms)
        self.min_tries = min_tries
        self.discount = discount
        self.edges = edges
        self.values: dict[Hashable, dict[int, float]] = {}
        self.tries: dict[Hashable, dict[int, float]] = {}

    def state(self, found: Opportunity) -> Hashable:
        """The row of the table that a situation falls in."""
        if self.edges is None:
            return found.cell
        expected_bids = ave_bid(found.helpers, found.rate, found.ave_dev, 1.0)
        return (*found.cell, bisect_right(self.edges, expected_bids))

    def scores(self, found: Opportunity) -> list[float]:
        state = self.state(found)
        if state not in self.values:
            self.values[state] = dict.fromkeys(self.actions, 0.0)
            self.tries[state] = dict.fromkeys(self.actions, 0.0)
        tries, least, reward = self.tries[state], self.min_tries, found.reward
        return [
            exploration_value(value, tries[action], least, reward)
            for action, value in self.values[state].items()
        ]

    def learn(self, found: Opportunity, action: int, reinforcement: float) -> None:
        state = self.state(found)
        values, tries = self.values[state], self.tries[state]
        tries[action] += 1
        values[action] = updated_value(
            values[action], reinforcement, max(values.values()), self.discount, tries[action]
        )

    def tables(self) -> dict[str, dict[Any, dict[Any, float]]]:
        return {"q": self.values, "tries": self.tries}
