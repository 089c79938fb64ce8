"""The mechanisms model's invariants hold under faults, and notice a broken rule."""

import pytest
from shortcuts import local

import comity
from comity.environment.tasks.walker import Walker
from comity.environment.tasks.world import TaskWorld

CROWDED = {
    "steps": 120,
    "grid": [4, 4],
    "mechanisms": [[0, 0.9], [2, 1.0]],
    "helpers": [1, 2],
    "strategy": 2,
    "patience": 3,
}


def test_checking_changes_no_message():
    checked = local("mechanisms", **CROWDED, check_invariants=True)
    assert checked.digest == local("mechanisms", **CROWDED).digest
    assert checked.at(-1)["environment"].paid_out > 0


def test_pay_from_nowhere_is_noticed(monkeypatch):
    pay = Walker.pay
    monkeypatch.setattr(Walker, "pay", lambda self, now, aic, coop: pay(self, now, aic, 2 * coop))
    with pytest.raises(comity.RunFailed, match="reward_is_conserved"):
        local("mechanisms", **CROWDED, check_invariants=True)


def test_a_helper_in_two_contracts_is_noticed(monkeypatch):
    hire = TaskWorld._hire

    def hire_everyone(self, leader, contract):
        hire(self, leader, contract)
        self.owned[leader.name].pay |= {name: 0.0 for name in self.walkers if name != leader.name}

    monkeypatch.setattr(TaskWorld, "_hire", hire_everyone)
    with pytest.raises(comity.RunFailed, match="helper_holds_one_contract"):
        local("mechanisms", **CROWDED, check_invariants=True)


@pytest.mark.slow
def test_it_survives_a_hunt():
    found = comity.hunt("mechanisms", CROWDED, trials=40, workers=0)
    assert not found.faults and not found.invariant and found.trials == 40, str(found)
