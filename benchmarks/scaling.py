"""How a large run gains from more hosts, beside mpi4py and Repast4Py on the same work.

Seconds are from the first message to the last, as medians of repeats that are taken in turn.
Beyond two hosts the figures are CPU times, less those of a run of one step, since a small machine
cannot show the gain itself. Every checksum is verified.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import median
from threading import Event, Thread
from time import perf_counter

import psutil
from against_peers import PEERS, last_line, show
from gossip import Gossip
from peers.gossip_rules import neighbours, next_value

import comity

SIZE = {"side": 100, "steps": 50}


@cache
def checksum(shape, side, steps, work):
    links = neighbours(shape, side)
    values = [next_value(number, work) for number in range(len(links))]
    for _ in range(steps - 1):
        sums = (
            own + sum(values[n] for n in around) for own, around in zip(values, links, strict=True)
        )
        values = [next_value(total, work) for total in sums]
    return sum(values)


def own_processes():
    """The driver, and the Ray actors that it has started."""
    actors = [p for p in psutil.Process().children(recursive=True) if p.name().startswith("ray::")]
    return [psutil.Process(), *(p for p in actors if "IDLE" not in p.name())]


class Metered(Gossip):
    """Reads each process's CPU time as the run ends, while its hosts are still there."""

    def metrics(self, results):
        seconds = [sum(process.cpu_times()[:2]) for process in own_processes()]
        return {**super().metrics(results), "driver": seconds[0], "actors": seconds[1:]}


def play(model, work, hosts, trace):
    where = {"placement": "packed", "hosts": hosts} if hosts else {"placement": "local"}
    with tempfile.TemporaryDirectory() as folder:
        run = comity.run(model, work, trace=trace, out=Path(folder, "run"), **where)
        log = map(json.loads, (run.folder / "log.jsonl").read_text().splitlines())
        crossed = next((line["share"] for line in log if line["event"] == "crossed"), 0)
    assert run.metrics["checksum"] == checksum(**work)
    return run, crossed


def peer_seconds(environment, script, work):
    options = [f"--{name}={value}" for name, value in work.items()]
    words = [environment / "bin/mpiexec", "-n", "2", environment / "bin/python", PEERS / script]
    result, _ = last_line([*words, *options])
    assert result["checksum"] == checksum(**work)
    return result["seconds"]


def two_hosts(environment, repeats, shape):
    light, heavy = ({"shape": shape, **SIZE, "work": work} for work in (0, 200))
    times = defaultdict(list)
    for _ in range(repeats):
        for hosts in (0, 2):
            for trace in (False, True):
                times[hosts, trace].append(play(Gossip, light, hosts, trace)[0].wall_seconds)
        times["heavy"].append(play(Gossip, heavy, 2, False)[0].wall_seconds)
        times["mpi4py"].append(peer_seconds(environment, "bench_gossip_mpi.py", light))
        times["Repast4Py"].append(peer_seconds(environment, "bench_gossip_repast.py", heavy))
    for words, ours, other, target in [
        ("two hosts against `local`, untraced", (2, False), (0, False), "1.8×"),
        ("two hosts against `local`, traced", (2, True), (0, True), "1.7×"),
        ("two hosts against mpi4py", (2, False), "mpi4py", "0.7×"),
        ("two hosts with work 200, against Repast4Py", "heavy", "Repast4Py", "0.7×"),
        ("`local`: the cost of tracing", (0, False), (0, True), "at most 1.4×"),
    ]:
        a, b = median(times[ours]), median(times[other])
        show(f"{shape}: {words}", f"{a:.2f} s", f"{b:.2f} s", f"{b / a:.2f}×", target)


def cpu_seconds(shape, hosts):
    """The driver's CPU time, each actor's, and the share of mail that crossed, in a traced run."""
    used = []
    for steps in (1, 1 + 2 * SIZE["steps"]):
        before = sum(psutil.Process().cpu_times()[:2])
        run, crossed = play(
            Metered, {"shape": shape, **SIZE, "steps": steps, "work": 0}, hosts, True
        )
        used.append((run.metrics["driver"] - before, sum(run.metrics["actors"])))
    (driver_0, actors_0), (driver, actors) = used
    return driver - driver_0, actors - actors_0, crossed


def many_hosts(shape, counts):
    local, _, _ = cpu_seconds(shape, 0)
    for hosts in counts:
        driver, actors, crossed = cpu_seconds(shape, hosts)
        shares = (f"{driver / local:.1%}", f"{(driver + actors) / local:.2f}×", f"{crossed:.0%}")
        show(shape, str(hosts), f"{local:.1f} s", *shares)


def a_million():
    peak, ended = [0], Event()

    def sample():
        while not ended.wait(0.2):
            try:
                peak.append(sum(process.memory_full_info().pss for process in own_processes()))
            except psutil.NoSuchProcess:
                continue

    (sampler := Thread(target=sample)).start()
    work, began = {"shape": "torus", "side": 1000, "steps": 3, "work": 0}, perf_counter()
    try:
        with tempfile.TemporaryDirectory() as folder:
            run = comity.run(Gossip, work, placement="packed", hosts=2, out=Path(folder, "run"))
    finally:
        seconds = perf_counter() - began
        ended.set()
        sampler.join()
    assert run.metrics["checksum"] == checksum(**work)
    print(
        f"A million agents, traced on two hosts: three steps took {run.wall_seconds:.0f} s, "
        f"starting and ending {seconds - run.wall_seconds:.0f} s; peak {max(peak) / 1e9:.2f} GB."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mpi", type=Path, required=True, help="an environment with the peers")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--hosts", type=int, nargs="*", default=[4, 8, 16, 32])
    parser.add_argument("--shapes", nargs="*", default=["torus", "random"])
    parser.add_argument("--million", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()
    with comity.local_ray():
        if given.million:  # first, while this process is small
            a_million()
        show("work", "comity", "against", "ratio", "target")
        for shape in given.shapes if given.repeats else ():
            two_hosts(given.mpi.absolute(), given.repeats, shape)
        show(
            "shape", "hosts", "`local`'s CPU", "the driver's share", "all CPU", "mail that crossed"
        )
        for shape in given.shapes:
            many_hosts(shape, given.hosts)
