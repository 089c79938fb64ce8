"""A strategy of your own in the mechanisms model.

comity run examples/mechanisms/own_strategy.py:WithGenerous --set strategy=generous
"""

from comity.actors.mechanisms import Mechanisms, Strategy, Team


class Generous(Strategy):
    """Takes the quickest mechanism, and hires a team even at a loss, up to an allowance."""

    def __init__(self, mechanisms, allowance):
        self.mechanisms = mechanisms
        self.allowance = allowance

    def scores(self, found):
        return [0.0] + [1 / (1 + mechanism.set_up) for mechanism in self.mechanisms]

    def team(self, found, mechanism, quotes, rate, waiting_rate):
        best = super().team(found, mechanism, quotes, rate, waiting_rate)
        return best and Team(best.surplus + self.allowance, best.longest, best.pay)


class WithGenerous(Mechanisms):
    """The mechanisms model, with one more strategy."""

    allowance: float = 6.0
    """The loss that a generous agent will bear on one task."""

    def own_strategies(self, mechanisms):
        return {"generous": Generous(mechanisms, self.allowance)}
