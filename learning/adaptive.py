"""A learner for what the paper leaves open: which teams to accept, and what to bid.

Pay only moves reward between agents; what cooperation really costs is their time. So this learner
prices every step, its own or a helper's, at what the step would earn from specific tasks. That
rate does not depend on any pay, so prices cannot feed on themselves.
"""

from collections.abc import Collection, Sequence
from typing import Any

from . import bidding
from .mechanism_choice import DECLINE, Mechanism, Opportunity, Strategy

#: How many recent calls, finds or payments each estimate rests on.
MEMORY = 50


def running_mean(mean: float, value: float, count: float) -> float:
    """The mean with its `count`th value in. Past `MEMORY` values, the older ones fade."""
    return mean + (value - mean) / min(count, MEMORY)


def gain_per_step(
    mechanism: Mechanism,
    reward: float,
    costs: Collection[float],
    calls: float,
    rate: float,
    gap: float,
) -> float:
    """What a mechanism would have added per step, had it been used in some earlier calls.

    `costs` are those of the best team in each call that had one. Finds come `gap` steps apart.
    """
    set_up, success = mechanism
    payoff = success * reward
    gain = sum([payoff - cost for cost in costs if cost < payoff]) / calls
    return (gain - rate * set_up) / (gap + set_up)


class Adaptive(Strategy):
    """Hires a team that beats what it has learnt to expect, and bids what a detour costs it."""

    def __init__(self, mechanisms: Sequence[Mechanism]) -> None:
        self.mechanisms = mechanisms
        #: By the number of helpers: the best team's cost in recent calls, by place in a ring.
        self.costs: dict[int, dict[int, float]] = {}
        #: By the number of helpers: the finds and the calls so far.
        self.counts: dict[int, dict[str, float]] = {}
        #: Running means, each with its count: the "gap" between finds, less any set-up, and for
        #: each chance of success the pay that comes for each unit asked.
        self.means: dict[str | float, dict[str, float]] = {}
        self.searching_since: int | None = None

    def scores(self, found: Opportunity) -> list[float]:
        if self.searching_since is not None:
            self._observe("gap", found.step - self.searching_since)
        counts = self.counts.setdefault(found.helpers, {"finds": 0.0, "calls": 0.0})
        counts["finds"] += 1
        if counts["calls"] ** 2 < counts["finds"]:
            # It calls at least √n times in n finds, by the quickest way, to keep seeing bids.
            quickest = min(self.mechanisms, key=lambda way: (way.set_up, -way.success))
            return [0.0] + [float(way is quickest) for way in self.mechanisms]
        return [0.0] + [self._gain_per_step(found, way) for way in self.mechanisms]

    def learn(self, found: Opportunity, action: int, reinforcement: float) -> None:
        set_up = 0 if action == DECLINE else self.mechanisms[action - 1].set_up
        self.searching_since = found.step + set_up

    def see_bids(self, found: Opportunity, quotes: Collection[bidding.Quote]) -> None:
        counts, costs = self.counts[found.helpers], self.costs.setdefault(found.helpers, {})
        place = int(counts["calls"]) % MEMORY
        counts["calls"] += 1
        if team := _cheapest_in_time(found, quotes, payoff=0.0):
            costs[place] = -team.surplus
        else:
            costs.pop(place, None)

    def team(
        self,
        found: Opportunity,
        mechanism: Mechanism,
        quotes: Collection[bidding.Quote],
        rate: float,
        waiting_rate: float,
    ) -> bidding.Team | None:
        team = _cheapest_in_time(found, quotes, mechanism.success * found.reward)
        if team is None:
            return None
        members = [quote for quote in quotes if quote[0] in team.pay]
        agreed = bidding.team_of(members, 0.0, rate, 0, waiting_rate)
        # While it waits for this team it finds no other, so a team must beat what those bring.
        forgone = max(self._gain_per_step(found, mechanism), 0.0) * team.longest
        return bidding.Team(team.surplus - forgone, team.longest, agreed.pay)

    def bid(self, rate: float, own_rate: float, deviation: int, success: float) -> float:
        # Equation 3's allowance for failure is the first guess, and the most that it asks.
        return own_rate * deviation / max(self._mean(success, success), success)

    def be_paid(self, success: float, asked: float, received: float) -> None:
        if asked > 0:
            self._observe(success, received / asked)

    def tables(self) -> dict[str, dict[Any, dict[Any, float]]]:
        return {"team costs": self.costs, "counts": self.counts, "means": self.means}

    def _gain_per_step(self, found: Opportunity, mechanism: Mechanism) -> float:
        calls = min(self.counts.get(found.helpers, {}).get("calls", 0.0), MEMORY)
        if not calls:
            return 0.0
        costs, gap = self.costs.get(found.helpers, {}).values(), max(self._mean("gap", 1.0), 1.0)
        return gain_per_step(mechanism, found.reward, costs, calls, found.own_rate, gap)

    def _mean(self, of: str | float, at_first: float) -> float:
        return self.means[of]["mean"] if of in self.means else at_first

    def _observe(self, of: str | float, value: float) -> None:
        row = self.means.setdefault(of, {"mean": 0.0, "count": 0.0})
        row["count"] += 1
        row["mean"] = running_mean(row["mean"], value, row["count"])


def _cheapest_in_time(
    found: Opportunity, quotes: Collection[bidding.Quote], payoff: float
) -> bidding.Team | None:
    """Equation 4 with waiting at its cost, not its pay, and without the set-up, which is spent."""
    return bidding.best_team(quotes, found.helpers, payoff, found.own_rate, 0, found.own_rate)
