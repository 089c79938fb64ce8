"""Gossip by hand on mpi4py, with a checked content and a call for each receiver.

It has no ids, order or trace, so it is about the most that messages in Python can do.
"""

import json
from time import perf_counter

from gossip_rules import neighbours, next_value, options
from mpi4py.MPI import COMM_WORLD as world
from pydantic import BaseModel


class Level(BaseModel, frozen=True):
    value: int


class Cell:
    def __init__(self, value, around):
        self.value, self.around, self.heard = value, around, 0

    def tick(self, work):
        self.value, self.heard = next_value(self.value + self.heard, work), 0
        return Level(value=self.value)

    def hear(self, level):
        self.heard += level.value


given = options()
links = neighbours(given.shape, given.side)
home = [number * world.size // len(links) for number in range(len(links))]
cells = {n: Cell(n, around) for n, around in enumerate(links) if home[n] == world.rank}
world.barrier()
began = perf_counter()
for _ in range(given.steps):
    outgoing = [[] for _ in range(world.size)]
    for cell in cells.values():
        level = cell.tick(given.work)
        for receiver in cell.around:
            outgoing[home[receiver]].append((receiver, level))
    staying, outgoing[world.rank] = outgoing[world.rank], []
    for mail in (staying, *world.alltoall(outgoing)):
        for receiver, level in mail:
            cells[receiver].hear(level)
world.barrier()
seconds = perf_counter() - began
checksum = world.reduce(sum(cell.value for cell in cells.values()))
if world.rank == 0:
    print(json.dumps({"seconds": seconds, "checksum": checksum}))
