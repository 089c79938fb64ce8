"""The Paxos of ../planted, with the same four bugs, written for simloop and searched by its seeds.

python hunt_simloop.py BUG FIRST_SEED CAP prints the CPU seconds and the seeds to the first failure.

A step is a second. The faults are those of `UNIFORM` in ../planted/bugs.py. simloop has loss,
duplicates and latency by chance, and the crashes and the partition are drawn here.
"""

import asyncio
import pickle
import sys
from math import inf
from time import process_time

from simloop import explore, sim

ACCEPTORS, PROPOSERS = ("a1", "a2", "a3"), ("p1", "p2", "p3")
PORT, STEPS, CALM_FROM = 1, 60, 50
BUG, FIRST, CAP = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])


class Node(asyncio.DatagramProtocol):
    def __init__(self, name, disk, chosen):
        self.name, self.disk, self.chosen = name, disk, chosen

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, address):
        verb, *values = pickle.loads(data)
        getattr(self, verb)(*values)

    def send(self, receivers, verb, *values):
        for receiver in receivers:
            self.transport.sendto(pickle.dumps((verb, self.name, *values)), (receiver, PORT))

    async def live(self):
        await asyncio.get_running_loop().create_datagram_endpoint(
            lambda: self, local_addr=(self.name, PORT)
        )
        await self.act()


class Acceptor(Node):
    async def act(self):
        if "forgets its promise" in BUG:
            self.disk["promised"] = 0

    def prepare(self, sender, number):
        if number > self.disk.get("promised", 0):
            self.disk["promised"] = number
            self.send([sender], "promise", number, self.disk.get("accepted"))

    def propose(self, sender, number, value):
        if number >= self.disk.get("promised", 0):
            if "without promising" not in BUG:
                self.disk["promised"] = number
            self.disk["accepted"] = (number, value)
            self.send([sender], "accept", number)


class Proposer(Node):
    phase = "idle"

    async def act(self):
        await asyncio.sleep(sim.random.randint(1, 8))
        while self.name not in self.chosen:
            self.disk["number"] = self.number = self.disk.get("number", int(self.name[1])) + 10
            self.phase, self.promises, self.acceptances = "preparing", {}, set()
            self.send(ACCEPTORS, "prepare", self.number)
            await asyncio.sleep(sim.random.randint(4, 8))

    def promise(self, sender, number, accepted):
        if self.phase == "preparing" and (number == self.number or "earlier ballot" in BUG):
            self.promises[sender] = accepted
            if len(self.promises) == 2:
                known = [each for each in self.promises.values() if each]
                known = known[:1] if "first value" in BUG else known
                self.phase, self.value = "proposing", max(known)[1] if known else self.name
                self.send(ACCEPTORS, "propose", self.number, self.value)

    def accept(self, sender, number):
        if self.phase == "proposing" and number == self.number:
            self.acceptances.add(sender)
            if len(self.acceptances) == 2:
                self.phase, self.chosen[self.name] = "done", self.value


async def run_and_crash(kind, host, chosen):
    loop = asyncio.get_running_loop()
    while True:
        host.create_task(kind(host.name, host.disk, chosen).live())
        await asyncio.sleep(sim.random.expovariate(0.02))
        if loop.time() >= CALM_FROM:
            return
        host.crash()
        await asyncio.sleep(sim.random.randint(1, 10))
        host.restart()


async def paxos():
    net, chosen = asyncio.get_running_loop().net, {}
    net.set_defaults(latency=(0, 3), drop=0.1, duplicate=0.05)
    kinds = dict.fromkeys(ACCEPTORS, Acceptor) | dict.fromkeys(PROPOSERS, Proposer)
    tasks = [asyncio.create_task(run_and_crash(k, net.host(n), chosen)) for n, k in kinds.items()]
    await asyncio.sleep(15)
    names, cut = sim.random.sample(list(kinds), len(kinds)), sim.random.randrange(1, len(kinds))
    net.partition(names[:cut], names[cut:])
    await asyncio.sleep(20)
    net.heal()
    await asyncio.sleep(CALM_FROM - 35)
    net.set_defaults(latency=(0, 0), drop=0, duplicate=0)
    await asyncio.sleep(STEPS - CALM_FROM)
    for task in tasks:
        task.cancel()
    assert len(set(chosen.values())) <= 1, chosen


def seeds():
    seed = FIRST
    while process_time() - began < CAP:
        yield range(seed, seed := seed + 100)


began = process_time()
report = next(filter(None, (explore(paxos, some) for some in seeds())), None)
if report and not isinstance(report.exception, AssertionError):
    raise report.exception
print(*((process_time() - began, report.seed - FIRST + 1) if report else (inf, inf)))
