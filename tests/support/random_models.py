"""Random models, with odd values and slips mixed in, each played in three ways.

Either one host, several hosts, and a run that was stopped and resumed leave the same record, or
comity stops under each and names the cause. Anything else is a fault. The long form prints each
fault with the fewest parts that still show it, and keeps that model's file:

    python tests/support/random_models.py --models 500 [--first 0] [--ray]
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from random import Random
from runpy import run_path
from textwrap import indent
from typing import NamedTuple
from unittest.mock import patch

import model_parts as parts
from shortcuts import record_of
from splitting import SplitDeployment

import comity
from comity.actors.runtime.placement.choice import Deployer

_INDENTS = {"module": 0, "turn": 8, "world": 12, "names": 8, "build": 8, "settings": 0}


class Case(NamedTuple):
    """A model, as groups of parts that stand or fall together, and how to play it."""

    seed: int
    groups: list
    hosts: int
    stop: int

    @property
    def parts(self):
        return [part for group in self.groups for part in group]


class Verdict(NamedTuple):
    #: "same" or "refused", which keep the promise, or else the kind of fault.
    kind: str
    detail: str = ""

    @property
    def fine(self):
        return self.kind in ("same", "refused")


def split_over(hosts):
    """Have `local` runs use so many hosts, all in this process."""
    return patch.object(Deployer, "open", lambda _, rules, watch: SplitDeployment(rules, hosts))


def random_case(seed):
    """About one in five has a slip, and one in ten a value that may be refused."""
    rng = Random(seed)

    def some(choices, *counts):
        return [(part,) for part in rng.sample(choices, rng.choice(counts))]

    groups = [
        *some(parts.MOVES, 3, 6, 10),
        *rng.sample([value for value in parts.VALUES if not value[0].cause], rng.randrange(4)),
        *rng.sample([value for value in parts.VALUES if value[0].cause], rng.random() < 0.1),
        *some(parts.NAMES, 0, 1, 1),
        *some(parts.LENGTHS, 0, 1),
        *some(parts.SPACES, 0, 1, 1),
        *some(parts.COMINGS, 0, 1, 2),
        *some(parts.WORLDS, 0, 1, 2),
        *some(parts.SETTINGS, 0, 1),
        *some(parts.NETWORKS, 0, 1, 3),
        *some(parts.SLIPS, 0, 0, 0, 0, 1),
    ]
    return Case(seed, groups, hosts=rng.choice([2, 3]), stop=rng.randint(1, 6))


def source_of(case):
    slots = dict.fromkeys(_INDENTS, "")
    for slot, code, _ in case.parts:
        guarded = f"if rng.random() < 0.6:\n    {code}" if slot == "turn" else code
        slots[slot] += indent(guarded, " " * _INDENTS[slot]) + "\n"
    return parts.TEMPLATE.format(**slots)


def judge(case, folder, ray=False):
    """Play a case in each way, on real Ray or on several hosts in this process."""
    apart = {"placement": "packed", "hosts": case.hosts} if ray else {"placement": "local"}

    def hosts():
        return nullcontext() if ray else split_over(case.hosts)

    def local(*model, **options):
        return comity.run(*model, **options, placement="local")

    def packed(*model, **options):
        with hosts():
            return comity.run(*model, **options, **apart)

    def resumed(*model, **options):
        with comity.start(*model, **options) as simulation:
            simulation.step(case.stop)
        stopped = simulation.close().folder
        if case.seed % 2:
            return comity.resume(stopped)
        with hosts():
            return comity.resume(stopped, **apart)

    outcomes = {way.__name__: _play(case, way, Path(folder)) for way in (local, packed, resumed)}
    return _compare(case, outcomes)


def _play(case, way, folder):
    """The record or the error. Each way gets a new file, which no earlier slip has touched."""
    home = Path(tempfile.mkdtemp(dir=folder))
    model = home / "made.py"
    model.write_text(source_of(case), encoding="utf-8")
    try:
        settings = run_path(str(model))["SETTINGS"]
        return record_of(way(model, settings, seed=case.seed, out=home / "run"))
    except Exception as error:
        return error


def _compare(case, outcomes):
    errors = {way: error for way, error in outcomes.items() if isinstance(error, Exception)}
    told = "\n".join(f"{way}: {type(e).__name__}: {str(e)[:600]}" for way, e in errors.items())
    if not errors:
        for way, record in outcomes.items():
            for key, value in record.items():
                # As text, since NaN is not equal to itself, and 1 is equal to True.
                if _text(value) != _text(outcomes["local"][key]):
                    return Verdict("silently different", f"{key} under {way}")
        return Verdict("same")
    if len(errors) < len(outcomes):
        return Verdict("stopped in only some ways", told)
    causes = [part.cause for part in case.parts if part.cause]
    for error in errors.values():
        if not isinstance(error, comity.BadInput | comity.RunFailed):
            return Verdict("crashed", told)
        if not any(re.search(cause, str(error)) for cause in causes):
            return Verdict("stopped without naming a cause", told)
    return Verdict("refused", told)


def _text(value):
    return json.dumps(value, sort_keys=True, default=repr)


def shrink(case, kind, folder, ray=False):
    """Drop groups of parts, in ever smaller runs, for as long as the fault stays."""
    for size in (8, 3, 1):
        for first in reversed(range(0, len(case.groups), size)):
            smaller = case._replace(groups=case.groups[:first] + case.groups[first + size :])
            if judge(smaller, folder, ray).kind == kind:
                case = smaller
    return case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the first model's seed")
    parser.add_argument("--ray", action="store_true", help="use `packed` on real Ray")
    parser.add_argument("--out", type=Path, default=Path("runs/random-models"))
    given, tally, known = parser.parse_args(), Counter(), []
    with comity.local_ray() if given.ray else nullcontext():
        for seed in range(given.first, given.first + given.models):
            with tempfile.TemporaryDirectory() as folder:
                case = random_case(seed)
                kind = (verdict := judge(case, folder, given.ray)).kind
                tally[kind] += 1
                print(f"seed {seed}: {kind}", file=sys.stderr, flush=True)
                if verdict.fine or any(k == kind and few <= {*case.groups} for k, few in known):
                    continue
                case = shrink(case, kind, folder, given.ray)
                known.append((kind, {*case.groups}))
                given.out.mkdir(parents=True, exist_ok=True)
                (kept := given.out / f"made_{seed}.py").write_text(source_of(case), "utf-8")
                print(f"\n{kept}, seed {seed}, {case.hosts} hosts, stop at {case.stop}: {kind}")
                print(*(f"    {part.code}" for part in case.parts), sep="\n")
                print(judge(case, folder, given.ray).detail, flush=True)
    print(dict(tally))
    return bool(known)


if __name__ == "__main__":
    sys.exit(main())
