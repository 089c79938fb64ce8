"""How soon a hunt finds planted bugs, against uniform seeds and against simloop.

python benchmarks/hunting.py                     under four minutes on two cores
python benchmarks/hunting.py --repeats 9 --cap 60
python benchmarks/hunting.py --survive 600       the correct models, ten minutes each
python benchmarks/hunting.py --simloop PYTHON    also Paxos in simloop, which needs Python 3.12

Each search has one core, and its time is CPU seconds up to the first failure. A search that
reaches the cap counts as slower than any other. Each bug's first failure is also shrunk.
"""

import argparse
import subprocess
import sys
from math import inf
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import process_time

sys.path.insert(0, str(Path(__file__).parent / "planted"))

from bugs import CORRECT, PLANTED, UNIFORM

from comity import RunFailed
from comity.actors.runtime.driver.completion import complete
from comity.actors.runtime.driver.plan import Placement, Plan
from comity.running.catalog import configure
from comity.running.hunt.faults import KINDS
from comity.running.hunt.hunting import hunt, prepare, shrunk
from comity.running.hunt.playing import Budget, first_failure

PEER = Path(__file__).parent / "peers" / "hunt_simloop.py"
#: Each repeat of uniform seeds begins this far from the last.
APART = 1_000_000


class CapReached(Exception):
    pass


def hunted(name, repeat, options):
    """Seconds and trials to the first failure; and the faults left, with the seconds to shrink."""
    began = process_time()

    def stop_at_the_cap():
        if process_time() - began > options.cap:
            raise CapReached

    subject, search = prepare(PLANTED[name], KINDS, options.first + repeat)
    try:
        found = first_failure(subject, search, Budget(inf, inf), stop_at_the_cap)
    except CapReached:
        return inf, inf, None
    seconds = process_time() - began
    trials = search.trials
    if repeat >= options.shrink:
        return seconds, trials, None
    _, _, outcome = shrunk(subject, search, found, lambda best: None)
    return seconds, trials, (len(outcome.faults), process_time() - began - seconds)


def uniform(name, repeat, options):
    began = process_time()
    model = configure(PLANTED[name], UNIFORM | {"check_slips": False})
    trials = 0
    while process_time() - began <= options.cap:
        trials += 1
        seed = (options.first + repeat) * APART + trials
        try:
            complete(Plan(name, model, seed, Placement("local"), None, trace=False))
        except RunFailed:
            return process_time() - began, trials, None
    return inf, inf, None


def simloop(name, repeat, options):
    words = [options.simloop, PEER, name, str((options.first + repeat) * APART), str(options.cap)]
    printed = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    return *map(float, printed.split()), None


def repeated(job):
    """One method's searches for one bug. They stop once the median is known to be over the cap."""
    method, name, options = job
    results = []
    while len(results) < options.repeats:
        if 2 * sum(seconds == inf for seconds, *_ in results) > options.repeats:
            break
        results.append(method(name, len(results), options))
        print(f"{method.__name__}, {name}: {results[-1]}", file=sys.stderr, flush=True)
    return results


def cell(results, cap):
    seconds, trials = (median(result[place] for result in results) for place in (0, 1))
    found = f"{sum(result[0] < inf for result in results)}/{len(results)}"
    return (
        f"over {cap:g} s, {found}" if seconds == inf else f"{seconds:.2f} s, {trials:,.0f}, {found}"
    )


def is_chosen(name, options):
    return any(part in name for part in options.only)


def compare(options):
    names = [name for name in PLANTED if is_chosen(name, options)]
    methods = [hunted] + [uniform] * options.uniform + [simloop] * bool(options.simloop)
    jobs = [
        (method, name, options)
        for name in names
        for method in methods
        if method is not simloop or name.startswith("paxos")
    ]
    with get_context("spawn").Pool(options.processes) as pool:
        done = dict(zip((job[:2] for job in jobs), pool.map(repeated, jobs, 1), strict=True))
    print("Each cell: median CPU seconds, median trials, and the searches that found the bug.\n")
    print("| bug |", " | ".join(method.__name__ for method in methods), "| shrunk to |")
    print("| --- " * (len(methods) + 2) + "|")
    for name in names:
        cells = [cell(done[m, name], options.cap) if (m, name) in done else "" for m in methods]
        small = [result[2] for result in done[hunted, name] if result[2]]
        told = ", ".join(f"{faults} in {seconds:.1f} s" for faults, seconds in small)
        print(f"| {name} | {' | '.join(cells)} | {told} |")
    for method in methods[1:]:
        both = [name for name in names if (method, name) in done]
        ours, theirs = (
            [median(result[0] for result in done[each, name]) for name in both]
            for each in (hunted, method)
        )
        if both:
            # The other's time is held at the cap, and the hunt's is not, so this errs against it.
            ratios = [a / min(b, options.cap) for a, b in zip(ours, theirs, strict=True)]
            print(f"\nThe hunt's time over that of {method.__name__}, median of {len(both)} bugs:")
            print(f"at most {median(ratios):.2f}")


def survive(options):
    for name, model in CORRECT.items():
        if is_chosen(name, options):
            result = hunt(model, seconds=options.survive, workers=options.workers, progress=True)
            print(f"{name}: {result}", flush=True)
            if result.found:
                sys.exit(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3, help="searches for each bug")
    parser.add_argument("--cap", type=float, default=8, help="CPU seconds for one search")
    parser.add_argument("--first", type=int, default=0, help="the first search's seed")
    parser.add_argument("--shrink", type=int, default=1, help="how many of the searches to shrink")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the bugs' names")
    parser.add_argument("--no-uniform", dest="uniform", action="store_false")
    parser.add_argument("--simloop", metavar="PYTHON", help="a Python that has simloop")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--survive", type=float, metavar="SECONDS")
    parser.add_argument("--workers", type=int, help="for --survive, as for comity hunt")
    chosen = parser.parse_args()
    survive(chosen) if chosen.survive else compare(chosen)
