"""Reynolds's boids: each bird calls out its heading, and steers by the birds that it can see."""

from math import cos, hypot, sin, tau

from pydantic import Field

import comity
from comity import Agent, Content, Message, Model, Plane, System, on


class Flight(Content):
    position: tuple[float, float]
    heading: tuple[float, float]


class Bird(Agent):
    watch = ("heading",)

    def __init__(self, angle, rules):
        self.heading, self.rules, self.seen = (cos(angle), sin(angle)), rules, []

    def on_start(self):
        self.every(1, self.call)

    def call(self):
        self.broadcast("inform", Flight(position=self.position, heading=self.heading))
        self.when_quiet(self.fly)

    @on("inform")
    def see(self, news: Message[Flight]):
        self.seen.append(news.content)

    def fly(self):
        (x, y), (u, v), (cohere, separate, match, room) = self.position, self.heading, self.rules
        for other in self.seen:
            dx, dy = self.space.offset(self.position, other.position)
            pull = cohere - separate if hypot(dx, dy) < room else cohere
            u += (pull * dx + match * other.heading[0]) / len(self.seen)
            v += (pull * dy + match * other.heading[1]) / len(self.seen)
        speed = hypot(u, v)
        self.heading, self.seen = (u / speed, v / speed), []
        self.move_to((x + u / speed, y + v / speed))


class Flocking(Model):
    """Birds that begin with random headings, and form flocks with no leader."""

    birds: int = Field(100, ge=1)
    side: float = Field(100, gt=0)
    vision: float = Field(10, ge=0)
    cohere: float = Field(0.03, description="The pull towards each bird in sight.")
    separate: float = Field(0.015, description="The push away from each one that is too close.")
    match: float = Field(0.05, description="The pull towards their headings.")
    room: float = Field(2, description="A bird nearer than this is too close.")
    steps: int = 300

    def build(self, rng):
        space = Plane(self.side, reach=self.vision, torus=True)
        rules = (self.cohere, self.separate, self.match, self.room)
        birds = {f"bird{n}": Bird(rng.uniform(0, tau), rules) for n in range(self.birds)}
        at = {name: space.random_place(rng) for name in birds}
        return System(birds, steps=self.steps, space=space, at=at)

    @comity.measure
    def alignment(self, agents):
        """The length of the mean heading: 1 if all fly the same way, and near 0 at random."""
        us, vs = zip(*(bird.heading for bird in agents.values()), strict=True)
        return hypot(sum(us), sum(vs)) / len(agents)
