"""How a task's owner hires helpers: the contract net, with commitment, release, arrival and pay."""

from collections.abc import Collection, Mapping, Sequence

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from ... import Content, Protocol
from ...learning.bidding import Quote
from ...learning.mechanism_choice import Opportunity

#: The name of the paper's own negotiation.
SEALED = "sealed-bid"

_NUMBERS = TypeAdapter(dict[str, FiniteFloat])

HIRING = Protocol(
    "mechanisms-hiring",
    [
        ("start", "initiator", "propose", "called"),
        ("called", "participant", "refuse", "refused"),
        ("called", "participant", "bid", "offered"),
        ("offered", "initiator", "reject-proposal", "rejected"),
        ("offered", "initiator", "accept-proposal", "awarded"),
        ("awarded", "participant", "failure", "unavailable"),
        ("awarded", "participant", "agree", "committed"),
        ("committed", "initiator", "accept-proposal", "awarded"),
        ("committed", "participant", "inform", "arrived"),
        # Only under delay can a helper arrive before its team is final.
        ("arrived", "initiator", "accept-proposal", "awarded"),
        ("arrived", "initiator", "inform", "paid"),
    ],
    late={"bid": "reject-proposal", "agree": "cancel"},
)


class Call(Content):
    """Who will help with the task here, under a mechanism with this chance of success?"""

    at: tuple[int, int]
    success: float


class Round(Call):
    """A call in a negotiation of the user's own, with its terms."""

    negotiation: str
    terms: tuple[tuple[str, float], ...]


class Bid(Content):
    price: float
    distance: int


class Award(Content):
    """The pay is the bid, and the waiting rate for each step until the last helper arrives."""

    due: int
    waiting_rate: float


class Pay(Content):
    amount: float


class Negotiation:
    """How a mechanism settles its helpers' prices: by rounds of calls, each answered by bids.

    As it stands, it is the paper's single round of sealed bids. Override any of the methods.
    The messages, deadlines, awards and pay are dealt with for you. Each agent gets a copy.

    Attributes:
        rounds: The most calls for one task. On a network with delay, each takes a round trip.
    """

    rounds = 1

    def call(
        self, found: Opportunity, earlier: Sequence[Collection[Quote]]
    ) -> Mapping[str, float] | None:
        """Set the terms of the next call. It runs in the agent in charge, before each round.

        Args:
            found: What the agent knows of the task.
            earlier: The bids of each round so far. A bid is a name, a price and a distance.

        Returns:
            Numbers by name, for the bidders to see; or None to close with the last round's bids.
            The bids of earlier rounds are rejected.
        """
        return {}

    def bid(self, terms: Mapping[str, float], cost: float) -> float | None:
        """Answer a call. It runs in each free agent that hears one.

        Args:
            terms: What `call` gave.
            cost: What this agent would ask in a sealed bid: its strategy's price, with any noise.

        Returns:
            The price to bid, or None to refuse.
        """
        return cost

    def close(self, found: Opportunity, quotes: Collection[Quote]) -> Mapping[str, float]:
        """Set the prices. It runs in the agent in charge, after the last round.

        Args:
            found: What the agent knows of the task.
            quotes: The last round's bids, each a name, a price and a distance.

        Returns:
            The price of each bidder who may be hired. The strategy picks its team from these.
        """
        return {name: price for name, price, _ in quotes}


def next_terms(
    negotiation: Negotiation, found: Opportunity, earlier: Sequence[Collection[Quote]]
) -> tuple[tuple[str, float], ...] | None:
    """The terms of a negotiation's next round, or None if it is over."""
    if len(earlier) >= negotiation.rounds:
        return None
    terms = negotiation.call(found, earlier)
    if terms is None and earlier:
        return None
    wanted = "a dict of finite numbers, or None once there has been a round"
    return tuple(_numbers(negotiation, "call", terms, wanted).items())


def closing_quotes(
    negotiation: Negotiation, found: Opportunity, quotes: Mapping[str, Quote]
) -> dict[str, Quote]:
    """The last round's bids that may be accepted, at the prices that the negotiation sets."""
    given, wanted = negotiation.close(found, list(quotes.values())), "a dict of bidders' prices"
    prices = _numbers(negotiation, "close", given, wanted)
    if strangers := [name for name in prices if name not in quotes]:
        raise ValueError(
            f"{type(negotiation).__name__}.close() gave a price for {strangers[0]}, "
            "who did not bid in the last round"
        )
    return {name: (name, prices[name], away) for name, _, away in quotes.values() if name in prices}


def _numbers(negotiation: Negotiation, method: str, given: object, wanted: str) -> dict[str, float]:
    try:
        return _NUMBERS.validate_python(given)
    except ValidationError:
        raise ValueError(
            f"{type(negotiation).__name__}.{method}() gave {given!r:.200}; it must give {wanted}"
        ) from None
