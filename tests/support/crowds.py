"""Models with many agents, for looking at in the viewer."""

from comity import Agent, Content, Environment, Model, System, on


class Caller(Agent):
    """Informs one other agent in each of its steps."""

    def __init__(self, to, steps):
        self.to, self.steps = to, steps

    def on_start(self):
        if self.now in self.steps:
            self.send(self.to, "inform")
        self.after(1, self.on_start)

    @on("inform")
    def hear(self, _):
        pass


class Floor(Environment):
    def __init__(self, width, count, shapes):
        self.width, self.count, self.shapes = width, count, shapes

    def positions(self):
        return {f"n-{n}": (n % self.width, n // self.width) for n in range(self.count)}

    def snapshot(self):
        return {**super().snapshot(), "shapes": self.shapes}


class Rings(Model):
    """Rings of agents, one ring to a row of the floor. With `turns`, each has ten steps to talk."""

    sizes: tuple[int, ...] = (24,)
    turns: bool = False
    shapes: tuple[dict, ...] = ()
    steps: int = 2

    def build(self):
        agents = {}
        for ring, size in enumerate(self.sizes):
            first = len(agents)
            steps = range(10 * ring, 10 * ring + 10) if self.turns else range(self.steps)
            for n in range(size):
                agents[f"n-{first + n}"] = Caller(f"n-{first + (n + 1) % size}", steps)
        return System(agents, Floor(self.sizes[0], len(agents), self.shapes), steps=self.steps)


class Learner(Agent):
    """Its reward falls if it is one of the first six, and else rises."""

    def __init__(self, number):
        self.slope = -1 if number < 6 else 1

    def on_start(self):
        self.record("reward", 100_000.25 + self.slope * self.now)
        self.record("loss", float("nan") if self.now else 1.0)
        late = {"late": {"deep": self.now}} if self.now > 5 else {}
        self.decided("pick", q=self.now or None, **late)
        self.after(1, self.on_start)


class Deliver(Content):
    pass


class Courier(Agent):
    def on_start(self):
        self.act(Deliver())
        self.after(10, self.on_start)


class Depot(Environment):
    delivered = 0

    def apply(self, actions):
        self.delivered += len(actions)

    def snapshot(self):
        return {"delivered": self.delivered}
