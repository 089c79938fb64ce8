"""The gallery's models beside Mesa, at two sizes ten times apart, as medians from one run.

Each side's repeats are taken in turn, with the same density of agents at both sizes. A rate is
agent-steps a second, since populations change. It counts the time from the first step until the
run's folder is complete. The time to set a model up is given apart.
"""

import argparse
import gc
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import comity

HERE = Path(__file__).resolve().parent
PLAIN, OWN = "Mesa, the same rules", "Mesa's own example"


def wolves(animals):
    settings = {"side": round((animals / 0.3) ** 0.5), "steps": 10}
    settings |= {"sheep": animals * 4 // 5, "wolves": animals // 5}
    peers = {PLAIN: "wolves_and_sheep", OWN: "own_wolves_and_sheep"}
    return f"wolves and sheep, {animals:,} animals", "wolves_and_sheep", settings, peers, 2


def flocking(birds):
    settings = {"birds": birds, "side": 10 * birds**0.5, "steps": 10}
    return f"flocking, {birds:,} birds", "flocking", settings, {OWN: "own_flocking"}, 2


def cbaa(robots):
    settings = {"robots": robots, "steps": 10}
    return f"CBAA, {robots:,} robots", "task_allocation", settings, {PLAIN: "task_allocation"}, 1


WORK = [wolves(1000), wolves(10_000), flocking(200), flocking(2000), cbaa(500), cbaa(5000)]


def play(folder, settings, seed, trace, clock):
    """Give the seconds to set up, the seconds to run, and the number of agent-steps."""
    now, model = getattr(time, clock), HERE.parent / "examples" / folder / "model.py"
    gc.collect()
    with tempfile.TemporaryDirectory() as out:
        began = now()
        with comity.start(model, settings, seed=seed, trace=trace, out=out) as simulation:
            ready = now()
            simulation.run()
        run, ended = simulation.close(), now()
        if folder == "wolves_and_sheep":
            agent_steps = sum(run.table("metrics")["value"].to_pylist())
        else:
            agent_steps = settings.get("birds", settings.get("robots")) * run.steps
    return ready - began, ended - ready, agent_steps


def ask(mesa, name, settings, seed, clock):
    """The same of Mesa."""
    print(json.dumps([name, {**settings, "seed": seed}, clock]), file=mesa.stdin, flush=True)
    return json.loads(mesa.stdout.readline() or sys.exit("Mesa's side failed"))


def compare(mesa, repeats, clock, work, folder, settings, peers, target):
    timings = {side: [] for side in (False, True, *peers)}
    for seed in range(repeats):
        for trace in (False, True):
            timings[trace].append(play(folder, settings, seed, trace, clock))
        for peer, name in peers.items():
            timings[peer].append(ask(mesa, name, settings, seed, clock))
    rate = {side: median(n / seconds for _, seconds, n in each) for side, each in timings.items()}
    set_up = {side: median(first for first, _, _ in each) for side, each in timings.items()}
    for peer in peers:
        show(
            work,
            *(f"{rate[trace] / 1000:,.0f}k/s" for trace in (False, True)),
            f"{peer}: {rate[peer] / 1000:,.0f}k/s",
            *(f"{rate[trace] / rate[peer]:.2f}×" for trace in (False, True)),
            f"{target}×",
            f"{set_up[False]:.2f} s, {set_up[peer]:.2f} s",
        )


def show(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="a Python that has Mesa")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="only the rows whose name has this text")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    given = parser.parse_args()
    clock = "process_time" if given.cpu else "perf_counter"
    words = [given.peers.absolute(), HERE / "peers" / "bench_mesa_gallery.py"]
    show("work", "comity", "traced", "peer", "ratio", "traced", "target", "set-up: comity, peer")
    show("---", *["--:"] * 7)
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as mesa:
        for row in WORK:
            if given.only in row[0]:
                play(row[1], {**row[2], "steps": 1}, 0, True, clock)  # pays for the imports
                compare(mesa, given.repeats, clock, *row)
