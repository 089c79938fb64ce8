"""Wolves eat sheep and sheep eat grass, on a grid whose edges are joined."""

from pydantic import Field

import comity
from comity import Agent, Content, Environment, Grid, Model, System, on


class Graze(Content):
    cell: tuple[int, int]


class Grass(Content):
    """A mouthful."""


class Animal(Agent):
    def __init__(self, energy, gain, fertility):
        self.energy, self.gain, self.fertility = energy, gain, fertility

    def on_start(self):
        self.every(1, self.live)

    def live(self):
        if self.energy < 0:
            self.leave()
            return
        self.forage()
        self.move_to(self.rng.choice(self.space.around(self.position)))
        self.energy -= 1
        if self.rng.random() < self.fertility:
            self.energy /= 2
            self.spawn(type(self)(self.energy, self.gain, self.fertility))

    @on("inform")
    def eat(self, food):
        self.energy += self.gain


class Sheep(Animal):
    eaten = False

    def forage(self):
        self.act(Graze(cell=self.position))

    @on("request")
    def be_caught(self, attack):
        """Of several wolves in its cell, only the first gets a meal."""
        self.reply(attack, "refuse" if self.eaten else "inform")
        self.eaten = True
        self.leave()


class Wolf(Animal):
    def forage(self):
        if prey := self.nearby(Sheep):
            self.request(self.rng.choice(prey))

    @on("refuse")
    def go_hungry(self, refusal):
        pass


class Meadow(Environment):
    def __init__(self, regrowth, grown_at):
        self.regrowth, self.grown_at = regrowth, grown_at

    def receive(self, sheep, graze):
        if self.grown_at[graze.cell] <= self.now:
            self.grown_at[graze.cell] = self.now + self.regrowth
            self.tell(sheep, Grass())


class WolvesAndSheep(Model):
    """Predators and their prey, whose numbers rise and fall in turn."""

    side: int = Field(50, ge=2)
    sheep: int = Field(150, ge=0)
    wolves: int = Field(50, ge=0)
    regrowth: int = Field(20, ge=1, description="The steps that grass takes to grow again.")
    steps: int = 400

    def build(self, rng):
        space = Grid(self.side, reach=0, torus=True)
        animals = {f"sheep{n}": Sheep(rng.uniform(0, 8), 4, 0.04) for n in range(self.sheep)}
        animals |= {f"wolf{n}": Wolf(rng.uniform(0, 40), 20, 0.05) for n in range(self.wolves)}
        at = {name: space.random_place(rng) for name in animals}
        cells = [(x, y) for x in range(self.side) for y in range(self.side)]
        grown_at = {cell: rng.randrange(-self.regrowth, self.regrowth) for cell in cells}
        return System(animals, Meadow(self.regrowth, grown_at), self.steps, space=space, at=at)

    @comity.measure
    def population(self, agents):
        return {"sheep": len(agents.of(Sheep)), "wolves": len(agents.of(Wolf))}
