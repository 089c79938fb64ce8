"""Each participant runs as a copy, which its own lambdas must follow."""

from shortcuts import play

from comity import Agent


class Keeper(Agent):
    def __init__(self, ticket):
        self.ticket = ticket
        self.stock, self.seen = 0, []
        self.rules = {"closure": lambda: self.stock, "default": lambda me=self: me.stock}
        self.note = self.seen.append

    def on_start(self):
        self.stock = 10
        self.note(self.ticket(2))
        self.seen += [rule() for rule in self.rules.values()]


def test_functions_follow_the_copy_and_share_nothing():
    issued = []

    def ticket(more):
        issued.append(more)
        return ticket(more - 1) if more else len(issued)

    agents, _ = play({name: Keeper(ticket) for name in "ab"})
    assert [agent.seen for agent in agents.values()] == [[3, 10, 10]] * 2
    assert issued == []
