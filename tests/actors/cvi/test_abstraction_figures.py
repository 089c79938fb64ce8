"""State abstraction against its targets, on starts that played no part in its design.

`pytest -m long -s` prints what was measured.
"""

from collections import Counter
from functools import cache
from random import Random
from statistics import fmean
from time import process_time

import pytest
from scipy import stats
from shortcuts import local

pytestmark = pytest.mark.long

_ALONE = {"mode": "individual", "reading": "paper", "navigate_alpha": 1, "navigate_explores": False}
#: The first is the best that was found for the standard start.
CANDIDATES = [
    {**_ALONE, "alpha": alpha, "gamma": gamma, "epsilon": epsilon}
    for alpha, gamma, epsilon in [
        *((0.3, 0.9, 0.15), (0.3, 0.9, 0.05), (0.7, 0.9, 0.05)),
        *((0.3, 0.97, 0.15), (0.7, 0.97, 0.05), (1.0, 0.9, 0.0)),
    ]
]


def runs(starts, count, taxis=2, passengers=2, **settings):
    rng = Random(starts)
    for seed in range(count):
        cells = [[rng.randrange(5), rng.randrange(5)] for _ in range(taxis)]
        trips = [rng.sample("RGYB", 2) for _ in range(passengers)]
        yield local("cvi", seed, taxis=cells, passengers=trips, **settings).metrics


@cache
def excess(starts, count, **settings):
    """Each final plan's steps over the optimum. One that does not finish counts as 200 steps."""
    found = [
        (m["greedy_steps"] or 200) - m["optimal_steps"] for m in runs(starts, count, **settings)
    ]
    print(starts, settings, f"mean {fmean(found):.2f}", sorted(Counter(found).items()), flush=True)
    return found


@pytest.mark.parametrize(("count", "settings"), [(100, {}), (50, {"random_starts": True})])
def test_nine_final_plans_in_ten_are_within_a_step_of_the_optimum(count, settings):
    found = excess("held out", count, abstraction=True, **settings)
    assert sum(steps <= 1 for steps in found) >= 0.9 * count


@pytest.mark.parametrize("rival", ["tuned", "abstracted"])
def test_its_final_plans_beat_those_of_individual_learners(rival):
    settings = {"mode": "individual", "abstraction": True}
    if rival == "tuned":
        settings = min(CANDIDATES, key=lambda each: fmean(excess("tune", 15, **each)))
    ours, theirs = excess("held out", 100, abstraction=True), excess("held out", 100, **settings)
    p = stats.wilcoxon(ours, theirs, alternative="less").pvalue
    print(Counter((a < b) - (a > b) for a, b in zip(ours, theirs, strict=True)), f"p {p:.2g}")
    assert p < 0.05


@pytest.mark.parametrize("load", [2, 1])
def test_twenty_taxis_learn_to_deliver_twelve_passengers_within_a_minute(load):
    began = process_time()
    for metrics in runs("held out", 4, 20, 12, abstraction=True, load=load):
        seconds, began = process_time() - began, process_time()
        print(f"load {load}: {metrics['greedy_steps']} steps, {seconds:.1f} s of CPU", flush=True)
        assert metrics["greedy_steps"] is not None and seconds < 60
