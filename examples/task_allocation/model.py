"""The consensus-based auction algorithm (CBAA), among robots that move and have a radio range."""

from collections.abc import Mapping
from math import dist, sqrt

from pydantic import Field
from scipy.spatial import KDTree

import comity
from comity import Agent, Content, Message, Model, Plane, System, on


class BestBids(Content):
    """The highest bid that the sender knows of, for each task in its sight."""

    bids: Mapping[int, float]


class Robot(Agent):
    watch = ("task", "score")

    def __init__(self, sites, scores):
        self.sites, self.scores = sites, scores
        self.best = dict.fromkeys(scores, 0.0)
        self.task, self.score = None, 0.0

    def on_start(self):
        self.every(1, self.step)

    def step(self):
        if self.task is None:
            self.bid()
        self.broadcast("inform", BestBids(bids=self.best))
        if self.task is not None and self.position != (site := self.sites[self.task]):
            (x, y), far = self.position, dist(self.position, site)
            self.move_to(site if far <= 1 else (x + (site[0] - x) / far, y + (site[1] - y) / far))

    def bid(self):
        """The auction: take the best task for which no higher bid is known."""
        if winnable := [task for task, score in self.scores.items() if score > self.best[task]]:
            self.task = max(winnable, key=self.scores.get)
            self.score = self.best[self.task] = self.scores[self.task]

    @on("inform")
    def agree(self, news: Message[BestBids]):
        """The consensus: keep the highest bids, and give up a task when outbid."""
        for task, bid in news.content.bids.items():
            if bid > self.best.get(task, bid):
                self.best[task] = bid
                if task == self.task:
                    self.task, self.score = None, 0.0


class TaskAllocation(Model):
    """Robots share out as many tasks. A task scores more the nearer it is to a robot's start."""

    robots: int = Field(50, ge=1)
    radio: float = Field(10, ge=0, description="How far a broadcast carries.")
    sight: float = Field(20, gt=0, description="A task this far away, or more, scores nothing.")
    steps: int = 80

    def build(self, rng):
        space = Plane(10 * sqrt(self.robots), reach=self.radio)
        at = {f"robot{n}": space.random_place(rng) for n in range(self.robots)}
        sites = [space.random_place(rng) for _ in range(self.robots)]
        in_sight = KDTree(sites).query_ball_point(list(at.values()), self.sight)
        robots = {}
        for name, tasks in zip(at, in_sight, strict=True):
            scores = {task: 1 - dist(at[name], sites[task]) / self.sight for task in tasks}
            robots[name] = Robot({task: sites[task] for task in tasks}, scores)
        return System(robots, steps=self.steps, space=space, at=at)

    @comity.measure
    def allocation(self, agents):
        """A task counts once, for its highest bidder. Every other claim to it is a conflict."""
        claims = sorted((r.score, r.task) for r in agents.values() if r.task is not None)
        won = {task: score for score, task in claims}
        return {"score": sum(won.values()), "conflicts": len(claims) - len(won)}
