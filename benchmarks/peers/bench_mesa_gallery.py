"""The gallery's models in Mesa. Each line of input names one, and gets a line of timings back.

Flocking is Mesa's own example. Its wolves and sheep follow other rules than the gallery's, so
there is also a plain form with the same rules. Agents read each other, and send no messages.
"""

import json
import sys
import time
from math import dist, sqrt

import mesa
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid
from mesa.examples import BoidFlockers, WolfSheep
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent
from mesa.experimental.devs import ABMSimulator
from scipy.spatial import KDTree


class Animal(CellAgent):
    def __init__(self, model, cell, energy, gain, fertility):
        super().__init__(model)
        self.cell, self.energy, self.gain, self.fertility = cell, energy, gain, fertility

    def step(self):
        if self.energy < 0:
            self.remove()
            return
        self.forage()
        self.cell = self.cell.neighborhood.select_random_cell()
        self.energy -= 1
        if self.random.random() < self.fertility:
            self.energy /= 2
            type(self)(self.model, self.cell, self.energy, self.gain, self.fertility)


class Sheep(Animal):
    def forage(self):
        model = self.model
        if model.grown_at[self.cell] <= model.steps:
            model.grown_at[self.cell] = model.steps + model.regrowth
            self.energy += self.gain


class Wolf(Animal):
    def forage(self):
        if prey := [other for other in self.cell.agents if isinstance(other, Sheep)]:
            self.random.choice(prey).remove()
            self.energy += self.gain


class WolvesAndSheep(mesa.Model):
    def __init__(self, side, sheep, wolves, seed, regrowth=20):
        super().__init__(seed=seed)
        rng, self.regrowth = self.random, regrowth
        cells = OrthogonalMooreGrid((side, side), torus=True, random=rng).all_cells
        for _ in range(sheep):
            Sheep(self, cells.select_random_cell(), rng.uniform(0, 8), 4, 0.04)
        for _ in range(wolves):
            Wolf(self, cells.select_random_cell(), rng.uniform(0, 40), 20, 0.05)
        self.grown_at = {cell: rng.randrange(-regrowth, regrowth) for cell in cells}
        self.datacollector = mesa.DataCollector(
            {
                "sheep": lambda model: len(model.agents_by_type[Sheep]),
                "wolves": lambda model: len(model.agents_by_type[Wolf]),
            }
        )

    def step(self):
        self.agents_by_type[Sheep].shuffle_do("step")
        self.agents_by_type[Wolf].shuffle_do("step")
        self.datacollector.collect(self)


class Robot(ContinuousSpaceAgent):
    def __init__(self, model, position, scores):
        super().__init__(model.space, model)
        self.position, self.scores = position, scores
        self.best = dict.fromkeys(scores, 0.0)
        self.task, self.score = None, 0.0

    def bid(self):
        if self.task is None:
            winnable = [task for task, score in self.scores.items() if score > self.best[task]]
            if winnable:
                self.task = max(winnable, key=self.scores.get)
                self.score = self.best[self.task] = self.scores[self.task]
        self.told = dict(self.best)  # so that news travels one hop in a step

    def agree(self):
        for other in self.get_neighbors_in_radius(self.model.radio)[0]:
            for task, bid in other.told.items():
                if bid > self.best.get(task, bid):
                    self.best[task] = bid
                    if task == self.task:
                        self.task, self.score = None, 0.0

    def move(self):
        if self.task is not None:
            (x, y), site = self.position.tolist(), self.model.sites[self.task]
            if far := dist((x, y), site):
                ahead = (x + (site[0] - x) / far, y + (site[1] - y) / far)
                self.position = site if far <= 1 else ahead


class TaskAllocation(mesa.Model):
    def __init__(self, robots, seed, radio=10, sight=20):
        super().__init__(seed=seed)
        side, self.radio = 10 * sqrt(robots), radio
        self.space = ContinuousSpace([[0, side], [0, side]], random=self.random, n_agents=robots)
        starts, self.sites = self.rng.uniform(0, side, (2, robots, 2)).tolist()
        in_sight = KDTree(self.sites).query_ball_point(starts, sight)
        for start, tasks in zip(starts, in_sight, strict=True):
            Robot(self, start, {task: 1 - dist(start, self.sites[task]) / sight for task in tasks})
        self.datacollector = mesa.DataCollector({"allocation": TaskAllocation.allocation})

    def allocation(self):
        claims = sorted((r.score, r.task) for r in self.agents if r.task is not None)
        won = {task: score for score, task in claims}
        return {"score": sum(won.values()), "conflicts": len(claims) - len(won)}

    def step(self):
        for phase in ("bid", "agree", "move"):
            self.agents.do(phase)
        self.datacollector.collect(self)


def wolves_and_sheep(steps, **settings):
    model = WolvesAndSheep(**settings)
    yield
    for _ in range(steps):
        model.step()
    yield sum(map(sum, model.datacollector.model_vars.values()))


def own_wolves_and_sheep(steps, side, sheep, wolves, seed):
    model = WolfSheep(
        side, side, sheep, wolves, grass_regrowth_time=20, seed=seed, simulator=ABMSimulator()
    )
    yield
    model.simulator.run_for(steps)
    yield sum(sum(model.datacollector.model_vars[kind][1:]) for kind in ("Sheep", "Wolves"))


def own_flocking(steps, birds, side, seed):
    model = BoidFlockers(birds, side, side, seed=seed)
    yield
    for _ in range(steps):
        model.step()
    yield birds * steps


def task_allocation(steps, **settings):
    model = TaskAllocation(**settings)
    yield
    for _ in range(steps):
        model.step()
    yield len(model.agents) * steps


if __name__ == "__main__":
    for line in sys.stdin:
        name, settings, clock = json.loads(line)
        now, phases = getattr(time, clock), globals()[name](**settings)
        began = now()
        next(phases)
        ready = now()
        agent_steps = next(phases)
        print(json.dumps([ready - began, now() - ready, agent_steps]), flush=True)
