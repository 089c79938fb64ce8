"""A model with bulky mail, so that each host's share of the trace goes through the object store."""

import time

import comity

#: Random hexadecimal digits, which no compression brings below half of this.
LOAD = 250_000


class Cargo(comity.Content):
    digits: str


class Hauler(comity.Agent):
    def __init__(self, pause):
        self.pause, self.received = pause, 0

    def on_start(self):
        time.sleep(self.pause)
        for other in self.find(Hauler):
            self.send(other, "inform", Cargo(digits=self.rng.randbytes(LOAD // 2).hex()))
        self.after(1, self.on_start)

    @comity.on("inform")
    def unload(self, message):
        self.received += len(message.content.digits)

    def results(self):
        return {f"{self.name}-received": self.received}


class Freight(comity.Model):
    steps: int = 20
    pause: float = 0.0

    def build(self):
        haulers = {name: Hauler(self.pause) for name in ("ann", "bo", "cy")}
        return comity.System(haulers, steps=self.steps)
