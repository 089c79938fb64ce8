"""Full-length runs against a separate simulation of the same rules, on seeds 0 to 9."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from statistics import fmean

import pytest

from comity.actors.runtime.driver.completion import complete
from comity.actors.runtime.driver.plan import Placement, Plan
from comity.running.catalog import configure

pytestmark = pytest.mark.long

METRICS = ("au", "ais", "aic", "aicoop", "tct")
REFERENCE = {
    (1, "nl"): (91_642, 66_888, 10_065, 14_688, 2_059),
    (1, "rl1"): (81_082, 58_602, 12_226, 10_254, 1_511),
    (1, "rl2"): (83_553, 60_212, 11_675, 11_666, 1_697),
    (2, "nl"): (66_332, 51_689, 8_706, 5_937, 766),
    (2, "rl1"): (75_000, 66_061, 4_239, 4_701, 611),
    (2, "rl2"): (75_813, 67_140, 3_773, 4_899, 632),
}


@cache
def means(scenario, strategy):
    model = configure("mechanisms", {"scenario": scenario, "strategy": strategy})
    plans = [Plan("mechanisms", model, seed, Placement("local"), None, False) for seed in range(10)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        runs = [run.metrics for run in pool.map(complete, plans)]
    print(scenario, strategy, runs)
    return {metric: fmean(run[metric] for run in runs) for metric in METRICS}


def tolerance(scenario, strategy, metric):
    if metric == "au":
        return 0.03 if (scenario, strategy) == (2, "nl") else 0.01
    return 0.10 if (scenario, metric) == (2, "aic") else 0.06


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("scenario", "strategy"), REFERENCE)
def test_means_are_within_tolerance(scenario, strategy, metric):
    expected = REFERENCE[scenario, strategy][METRICS.index(metric)]
    within = tolerance(scenario, strategy, metric)
    assert means(scenario, strategy)[metric] == pytest.approx(expected, rel=within)


@pytest.mark.parametrize("learner", ["rl1", "rl2"])
def test_learning_pays_only_when_bids_are_noisy(learner):
    assert means(1, learner)["au"] < means(1, "nl")["au"]
    assert means(2, learner)["au"] > means(2, "nl")["au"]


@pytest.mark.parametrize("scenario", [1, 2])
def test_the_adaptive_learner_earns_a_fifth_more_than_any_published_one(scenario):
    best = max(means(scenario, strategy)["au"] for strategy in ("nl", "rl1", "rl2"))
    assert means(scenario, "adaptive")["au"] >= 1.2 * best
