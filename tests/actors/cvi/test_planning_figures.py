"""The planning learner against its targets, on starts that played no part in its design.

`pytest -m long -s` prints what was measured, with 95% intervals.
"""

from concurrent.futures import ProcessPoolExecutor
from random import Random
from statistics import fmean

import pytest
from scipy import stats
from shortcuts import ROOT, local, rows

import comity
from comity.actors.cvi import CvI
from comity.actors.runtime.driver.completion import complete
from comity.actors.runtime.driver.plan import Placement, Plan

pytestmark = pytest.mark.long


def random_starts(count, taxis=2, passengers=2):
    rng = Random(f"starts for {taxis} taxis and {passengers} passengers")
    return [
        {
            "taxis": [(rng.randrange(5), rng.randrange(5)) for _ in range(taxis)],
            "passengers": [rng.sample("RGYB", 2) for _ in range(passengers)],
        }
        for _ in range(count)
    ]


def metrics_of(starts, **settings):
    plans = [
        Plan("cvi", CvI(**start, **settings), seed, Placement("local"), None, False)
        for seed, start in enumerate(starts)
    ]
    with ProcessPoolExecutor() as pool:
        return [run.metrics for run in pool.map(complete, plans)]


def shown(name, values):
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    print(f"{name}: {fmean(values):,.1f} ({low:,.1f} to {high:,.1f})")
    return fmean(values)


@pytest.mark.parametrize(
    ("taxis", "passengers", "count", "share"),
    [(2, 2, 200, 0.95), (3, 2, 100, 0.9), (2, 3, 100, 0.9), (3, 3, 100, 0.9)],
)
def test_it_ends_at_the_optimum_within_30_episodes(taxis, passengers, count, share):
    runs = metrics_of(random_starts(count, taxis, passengers), learner="planning", episodes=29)
    optimal = [run for run in runs if run["greedy_steps"] == run["optimal_steps"]]
    last_slow = [
        max(
            e for e, steps in enumerate([0, *run["episode_steps"]]) if steps != run["optimal_steps"]
        )
        for run in optimal
    ]
    low, high = stats.binomtest(len(optimal), count).proportion_ci()
    print(f"optimal in {len(optimal)} of {count} ({low:.1%} to {high:.1%})")
    print(f"last slower episode: at most {max(last_slow)}")
    shown("last slower episode", last_slow)
    assert len(optimal) >= share * count


def test_it_spends_a_tenth_of_the_steps_of_the_paper_reading():
    starts = random_starts(40)
    ours = [run["learning_steps"] for run in metrics_of(starts, learner="planning", episodes=30)]
    papers = [run["learning_steps"] for run in metrics_of(starts, reading="paper")]
    print(f"worst ratio {max(a / b for a, b in zip(ours, papers, strict=True)):.3f}")
    assert shown("planning", ours) <= shown("paper", papers) / 10


def test_once_trained_it_sends_half_the_messages_of_kappa_0_on_the_same_routes():
    talk, same = {0: [], 1: []}, 0
    for start in random_starts(40):
        settings = {"learner": "planning", **start}
        trained, routes = local("cvi", episodes=30, **settings), {}
        for kappa in talk:
            again = {**settings, "episodes": 0, "kappa": kappa}
            run = comity.run("cvi", again, placement="local", start_from=trained.folder)
            talk[kappa].append(sum("environment" not in m for m in rows(run, "sender", "receiver")))
            routes[kappa] = rows(run, "state", table="world")
        assert len(routes[0]) == len(routes[1])
        same += routes[0] == routes[1]
    print(f"kappa 1: {set(talk[1])}; kappa 0 at least {min(talk[0])}; same routes in {same} of 40")
    assert max(talk[1]) <= shown("kappa 0", talk[0]) / 2
    assert same == 40


def test_with_slip_and_random_starts_it_beats_tuned_individual_taxis():
    results = comity.study(ROOT / "examples/cvi/planning_with_slip.toml", workers=0)
    late = results.to_pandas().pivot(index="replicate", columns="case", values="late_steps")
    for rival in ("individual-q", "individual-planning"):
        saved = list(late[rival] - late["planning"])
        shown(f"steps saved on {rival}", saved)
        assert stats.ttest_1samp(saved, 0).confidence_interval().low > 0
