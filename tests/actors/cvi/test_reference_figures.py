"""The model against a separate simulation of the same rules, which ran 200 seeds.

Means are over seeds 0 to 19, and must be within 10%. Shares and medians are over seeds 0 to 199,
and must be within three standard errors of the difference between two samples of that size.
`pytest -m long -s` prints what was measured.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import cache
from math import inf, sqrt
from statistics import fmean, median

import pytest

from comity.actors.cvi.model import CvI
from comity.actors.runtime.driver.completion import complete
from comity.actors.runtime.driver.plan import Placement, Plan

pytestmark = pytest.mark.long

KAPPAS = (0, 0.3, 0.7, 1)
FEW, MANY = 20, 200


@pytest.fixture(scope="module")
def metrics_of():
    with ProcessPoolExecutor() as pool:

        @cache
        def measure(seeds, **settings):
            model, where = CvI(**settings), Placement("local")
            plans = [Plan("cvi", model, seed, where, None, False) for seed in range(seeds)]
            return [run.metrics for run in pool.map(complete, plans)]

        yield measure


def by_kappa(reading, *figures):
    return [(reading, *row) for row in zip(KAPPAS, *figures, strict=True)]


def margin(share):
    return 3 * sqrt(2 * share * (1 - share) / MANY)


def greedy_steps(runs):
    steps = [inf if run["greedy_steps"] is None else run["greedy_steps"] for run in runs]
    print(f"median {median(steps)}, at most 17: {share_within(steps, 17)}, 16: {steps.count(16)}")
    return steps


def share_within(steps, limit):
    return fmean(each <= limit for each in steps)


def assert_median_could_be(steps, lowest, highest):
    assert share_within(steps, highest) >= 0.5 - margin(0.5)
    assert share_within(steps, lowest - 1) <= 0.5 + margin(0.5)


def assert_mean(values, expected):
    print(f"mean {fmean(values):,.0f}")
    assert fmean(values) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("reading", "kappa", "expected"),
    [("paper", 0, 431), ("paper", 1, 182), ("advised", 0, 216), ("advised", 1, 133)],
)
def test_mean_steps_in_the_first_33_episodes(metrics_of, reading, kappa, expected):
    runs = metrics_of(FEW, reading=reading, kappa=kappa)
    assert_mean([fmean(run["episode_steps"][:33]) for run in runs], expected)


@pytest.mark.parametrize(
    ("reading", "kappa", "thousands"),
    by_kappa("paper", (-41, -26, -15, -15)) + by_kappa("advised", (-20, -12, -9.9, -9.8)),
)
def test_cumulative_reward(metrics_of, reading, kappa, thousands):
    runs = metrics_of(FEW, reading=reading, kappa=kappa)
    assert_mean([run["cumulative_reward"] for run in runs], 1000 * thousands)


def test_cumulative_reward_of_the_collective_baseline(metrics_of):
    runs = metrics_of(FEW, reading="paper", mode="collective")
    assert_mean([run["cumulative_reward"] for run in runs], -452_000)


@pytest.mark.parametrize(
    ("reading", "kappa", "share"), by_kappa("advised", (0.74, 0.57, 0.80, 0.78))
)
def test_advised_taxis_mostly_end_at_17_steps(metrics_of, reading, kappa, share):
    steps = greedy_steps(metrics_of(MANY, reading=reading, kappa=kappa))
    assert_median_could_be(steps, 17, 17)
    assert share_within(steps, 17) == pytest.approx(share, abs=margin(share))


@pytest.mark.parametrize(("reading", "kappa", "middle"), by_kappa("paper", (70, 45, 35, 35)))
def test_the_paper_reading_has_not_converged(metrics_of, reading, kappa, middle):
    steps = greedy_steps(metrics_of(MANY, reading=reading, kappa=kappa))
    assert_median_could_be(steps, middle, middle)
    assert share_within(steps, 17) <= 0.02 + margin(0.02)


@pytest.mark.parametrize(("reading", "medians"), [("paper", (18, 21)), ("advised", (20, 20))])
def test_individual_taxis(metrics_of, reading, medians):
    steps = greedy_steps(metrics_of(MANY, reading=reading, mode="individual"))
    assert_median_could_be(steps, *medians)
    assert share_within(steps, 17) == pytest.approx(0.4, abs=margin(0.4))


def test_individual_taxis_at_settings_that_suit_them(metrics_of):
    suited = {"alpha": 0.3, "navigate_alpha": 1, "navigate_explores": False}
    steps = greedy_steps(metrics_of(MANY, mode="individual", reading="paper", **suited))
    assert share_within(steps, 17) == pytest.approx(0.94, abs=margin(0.94))
