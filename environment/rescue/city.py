"""The city's map, and finding a way through it."""

from collections.abc import Container, Mapping
from heapq import heappop, heappush
from itertools import product
from random import Random

Junction = tuple[int, int]
#: The junctions that are one street from each junction.
Streets = Mapping[Junction, tuple[Junction, ...]]

#: The junctions along one side of a district.
SIDE = 16
#: A search for a route gives up after so many junctions, so a larger city makes it no slower.
_SEARCHED = 300


def blocks_between(a: Junction, b: Junction) -> int:
    """The distance between two junctions, if no street were missing or blocked."""
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


def corner_of(junction: Junction) -> Junction:
    """The first junction of the district that this one is in, which stands for that district."""
    return junction[0] // SIDE * SIDE, junction[1] // SIDE * SIDE


def beside(junction: Junction) -> tuple[Junction, ...]:
    """The four junctions around one, whether or not the city has them."""
    x, y = junction
    return (x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)


class City:
    """A lattice of junctions, all connected although some streets are missing.

    Most junctions have a building. Cities differ in their streets, and in how many fires, buried
    people and heaps of rubble an earthquake leaves in each district.

    Args:
        districts: The number of districts across and down.
        rng: What the city is drawn from.
    """

    def __init__(self, districts: tuple[int, int], rng: Random) -> None:
        self.size = width, height = districts[0] * SIDE, districts[1] * SIDE
        self.corners = [(x, y) for y in range(0, height, SIDE) for x in range(0, width, SIDE)]
        self.fires = rng.randint(1, 3)
        self.people = rng.randint(8, 14)
        self.rubble = rng.randint(8, 24)
        junctions = list(product(range(width), range(height)))
        self.streets = _draw_streets(junctions, rng.uniform(0.5, 0.9), rng)
        self.buildings = {junction for junction in junctions if rng.random() < 0.85}

    def district(self, corner: Junction) -> list[Junction]:
        """The junctions of the district that begins at a corner."""
        return [(corner[0] + x, corner[1] + y) for x in range(SIDE) for y in range(SIDE)]


def _draw_streets(junctions: list[Junction], density: float, rng: Random) -> Streets:
    """A random spanning tree, by Kruskal's method, and a share of the other streets."""
    leader = {junction: junction for junction in junctions}

    def root(junction: Junction) -> Junction:
        while leader[junction] != junction:
            leader[junction] = leader[leader[junction]]
            junction = leader[junction]
        return junction

    pairs = [(a, b) for a in junctions for b in beside(a)[:2] if b in leader]
    rng.shuffle(pairs)
    streets: dict[Junction, tuple[Junction, ...]] = dict.fromkeys(junctions, ())
    for a, b in pairs:
        if root(a) != root(b) or rng.random() < density:
            leader[root(a)] = root(b)
            streets[a] += (b,)
            streets[b] += (a,)
    return streets


def route(
    streets: Streets, start: Junction, goal: Junction, blocked: Container[Junction]
) -> list[Junction]:
    """A shortest way by A*, from the goal back to the first move. It is empty if none is found."""
    before, steps = {start: start}, {start: 0}
    frontier = [(0, 0, start)]
    while frontier and len(before) < _SEARCHED and goal not in blocked:
        here = heappop(frontier)[2]
        if here == goal:
            way = []
            while here != start:
                way.append(here)
                here = before[here]
            return way
        taken = steps[here] + 1
        for there in streets[here]:
            if taken < steps.get(there, _SEARCHED) and there not in blocked:
                before[there], steps[there] = here, taken
                left = blocks_between(there, goal)
                heappush(frontier, (taken + left, left, there))
    return []
