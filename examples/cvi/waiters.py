"""Abstraction and teamwork in a domain of your own: waiters serve the tables along a terrace.

comity run examples/cvi/waiters.py:Waiters --placement local
"""

from comity.actors.cvi import EpisodicWorld, Option, TeamTask, TwoLayers

LENGTH, TABLES = 12, (0, 3, 8, 11)
MOVES = {"left": -1, "right": 1}


class Terrace(EpisodicWorld):
    """A waiter sees its own cell, and then whether each table has been served."""

    def reset(self):
        self.cells = [5] * len(self.agents)
        self.served = dict.fromkeys(TABLES, 0)

    def play(self, actions):
        for waiter, action in enumerate(actions):
            cell = self.cells[waiter]
            if action == "serve" and cell in self.served:
                self.served[cell] = 1
            self.cells[waiter] = min(max(cell + MOVES.get(action, 0), 0), LENGTH - 1)
        return [-1] * len(actions)

    def observation(self, agent):
        return (self.cells[agent], *self.served.values())

    def solved(self):
        return all(self.served.values())


class Walk(Option):
    def __init__(self, table):
        super().__init__(f"walk({table})", map(Option, MOVES), collective=True, explores=False)
        self.table = table

    def ended(self, observation):
        return observation[0] == self.table

    def state(self, observation):
        return observation[0]


class Serve(TeamTask):
    def __init__(self, table):
        super().__init__(f"table {table}", agents=1)
        self.table = table

    def state(self, agent, observation):
        """Abstraction: all that matters is which table this is, until it has been served."""
        return None if observation[1 + TABLES.index(self.table)] else self.table

    def options(self, agent, observation):
        """Teamwork: only what brings this task on."""
        return ["serve" if observation[0] == self.table else f"walk({self.table})"]


class Waiters(TwoLayers):
    """Two waiters, who cannot see each other, serve four tables."""

    abstraction: bool = True

    def world(self):
        return Terrace()

    def hierarchies(self):
        root = Option("root", [*map(Walk, TABLES), Option("serve")])
        return {"waiter-0": root, "waiter-1": root}

    def tasks(self):
        return [Serve(table) for table in TABLES]
