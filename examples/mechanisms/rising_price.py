"""A negotiation of your own in the mechanisms model: a rising-price auction.

comity run examples/mechanisms/rising_price.py:WithAuction --set negotiation=rising-price
"""

from comity.actors.mechanisms import Mechanisms, Negotiation


class RisingPrice(Negotiation):
    """The pay on offer rises until enough helpers will take it. All of them get that pay."""

    rounds = 8

    def call(self, found, earlier):
        if earlier and len(earlier[-1]) >= found.helpers:
            return None
        most = found.reward / found.helpers
        return {"price": most * (len(earlier) + 1) / self.rounds}

    def bid(self, terms, cost):
        return terms["price"] if cost <= terms["price"] else None


class WithAuction(Mechanisms):
    """The mechanisms model, with one more negotiation."""

    def own_negotiations(self):
        return {"rising-price": RisingPrice()}
