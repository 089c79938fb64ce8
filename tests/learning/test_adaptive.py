"""The adaptive learner's three decisions, alone and in short runs."""

import json

import pytest
from shortcuts import local, rows

import comity
from comity.learning.adaptive import MEMORY, Adaptive
from comity.learning.mechanism_choice import Mechanism, Opportunity

QUICK, SURE = Mechanism(1, 0.5), Mechanism(10, 1.0)


def situation(step=0, reward=20.0):
    return Opportunity(step, (0, 0), reward, 2, rate=9.0, own_rate=0.1, ave_dist=5, ave_dev=4)


def choices(learner, finds, quotes, gap=20, reward=20.0):
    taken, step = [], learner.searching_since or 0
    for _ in range(finds):
        found = situation(step + gap, reward)
        scores = learner.scores(found)
        taken.append(action := scores.index(max(scores)))
        if action:
            learner.see_bids(found, quotes)
        learner.learn(found, action, 0.0)
        step = learner.searching_since
    return taken


def test_it_counts_waiting_at_its_cost_but_pays_the_agreed_rate():
    quotes = [("near", 1.0, 0), ("far", 1.0, 12), ("dear", 5.0, 1)]
    team = Adaptive([QUICK]).team(situation(), QUICK, quotes, rate=9.0, waiting_rate=1.0)
    assert team.pay == {"near": 13.0, "far": 1.0}
    assert team.surplus == pytest.approx(10 - 2 - 0.1 * (12 + 12))


def test_it_turns_down_a_slow_team_once_it_has_learnt_that_quick_ones_are_common():
    slow, quick = [("a", 1.0, 20), ("b", 1.0, 20)], [("a", 0.0, 1), ("b", 0.0, 1)]
    novice, veteran = Adaptive([QUICK]), Adaptive([QUICK])
    choices(veteran, 9, quick, gap=5)
    assert novice.team(situation(), QUICK, slow, rate=9.0, waiting_rate=1.0).surplus > 0
    assert veteran.team(situation(), QUICK, slow, rate=9.0, waiting_rate=1.0).surplus < 0
    assert veteran.team(situation(), QUICK, quick, rate=9.0, waiting_rate=1.0).surplus > 0


def test_it_prices_every_mechanism_from_the_same_bids():
    learner, quotes = Adaptive([QUICK, SURE]), [("a", 1.0, 5), ("b", 1.5, 5)]
    choices(learner, 9, quotes)
    scores = learner.scores(situation(learner.searching_since + 20))
    assert scores == pytest.approx([0, (10 - 3 - 0.1) / 21, (20 - 3 - 1) / 30])


@pytest.mark.parametrize(("gap", "best"), [(2, 1), (50, 2)])
def test_a_slow_mechanism_wins_only_where_finds_are_rare(gap, best):
    assert choices(Adaptive([QUICK, SURE]), 9, [("a", 1, 5), ("b", 1, 5)], gap)[-1] == best


def test_it_declines_what_does_not_pay_but_notices_a_change():
    learner, dear = Adaptive([QUICK]), [("a", 20.0, 5), ("b", 20.0, 5)]
    assert sum(choices(learner, 400, dear)) == 20
    assert choices(learner, 5, dear, reward=200.0) == [1] * 5
    assert sum(choices(learner, 900, [])[-100:]) < 10
    assert choices(learner, 9000, [("a", 1, 1), ("b", 1, 1)])[-MEMORY:] == [1] * MEMORY


def test_its_bids_learn_to_bring_what_a_detour_costs_and_never_pass_equation_3():
    def bid_after(received):
        learner = Adaptive([QUICK])
        for amount in received:
            learner.be_paid(0.5, asked=1.0, received=amount)
        return learner.bid(rate=9.0, own_rate=0.1, deviation=10, success=0.5)

    assert [bid_after(pay) for pay in ([], [1, 1], [1, 3], [0, 0])] == [2, 1, 0.5, 2]


@pytest.mark.parametrize("scenario", [1, 2])
def test_it_beats_nl_in_a_short_run(scenario):
    def earned(strategy):
        settings = {"steps": 10_000, "scenario": scenario, "strategy": strategy}
        return comity.run("mechanisms", settings, placement="local", trace=False).metrics["au"]

    assert earned("adaptive") > 1.1 * earned("nl")


def test_prices_stay_bounded_however_rich_the_agents_grow():
    run = local("mechanisms", strategy="adaptive", scenario=2, cooperative_reward=1e6, steps=3000)
    bids = [
        json.loads(text) for kind, text in rows(run, "content_type", "content") if kind == "Bid"
    ]
    assert 0 < max(bid["price"] for bid in bids) <= 3 * 36 / 6.6 / 0.6
    assert {kind for (kind,) in rows(run, "kind", table="decisions")} == {
        "mechanism",
        "team",
        "bid",
    }
