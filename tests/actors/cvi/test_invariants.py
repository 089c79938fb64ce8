"""The taxi model's invariants hold under faults, and notice a broken rule."""

import pytest
from shortcuts import local

import comity
from comity.environment.taxi.world import DELIVERY_REWARD, PICK, PUT, Rules

SHORT = {"episodes": 3, "episode_cap": 150, "greedy_cap": 30, "learner": "planning"}


def test_checking_changes_no_message():
    checked = local("cvi", **SHORT, check_invariants=True)
    assert checked.digest == local("cvi", **SHORT).digest
    assert checked.at(-1)["environment"].deliveries > 0


def stolen(taxi, statuses, action, reward):
    return tuple(taxi + 1 if status > 0 else status for status in statuses), reward


def boarded_from_afar(taxi, statuses, action, reward):
    return tuple(status or (taxi + 1) * (action == PICK) for status in statuses), reward


def paid_for_nothing(taxi, statuses, action, reward):
    return statuses, DELIVERY_REWARD if action == PUT else reward


@pytest.mark.parametrize(
    ("bug", "invariant"),
    [
        (stolen, "passenger_is_in_one_taxi"),
        (boarded_from_afar, "passenger_is_in_one_taxi"),
        (paid_for_nothing, "reward_is_conserved"),
    ],
)
def test_a_broken_rule_is_noticed(monkeypatch, bug, invariant):
    act = Rules.act

    def act_wrongly(self, taxi, cell, statuses, action):
        cell, statuses, reward = act(self, taxi, cell, statuses, action)
        return cell, *bug(taxi, statuses, action, reward)

    monkeypatch.setattr(Rules, "act", act_wrongly)
    with pytest.raises(comity.RunFailed, match=invariant):
        local("cvi", episodes=3, check_invariants=True)


@pytest.mark.slow
def test_it_survives_a_hunt():
    found = comity.hunt("cvi", SHORT, trials=10, workers=0)
    assert not found.faults and not found.invariant and found.trials == 10, str(found)
