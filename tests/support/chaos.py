"""Kill parts of runs on a three-node cluster at random, and check that the history is unchanged.

The seed fixes what is killed and after how long. Where that falls in a run is up to the machine.
"""

import argparse
import random
import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress

import psutil
from cluster import HEAD, Cluster, whereabouts
from shortcuts import COMMAND, ROOT, record_of, wait_for

import comity

#: Long enough to be hit many times, and checkpointed often enough to get on between hits.
WORK = [
    ("haulage.py", {"steps": 40, "pause": 0.1}),
    ("cvi", {"episodes": 250}),
    ("mechanisms", {"steps": 60_000, "strategy": "rl1", "agents": 4}),
    ("bazaar.py", {"steps": 1500, "pause": 0.004, "spawns": [10, 700]}),
]
BLOWS = {"agent": 4, "collective": 3, "environment": 2, "clock": 2, "command": 2, "node": 1}
MOMENTS = {"running": 3, "checkpoint": 1, "recovery": 1}
GATED = """
import os, time
import market

class Porter(market.Agent):
    def on_start(self):
        self.after(20, self.wait)

    def wait(self):
        while not os.path.exists({gate!r}):
            time.sleep(0.01)

class Gated(market.Bazaar):
    checkpoint_seconds: float = 0
    spawns: tuple[int, ...] = (10, 21, 22)  # the clock stops for each, and a checkpoint is taken

    def build(self):
        system = super().build()
        system.agents["porter"] = Porter()
        return system
"""


def gated_bazaar(folder, gate):
    """Write a model that cannot pass step 20 until the file `gate` exists, and give its name."""
    shutil.copy(ROOT / "tests/support/bazaar.py", folder / "market.py")
    (folder / "gated.py").write_text(GATED.format(gate=str(gate)))
    return f"{folder}/gated.py:Gated"


class Victim:
    """One run, resumed whenever its command has been killed."""

    def __init__(self, cluster, name, model, settings):
        self.cluster, self.folder = cluster, cluster.folder / name
        settings = {**settings, "checkpoint_seconds": 0.2, "max_recoveries": 200}
        words = [word for key, value in settings.items() for word in ("--set", f"{key}={value!r}")]
        self.errors = cluster.root / f"{name}.log"
        self.stale = {}
        self.launch("run", model, *words, "--out", name)

    def launch(self, *words):
        with self.errors.open("a") as errors:
            self.process = self.cluster.popen(
                [*COMMAND, *words, "--address", HEAD], stdout=subprocess.DEVNULL, stderr=errors
            )

    def ended(self):
        return self.process.poll() is not None

    def await_moment(self, moment, pause):
        """Wait until the run is at such a moment. False if it ended first."""
        if moment == "recovery":  # its new actors are starting
            old = {pid for _, pid in self.stale.values()}
            starting = lambda: [p for p in self.cluster.actors() if p.pid not in old]  # noqa: E731
            wait_for(lambda: self.ended() or starting(), 300)
            return not self.ended()
        wait_for(lambda: self.ended() or whereabouts(self.folder) != self.stale, 300)
        time.sleep(pause)
        while moment == "checkpoint" and not self.ended():
            if any(self.folder.glob("checkpoints/.*.draft")):
                break
        return not self.ended()

    def strike(self, blow, moment, rng):
        """Deal the blow. False if there was nothing left to hit."""
        self.stale = placed = whereabouts(self.folder)
        if blow == "command":
            self.process.kill()
            if self.process.wait() == 0:
                return False
            self.stale = whereabouts(self.folder)
            self.launch("resume", self.folder.name)
            return True
        if blow in ("node", "partition"):
            number = rng.choice([1, 2])
            if blow == "partition":
                self.cluster.link(number, "down")
            else:
                self.cluster.nodes[number].kill_all()
            self.cluster.await_nodes(2)
            self.cluster.nodes[number].kill_all()
            self.cluster.link(number, "up")
            self.cluster.start(number)
            return True
        actors = {process.pid: process for process in self.cluster.actors()}
        if moment == "recovery":
            pids = sorted(set(actors) - {pid for _, pid in placed.values()})
        else:
            special = ("collective", "environment", "clock")
            names = [name for name in placed if (name if name in special else "agent") == blow]
            pids = [placed[name][1] for name in names if placed[name][1] in actors]
        with suppress(psutil.NoSuchProcess, IndexError):
            actors[pids[int(rng.random() * len(pids))]].kill()
            return True
        return False


def torment(cluster, kills, seed, script=(), work=WORK):
    """Deal `kills` blows, those of `script` first, and count them by what and when."""
    rng, script, dealt = random.Random(seed), list(script), Counter()
    shutil.copy(ROOT / "tests/support/bazaar.py", cluster.folder)
    # Under another name, since a test may have imported the original.
    shutil.copy(ROOT / "tests/support/freight.py", cluster.folder / "haulage.py")
    number = 0
    while dealt.total() < kills:
        model, settings = work[number % len(work)]
        number += 1
        victim, hit = Victim(cluster, f"chaos-{seed}-{number}", model, settings), 0
        while dealt.total() < kills:
            blows = {blow: n for blow, n in BLOWS.items() if blow != "collective" or model == "cvi"}
            blow, moment = script[0] if script else (_draw(rng, blows), _draw(rng, MOMENTS))
            if moment == "recovery" and not hit:
                moment = "running"
            if not victim.await_moment(moment, rng.uniform(0.1, 1.2)):
                break
            if victim.strike(blow, moment, rng):
                starting = moment == "recovery" and blow not in ("command", "node")
                dealt["a starting actor" if starting else blow, moment] += 1
                script, hit = script[1:], hit + 1
        assert victim.process.wait(600) == 0, victim.errors.read_text()
        model = str(cluster.folder / model) if model.endswith(".py") else model
        calm = comity.run(
            model, settings, placement="local", out=cluster.root / f"calm-{seed}-{number}"
        )
        run = comity.load(victim.folder)
        assert record_of(run) == record_of(calm), f"{victim.folder.name} differs"
        print(f"{run.model}: {hit} blows, {run.recoveries} recoveries, the same record", flush=True)
    return dealt


def _draw(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with Cluster() as cluster:
        dealt = torment(cluster, given.kills + 1, given.seed, [("partition", "running")])
    for (blow, moment), count in sorted(dealt.items()):
        print(f"{count:4}  {blow}, during {moment}")
