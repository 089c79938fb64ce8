"""Gossip on Repast4Py, where agents read their neighbours, or copies of them, and send nothing."""

import json
import sys
from time import perf_counter
from unittest.mock import Mock

from gossip_rules import neighbours, next_value, options
from mpi4py.MPI import COMM_WORLD as world

sys.modules["torch"] = Mock()  # Repast4Py imports it only to seed it, and it is large to install
from repast4py import context, core  # noqa: E402


class Cell(core.Agent):
    def __init__(self, number, rank, value):
        super().__init__(id=number, type=0, rank=rank)
        self.value, self.around, self.heard = value, [], 0

    def tick(self, work):
        self.value = next_value(self.value + self.heard, work)

    def listen(self):
        self.heard = sum([other.value for other in self.around])

    def save(self):
        return self.uid, self.value

    def update(self, value):
        self.value = value


def copy_from(saved):
    uid, value = saved
    return Cell(uid[0], uid[2], value)


given = options()
links = neighbours(given.shape, given.side)
home = [number * world.size // len(links) for number in range(len(links))]
shared = context.SharedContext(world)
cells = {n: Cell(n, world.rank, n) for n in range(len(links)) if home[n] == world.rank}
for cell in cells.values():
    shared.add(cell)
elsewhere = sorted({other for number in cells for other in links[number]} - cells.keys())
copies = shared.request_agents([((n, 0, home[n]), home[n]) for n in elsewhere], copy_from)
visible = cells | {copy.id: copy for copy in copies}
for number, cell in cells.items():
    cell.around = [visible[other] for other in links[number]]
world.barrier()
began = perf_counter()
for _ in range(given.steps):
    for cell in cells.values():
        cell.tick(given.work)
    shared.synchronize(copy_from)
    for cell in cells.values():
        cell.listen()
world.barrier()
seconds = perf_counter() - began
checksum = world.reduce(sum(cell.value for cell in cells.values()))
if world.rank == 0:
    print(json.dumps({"seconds": seconds, "checksum": checksum}))
