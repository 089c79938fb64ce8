"""Learning which mechanism to use, in any model. Numbers are Excelente-Toledo and Jennings's."""

from collections.abc import Hashable, Iterable
from math import isfinite
from typing import Any, Generic, TypeVar

from ..errors import BadInput, unknown

Choice = TypeVar("Choice", bound=Hashable)


def updated_value(
    value: float, reinforcement: float, best: float, discount: float, tries: float
) -> float:
    """Equation 5, with a step size of 1/tries."""
    return value + (reinforcement + discount * best - value) / tries


def exploration_value(value: float, tries: float, min_tries: int, reward: float) -> float:
    """Equation 6: an action that is little tried looks as good as the whole reward."""
    return reward if tries < min_tries else value


class MechanismChooser(Generic[Choice]):
    """Learns which of some mechanisms pays best in each state. It draws no random numbers.

    Keep one in an agent. Call `choose` when a task turns up, and `learn` once the outcome is
    known. Several choices may be awaiting their outcomes at once.

    Args:
        mechanisms: What there is to choose among, such as names. Ties go to the first.
        min_tries: How many outcomes of a mechanism it wants in a state before it trusts them.
        discount: The weight of the state's best value in each update. At 0, a value is the mean
            of its outcomes.

    Raises:
        BadInput: There is no mechanism, one is listed twice, or a number is out of range.
    """

    def __init__(
        self, mechanisms: Iterable[Choice], min_tries: int = 5, discount: float = 0.0
    ) -> None:
        self.mechanisms = tuple(mechanisms)
        if isinstance(mechanisms, str | set | frozenset) or not self.mechanisms:
            raise BadInput(f"list the mechanisms to choose among, in order; got {mechanisms!r:.80}")
        if len(set(self.mechanisms)) < len(self.mechanisms):
            raise BadInput(f"a mechanism is listed twice in {self.mechanisms!r:.80}")
        if min_tries < 0 or not 0 <= discount < 1:
            raise BadInput("min_tries must be at least 0, and discount at least 0 and below 1")
        self.min_tries = min_tries
        self.discount = discount
        self.values: dict[Hashable, dict[Choice, float]] = {}
        self.tries: dict[Hashable, dict[Choice, float]] = {}

    def scores(self, state: Hashable, reward: float) -> dict[Choice, float]:
        """Score each mechanism by equation 6.

        Args:
            state: What the agent can observe, as a number, a text or a tuple of these.
            reward: The most that the task can bring.

        Returns:
            Each mechanism's learnt value, or `reward` if it has been tried too seldom.
        """
        values, tries, least = self._row(state), self.tries[state], self.min_tries
        return {
            each: exploration_value(values[each], tries[each], least, reward)
            for each in self.mechanisms
        }

    def choose(
        self, state: Hashable, reward: float, among: Iterable[Choice] | None = None
    ) -> Choice:
        """Take the mechanism with the best score.

        Args:
            state: What the agent can observe, as a number, a text or a tuple of these.
            reward: The most that the task can bring. Too low a figure cuts exploring short.
            among: The mechanisms that can be used now, if not all can.

        Returns:
            The first of the best.

        Raises:
            ValueError: `among` is empty, or names an unknown mechanism.
        """
        scores = self.scores(state, reward)
        usable = scores if among is None else set(map(self._known, among))
        if not usable:
            raise ValueError("among is empty, so there is no mechanism to choose")
        return max(filter(usable.__contains__, scores), key=scores.__getitem__)

    def learn(
        self, state: Hashable, mechanism: Choice, reinforcement: float, then: Hashable = None
    ) -> None:
        """Take an outcome, by equation 5.

        Args:
            state: The state in which the mechanism was chosen.
            mechanism: The one that was used.
            reinforcement: What it brought, less what it cost.
            then: The state whose best value is discounted, if it is not `state`.

        Raises:
            ValueError: The mechanism is unknown, or the reinforcement is not finite.
        """
        if not isfinite(reinforcement):
            raise ValueError(f"a reinforcement must be a finite number, not {reinforcement}")
        values, tries = self._row(state), self.tries[state]
        best = max((values if then is None else self._row(then)).values())
        tries[self._known(mechanism)] += 1
        values[mechanism] = updated_value(
            values[mechanism], float(reinforcement), best, self.discount, tries[mechanism]
        )

    def tables(self) -> dict[str, dict[Any, dict[Any, float]]]:
        """Give the live tables. Return them from `Agent.tables`, so that runs save them."""
        return {"q": self.values, "tries": self.tries}

    def _row(self, state: Hashable) -> dict[Choice, float]:
        row = self.values.get(state)
        # A row from an earlier run lacks the mechanisms that were added since.
        if row is None or len(row) < len(self.mechanisms):
            untried = dict.fromkeys(self.mechanisms, 0.0)
            row = self.values[state] = untried | (row or {})
            self.tries[state] = untried | self.tries.get(state, {})
        return row

    def _known(self, mechanism: Choice) -> Choice:
        if mechanism not in self.mechanisms:
            raise ValueError(unknown("mechanism", str(mechanism), list(map(str, self.mechanisms))))
        return mechanism
