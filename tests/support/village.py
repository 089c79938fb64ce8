"""A model that uses a space, watched state, services, spawning and measures, all at random."""

import comity
from comity import Agent, Content, Environment, Model, Plane, System, on


class Mood(Content):
    level: int


class Walker(Agent):
    watch = ("level", "met", "east")
    durable = ("met",)

    def __init__(self):
        self.level, self.met = 0, set()

    @property
    def east(self):
        return self.position[0] > 5

    def on_start(self):
        self.every(1, self.walk)

    def walk(self):
        rng, (x, y) = self.rng, self.position
        self.broadcast("inform", Mood(level=self.level))
        self.move_to((x + rng.uniform(-2, 2), y + rng.uniform(-2, 2)))
        self.level += sum(int(x) for x, _ in self.nearby_positions(Walker, reach=2).values())
        self.request(self.find("advice", level=lambda level: level % 2)[:2], within=1, then=len)
        choice = rng.random()
        if choice < 0.3:
            self.offer("advice", level=self.level)
        elif choice < 0.5:
            self.withdraw("advice")
        elif choice < 0.56:
            self.spawn(Walker())
        elif choice < 0.6:
            self.act(Mood(level=self.level))

    @on("inform")
    def hear(self, message):
        self.level = (self.level * 7 + message.content.level + 1) % 101
        self.met.add(message.sender)

    @on("request")
    def advise(self, request):
        self.reply(request, "inform", Mood(level=self.level))

    @on("failure")
    def shrug(self, message):
        pass

    def results(self):
        self.record("last", self.level)
        return {"met": len(self.met)}


class Square(Environment):
    watch = ("crowd",)

    def begin(self):
        self.crowd = len(near := self.near((5, 5)))
        if near:
            self.move(self.rng.choice(near), self.space.random_place(self.rng))

    def apply(self, actions):
        for name, _ in actions:
            self.remove(name)
            self.spawn(Walker(), at=(5, 5))


class Village(Model):
    walkers: int = 6
    steps: int = 15

    def build(self, rng):
        space = Plane(10, reach=3, torus=True)
        walkers = {f"w{number}": Walker() for number in range(self.walkers)}
        at = {name: space.random_place(rng) for name in walkers}
        return System(walkers, Square(), steps=self.steps, space=space, at=at)

    @comity.measure
    def spread(self, agents):
        return agents.environment.crowd + sum(a.position[0] * a.level for a in agents.values())
