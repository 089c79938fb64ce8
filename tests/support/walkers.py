"""A model with watched state and a space."""

import networkx

from comity import Agent, Graph, Grid, Model, System, on


class Walker(Agent):
    """Walks east. The first turns red in step 5, and each turns red when the one before says so."""

    watch = ("colour",)

    def __init__(self, next):
        self.colour, self.next = "green", next

    def on_start(self):
        self.after(1, self.walk)

    def walk(self):
        if self.name == "w-0" and self.now == 5:
            self.redden()
        if hasattr(self, "position"):
            self.move_to((self.position[0] + 1, self.position[1]))
        self.after(1, self.walk)

    @on("inform")
    def hear(self, _):
        self.after(1, self.redden)

    def redden(self):
        self.colour = "red"
        if self.next:
            self.send(self.next, "inform")


class Walk(Model):
    linked: bool = False

    def build(self):
        agents = {f"w-{n}": Walker(f"w-{n + 1}" if n < 3 else None) for n in range(4)}
        if self.linked:
            return System(agents, steps=10, space=Graph(networkx.path_graph(agents)))
        places = {name: (0, row) for row, name in enumerate(agents)}
        return System(agents, steps=10, space=Grid((12, 4), reach=3), at=places)
