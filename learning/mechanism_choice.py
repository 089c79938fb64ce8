"""Whether to coordinate, and by which mechanism. Numbers are Excelente-Toledo and Jennings's."""

from bisect import bisect_right
from collections.abc import Collection, Hashable, Sequence
from math import isnan
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from . import bidding
from .chooser import MechanismChooser
from .distances import Cell

#: The action that leaves a task alone. Action n takes the nth mechanism.
DECLINE = 0

Revision = Literal["update", "maximum", "none"]


class Mechanism(NamedTuple):
    """A way to coordinate: the steps that it takes to set up, and its chance of success."""

    set_up: int
    success: float


class Opportunity(Struct, frozen=True):
    """What an agent knows on finding a cooperative task.

    Attributes:
        step: The step of the find.
        cell: Where the task is.
        reward: R, which the task pays.
        helpers: m, the agents that it needs besides the one in charge.
        rate: r, the agent's reward per step so far.
        own_rate: S/D, what specific tasks alone would bring per step.
        ave_dist: The mean distance from the task to all cells.
        ave_dev: The mean extra steps of going by way of the task.
    """

    step: int
    cell: Cell
    reward: float
    helpers: int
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


class Strategy:
    """An agent's decisions. Only `scores` must be written; the rest default to the paper's."""

    def scores(self, found: Opportunity) -> list[float]:
        """Score the actions. It runs when the agent finds a cooperative task.

        Args:
            found: What the agent knows of the task.

        Returns:
            A score for declining, then one for each mechanism. The first of the best is taken.
        """
        raise NotImplementedError(f"{type(self).__name__} has no scores() method")

    def learn(self, found: Opportunity, action: int, reinforcement: float) -> None:
        """Take an action's outcome. It runs when the task is declined, abandoned or settled.

        Args:
            found: What the agent knew when it chose.
            action: 0 if it declined, or else the mechanism's number.
            reinforcement: x of equation 5: the reward kept, less the worth of the time spent.
        """

    def see_bids(self, found: Opportunity, quotes: Collection[bidding.Quote]) -> None:
        """Take note of the bids. It runs when one of the agent's negotiations closes.

        Args:
            found: What the agent knows of the task.
            quotes: Each bidder's name, price and distance.
        """

    def team(
        self,
        found: Opportunity,
        mechanism: Mechanism,
        quotes: Collection[bidding.Quote],
        rate: float,
        waiting_rate: float,
    ) -> bidding.Team | None:
        """Pick a team, by default by equation 4. It runs again if a helper is not to be had.

        Args:
            found: What the agent knows of the task.
            mechanism: The one that it took.
            quotes: Each bidder's name, price and distance.
            rate: r, at the call.
            waiting_rate: q, a helper's pay for a step of waiting.

        Returns:
            The best team, which is hired if its surplus is positive; or None.
        """
        set_up, success = mechanism
        payoff = success * found.reward
        return bidding.best_team(quotes, found.helpers, payoff, rate, set_up, waiting_rate)

    def bid(self, rate: float, own_rate: float, deviation: int, success: float) -> float:
        """Price a deviation, by default by equation 3. It runs when a free agent hears a call.

        Args:
            rate: r, the agent's reward per step so far.
            own_rate: S/D, what specific tasks alone would bring per step.
            deviation: The extra steps of going to its own task by way of this one.
            success: The mechanism's chance of success.

        Returns:
            The price to ask, before any noise.
        """
        return bidding.bid(rate, deviation, success)

    def be_paid(self, success: float, asked: float, received: float) -> None:
        """Take note of a payment. It runs when a helper is told its pay.

        Args:
            success: The mechanism's chance of success.
            asked: What `bid` gave.
            received: What the bid brought in the end, without the pay for waiting.
        """

    def tables(self) -> dict[str, dict[Any, dict[Any, float]]]:
        """Give the live learnt tables by name, for a run to save and `start_from` to fill."""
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
    """rl1, whose state is the cell; with `edges`, rl2, which adds the bin of the expected bids.

    Once rl2 has taken a mechanism, it revises its state with that one's chance of success
    (section 4). `revision` says whether the revised state gets the whole update, enters only
    equation 5's maximum, or is not used.
    """

    def __init__(
        self,
        mechanisms: Sequence[Mechanism],
        min_tries: int,
        discount: float,
        edges: Sequence[float] | None = None,
        revision: Revision = "none",
    ) -> None:
        self.mechanisms = mechanisms
        self.chooser = MechanismChooser(range(1 + len(mechanisms)), min_tries, discount)
        self.edges = edges
        self.revision = revision

    def state(self, found: Opportunity, success: float = 1.0) -> Hashable:
        """The row of the table that a situation falls in, given a chance of success."""
        if self.edges is None:
            return found.cell
        expected_bids = ave_bid(found.helpers, found.rate, found.ave_dev, success)
        return (*found.cell, bisect_right(self.edges, expected_bids))

    def scores(self, found: Opportunity) -> list[float]:
        return list(self.chooser.scores(self.state(found), found.reward).values())

    def learn(self, found: Opportunity, action: int, reinforcement: float) -> None:
        state = revised = self.state(found)
        if action != DECLINE and self.revision != "none":
            revised = self.state(found, self.mechanisms[action - 1].success)
        updated = revised if self.revision == "update" else state
        self.chooser.learn(updated, action, reinforcement, then=revised)

    def tables(self) -> dict[str, dict[Any, dict[Any, float]]]:
        return self.chooser.tables()
