"""The paper's equations and worked examples, and the choice of a team."""

from itertools import combinations, product
from random import Random
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from comity.learning import distances
from comity.learning.bidding import best_team, bid, reward_rate, team_of
from comity.learning.mechanism_choice import Mechanism, NoLearning, Opportunity, QLearning


def situation(cell=(2, 1), size=(5, 5), reward=6.0, helpers=1, rate=0.625):
    away = distances.ave_dist(cell, size), distances.ave_dev(cell, size)
    return Opportunity(0, cell, reward, helpers, rate, 0.3, *away)


def test_the_example_of_section_3_1():
    found = situation()  # the paper's (3, 2), counted from 1
    assert (found.ave_dist, found.ave_dev) == pytest.approx((2.6, 2))
    scores = NoLearning([Mechanism(3, 0.9), Mechanism(6, 1.0)], times_helpers=True).scores(found)
    assert scores == pytest.approx([0, 0.511, -0.625], abs=5e-4)


def test_the_example_of_section_3_2():
    assert distances.deviation((5, 3), (3, 2), (2, 4)) == 2
    assert distances.deviation((1, 1), (3, 2), (4, 5)) == 0


def test_only_the_printed_reading_counts_a_bid_for_each_helper():
    found, ways = situation(helpers=3), [Mechanism(6, 1.0)]
    assert NoLearning(ways, times_helpers=False).scores(found)[1] == pytest.approx(-0.625)
    assert NoLearning(ways, times_helpers=True).scores(found)[1] == pytest.approx(-3.125)


@given(st.integers(1, 5), st.integers(1, 5), st.data())
def test_mean_distances_equal_the_sums_over_all_cells(width, height, data):
    cells, size = list(product(range(width), range(height))), (width, height)
    task, pairs = data.draw(st.sampled_from(cells)), list(product(cells, cells))
    away = fmean(distances.distance(task, cell) for cell in cells)
    assert distances.ave_dist(task, size) == pytest.approx(away)
    assert distances.mean_distance(size) == pytest.approx(
        fmean(distances.distance(*pair) for pair in pairs)
    )
    assert distances.ave_dev(task, size) == pytest.approx(
        fmean(distances.deviation(start, task, goal) for start, goal in pairs)
    )


def test_rates_and_bids():
    assert reward_rate(0, 1, 0, distances.mean_distance((10, 10))) == pytest.approx(1 / 6.6)
    assert reward_rate(9, 1, 14, 6) == 0.5
    assert reward_rate(-3, 1, 14, 6) == 0
    assert bid(0.5, 4, 0.8) == 2.5


def test_a_team_is_paid_its_bids_and_its_waiting():
    team = team_of([("near", 1.0, 2), ("far", 0.5, 5)], 12, rate=0.25, set_up=3, waiting_rate=1)
    assert (team.pay, team.longest, team.surplus) == ({"near": 4.0, "far": 0.5}, 5, 5.5)


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.5, 1, 4]) | st.floats(0, 9), st.integers(0, 8)), max_size=8
    ),
    st.integers(1, 4),
    st.floats(0, 2),
    st.sampled_from([0, 0.2, 1, 3]),
)
def test_the_best_team_is_the_best_of_all_subsets(bids, helpers, rate, waiting_rate):
    quotes = [(f"b{number}", *bid) for number, bid in enumerate(bids)]
    terms = (12, rate, 1, waiting_rate)
    team = best_team(quotes, helpers, *terms)
    if len(quotes) < helpers:
        assert team is None
    else:
        best = max(team_of(some, *terms).surplus for some in combinations(quotes, helpers))
        assert (len(team.pay), team.surplus) == (helpers, pytest.approx(best))


@pytest.mark.parametrize("helpers", [1, 30, 500])
def test_the_best_team_of_a_thousand_bidders(helpers):
    rng = Random(helpers)
    quotes = [(f"b{number}", rng.uniform(0, 9), rng.randrange(60)) for number in range(1000)]
    surpluses = []
    for longest in range(60):
        pay = sorted(price + (longest - away) for _, price, away in quotes if away <= longest)
        if len(pay) >= helpers:
            surpluses.append(99 - sum(pay[:helpers]) - 0.2 * (1 + longest))
    assert best_team(quotes, helpers, 99, 0.2, 1, 1).surplus == pytest.approx(max(surpluses))


def test_q_learning_explores_in_order_and_then_follows_equation_5():
    learner, found, taken = (
        QLearning([Mechanism(1, 0.6)], min_tries=2, discount=0.01),
        situation(),
        [],
    )
    for reinforcement in (-1, -3, 4, 2):
        scores = learner.scores(found)
        taken.append(scores.index(max(scores)))
        learner.learn(found, taken[-1], reinforcement)
    assert taken == [0, 0, 1, 1]
    assert learner.scores(found) == pytest.approx([-2, 4 + (2 + 0.01 * 4 - 4) / 2])


@pytest.mark.parametrize(("rate", "bin"), [(0.3, 0), (0.31, 1), (0.43, 1), (0.45, 2)])
def test_rl2_bins_the_bids_expected_of_all_helpers(rate, bin):
    learner = QLearning([Mechanism(1, 0.6)], 5, 0.01, edges=(1.84, 2.64))
    assert learner.state(situation(helpers=3, rate=rate)) == (2, 1, bin)


@pytest.mark.parametrize(
    ("revision", "values"),
    [("update", {2: 8 + 5}), ("maximum", {0: 8 + 5, 2: 0}), ("none", {0: 8, 2: 0})],
)
def test_rl2_revises_its_state_by_the_chance_of_success_unless_it_declines(revision, values):
    learner = QLearning([Mechanism(1, 0.6)], 5, 0.5, (1.84, 2.64), revision)
    learner.learn(situation(helpers=3, rate=0.45), 0, 10)
    learner.learn(situation(helpers=3, rate=0.3), 1, 8)  # bids of 1.8, or 3 once revised
    table = learner.tables()["q"]
    assert {state[2]: row[1] for state, row in table.items()} == values
    assert table[2, 1, 2][0] == 10
