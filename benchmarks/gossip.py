"""The gossip workload as a comity model. `peers/gossip_rules.py` has its rules."""

from typing import Literal

from peers.gossip_rules import neighbours, next_value

from comity import Agent, Content, Model, System, on


class Level(Content):
    value: int


class Cell(Agent):
    def __init__(self, value, around, work):
        self.value, self.around, self.work, self.heard = value, around, work, 0

    def on_start(self):
        self.tick()

    def tick(self):
        self.value, self.heard = next_value(self.value + self.heard, self.work), 0
        self.send(self.around, "inform", Level(value=self.value))
        self.after(1, self.tick)

    @on("inform")
    def hear(self, message):
        self.heard += message.content.value

    def results(self):
        return {"value": self.value}


class Gossip(Model):
    shape: Literal["torus", "random"] = "torus"
    side: int = 100
    steps: int = 50
    work: int = 0

    def build(self):
        links = neighbours(self.shape, self.side)
        names = [f"cell-{number}" for number in range(len(links))]
        cells = {
            names[number]: Cell(number, tuple(names[other] for other in around), self.work)
            for number, around in enumerate(links)
        }
        return System(cells, steps=self.steps)

    def metrics(self, results):
        return {"checksum": sum(result.get("value", 0) for result in results.values())}
