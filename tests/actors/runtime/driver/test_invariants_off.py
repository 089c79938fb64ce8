"""The setting `check_invariants`."""

import pytest
from shortcuts import local

import comity


class Clock(comity.Agent):
    watch = ("ticks",)

    def on_start(self):
        self.ticks = 0
        self.every(1, self.tick)

    def tick(self):
        self.ticks += 1


class Thrifty(comity.Model):
    check_invariants: bool = False

    def build(self):
        return comity.System({"ann": Clock()}, steps=10)

    @comity.invariant
    def stays_small(self, agents):
        return agents["ann"].ticks < 4

    @comity.measure
    def total(self, agents):
        return agents["ann"].ticks


def test_a_setting_turns_invariants_off_but_not_measures():
    assert local(Thrifty).metrics["total"] == 10
    with pytest.raises(comity.RunFailed, match="stays_small"):
        local(Thrifty, check_invariants=True)


def test_a_hunt_checks_invariants_that_are_off_only_by_default():
    assert comity.hunt(Thrifty, trials=1, workers=0).invariant == "stays_small"
    assert not comity.hunt(Thrifty, {"check_invariants": False}, trials=1, workers=0).invariant
