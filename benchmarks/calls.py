"""How close outside calls come to the least possible time, and what the runtime adds to each.

python benchmarks/calls.py
"""

import asyncio
import time
from functools import partial
from tempfile import TemporaryDirectory

import comity

AGENTS, LIMIT, SECONDS = 1000, 200, 0.5


def blocking(name, seconds):
    time.sleep(seconds)
    return name


async def awaiting(name, seconds):
    await asyncio.sleep(seconds)
    return name


class Asker(comity.Agent):
    def __init__(self, function, seconds):
        self.function, self.seconds, self.heard = function, seconds, 0

    def on_start(self):
        self.every(1, self.ask)

    def ask(self):
        self.call_out(self.function, self.name, self.seconds, then=self.hear)

    def hear(self, name):
        self.heard += name == self.name

    def results(self):
        return {"heard": self.heard}


class Askers(comity.Model):
    agents: int = AGENTS
    steps: int = 1
    seconds: float = SECONDS
    plain: bool = True

    def build(self):
        make = partial(Asker, blocking if self.plain else awaiting, self.seconds)
        return comity.System({f"a{n}": make() for n in range(self.agents)}, steps=self.steps)

    def metrics(self, results):
        return {"heard": sum(result.get("heard", 0) for result in results.values())}


def timed(placement, **settings):
    """The seconds from a traced run's first step to its last, and the number of its calls."""
    with TemporaryDirectory() as folder:
        run = comity.run(Askers, settings, placement=placement, call_limit=LIMIT, out=folder)
    assert run.metrics["heard"] == run.calls["made"]
    return run.wall_seconds, run.calls["made"]


def main():
    least = AGENTS / LIMIT * SECONDS
    print(f"{AGENTS:,} calls of {SECONDS} s, {LIMIT} at a time, need at least {least} s")
    with comity.local_ray():
        for placement in ("local", "packed"):
            for kind, plain in (("plain", True), ("async", False)):
                seconds, _ = timed(placement, plain=plain)
                idle, calls = timed(placement, plain=plain, seconds=0, steps=5)
                print(
                    f"{placement:7} {kind}: {seconds:.2f} s, {seconds / least:.2f} times the least;"
                    f" {1000 * idle / calls:.2f} ms for each of {calls:,} calls that take no time"
                )
            alone, calls = timed(placement, agents=1, seconds=0, steps=500)
            print(f"{placement:7} one call in each step: {1000 * alone / calls:.2f} ms a step")


if __name__ == "__main__":
    main()
