"""Graph colouring by three distributed algorithms: DSA, MGM and Max-Sum. Each node is an agent."""

from typing import Literal

import networkx as nx
import numpy as np
from pydantic import Field

import comity
from comity import Agent, Array, Content, Graph, Message, Model, System, on


class Colour(Content):
    colour: int


class Gain(Content):
    gain: int


class Costs(Content):
    """The least that each of the receiver's colours costs on the sender's side of their link."""

    costs: Array


class Node(Agent):
    watch = ("colour", "neighbours")

    def __init__(self, colours, colour):
        self.colours, self.colour, self.heard = colours, colour, {}

    def on_start(self):
        self.neighbours = self.nearby()
        self.every(1, self.speak)

    def speak(self):
        self.broadcast("inform", Colour(colour=self.colour))
        self.when_quiet(self.decide)

    @on("inform")
    def hear(self, news: Message[Colour]):
        self.heard[news.sender] = news.content.colour

    def best_move(self):
        """The other colour with the fewest clashes, and how many clashes it would end."""
        clashes = list(self.heard.values()).count
        others = [colour for colour in range(self.colours) if colour != self.colour]
        best = min(others, key=lambda colour: (clashes(colour), self.rng.random()))
        return best, clashes(self.colour) - clashes(best)


class Dsa(Node):
    def decide(self):
        """Variant B: a node with a clash may make any move that does no harm."""
        best, gain = self.best_move()
        if gain >= 0 and self.colour in self.heard.values() and self.rng.random() < 0.7:
            self.colour = best


class Mgm(Node):
    def decide(self):
        """Only the node with the greatest gain among its neighbours moves. Names break ties."""
        best, gain = self.best_move()
        self.rival = (0, "")
        if gain > 0:
            self.broadcast("inform", Gain(gain=gain))
            self.when_quiet(self.move, best, gain)

    @on("inform")
    def compare(self, news: Message[Gain]):
        self.rival = max(self.rival, (news.content.gain, news.sender))

    def move(self, best, gain):
        if (gain, self.name) > self.rival:
            self.colour = best


class MaxSum(Node):
    def on_start(self):
        super().on_start()
        self.liking = np.array([self.rng.random() / 100 for _ in range(self.colours)])  # for ties

    def speak(self):
        belief = sum(self.heard.values(), self.liking)
        self.colour = int(belief.argmin())
        for other in self.neighbours:
            mine = belief - self.heard.get(other, 0)
            costs = (mine + np.eye(self.colours)).min(axis=1)
            self.send(other, "inform", Costs(costs=costs - costs.min()))

    @on("inform")
    def add(self, news: Message[Costs]):
        """Half of the last message is kept, which damps the swings that cycles cause."""
        self.heard[news.sender] = (self.heard.get(news.sender, 0) + news.content.costs) / 2


class GraphColouring(Model):
    """Colour a random graph so that few links join two nodes of one colour."""

    algorithm: Literal["dsa", "mgm", "max-sum"] = "dsa"
    nodes: int = Field(50, ge=2)
    links: int | Literal["tree"] = Field(100, description='How many, or "tree" for no cycles.')
    colours: int = Field(3, ge=2)
    steps: int = 60

    def build(self, rng):
        if self.links == "tree":
            graph = nx.random_labeled_tree(self.nodes, seed=rng)
        else:
            graph = nx.gnm_random_graph(self.nodes, self.links, seed=rng)
        kind = {"dsa": Dsa, "mgm": Mgm, "max-sum": MaxSum}[self.algorithm]
        nodes = {str(node): kind(self.colours, rng.randrange(self.colours)) for node in graph}
        return System(nodes, steps=self.steps, space=Graph(graph))

    @comity.measure
    def cost(self, agents):
        """The number of links whose ends have the same colour."""
        return sum(agents[n].colour == a.colour for a in agents.values() for n in a.neighbours) / 2
