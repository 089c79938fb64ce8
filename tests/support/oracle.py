"""A model whose agents consult something that never answers the same way twice."""

import asyncio
import os
import random
import time
from functools import partial
from pathlib import Path

import numpy as np

import comity
from comity import Message, on


class Verdict(comity.Content):
    value: int


def asked(path):
    """The questions that have reached the oracle, by its own count."""
    return Path(path).read_text().splitlines() if Path(path).exists() else []


def consult(question, seconds=0.002):
    with open(os.environ["ORACLE"], "a") as file:
        file.write(f"{question}\n")
    time.sleep(seconds * random.random())
    if "doomed" in question:
        raise LookupError("no idea")
    return random.randrange(10**9)


async def ponder(question):
    await asyncio.sleep(0.002 * random.random())
    return Verdict(value=consult(question, 0))


def read(message, options):
    return consult(f"a message from {message.sender}")


class Seeker(comity.Agent):
    """Asks in every way that there is, and passes on what it hears."""

    def __init__(self, leaves):
        self.heard, self.leaves, self.mood = 0, leaves, 0

    def on_start(self):
        self.every(2, self.wonder)
        if self.leaves:
            self.after(3, self.leave)

    def wonder(self):
        self.call_out(consult, "the same", then=self.tell)
        self.call_out(consult, "the same", then=partial(self.record, "again"))
        self.call_out(self.muse, then=self.tell, after=3)
        self.call_out(lambda: consult(f"doomed {self.name}"), then=self.tell, failed=self.shrug)
        self.query(self.rng.choice(self.find(Seeker)), within=0, then=self.count)

    def muse(self):
        return consult(f"{self.name} in step {self.now} and mood {self.mood}")

    def shrug(self, failure):
        self.decided("shrug", **failure._asdict())

    def count(self, answers):
        self.record("answered", len(answers))
        self.call_out(consult, f"{len(answers)} answered", then=self.tell)

    def tell(self, value):
        self.send(self.find(Seeker), "inform", Verdict(value=value))

    @on("query-ref")
    def asked(self, message):
        self.call_out(read, message, None)
        self.call_out(ponder, f"{self.heard}", then=partial(self.reply, message, "inform"))

    @on("inform")
    def hear(self, message: Message[Verdict]):
        self.heard = (31 * self.heard + message.content.value) % 10**9
        self.mood = self.now
        if self.now == 2:
            self.call_out(read, message, {"scale": np.arange(2), "tags": {"a", "b"}})

    @on("failure")
    def missed(self, message):
        pass

    def results(self):
        return {"heard": self.heard}


class Seekers(comity.Model):
    seekers: int = 4
    steps: int = 8

    def build(self):
        agents = {f"s{n}": Seeker(leaves=n == 3) for n in range(self.seekers)}
        return comity.System(agents, steps=self.steps)
