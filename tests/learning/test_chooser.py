"""Choosing among mechanisms, in a model that has nothing to do with the paper's grid."""

import numpy as np
import pytest

import comity
from comity.learning import MechanismChooser

PAYS = {"calm": {"alone": 2, "auction": 5}, "noisy": {"alone": 2, "auction": -1}}


class Foreman(comity.Agent):
    def __init__(self):
        self.chooser = MechanismChooser(["alone", "auction"], min_tries=3)
        self.wrong = 0

    def on_start(self):
        radio = self.rng.choice(list(PAYS))
        way = self.chooser.choose(radio, reward=10)
        self.wrong += PAYS[radio][way] < max(PAYS[radio].values())
        self.chooser.learn(radio, way, np.float32(PAYS[radio][way] + self.rng.random()))
        self.after(1, self.on_start)

    def tables(self):
        return self.chooser.tables()

    def results(self):
        return {"wrong": self.wrong}


def test_it_finds_each_states_best_mechanism_and_a_later_run_starts_from_that():
    class Site(comity.Model):
        def build(self):
            return comity.System({"foreman": Foreman()}, comity.Environment(), steps=60)

        def metrics(self, results):
            return results["foreman"]

    assert comity.run(Site, placement="local", out="first").metrics["wrong"] == 2 * 3
    assert comity.run(Site, start_from="first", placement="local").metrics["wrong"] == 0


def test_it_chooses_only_among_those_that_can_be_used_and_ties_go_to_the_first_listed():
    assert MechanismChooser(["a", "b", "c"]).choose(0, 1, among={"c", "b"}) == "b"


@pytest.mark.parametrize(
    ("use", "said"),
    [
        (lambda chooser: chooser.learn(0, "acution", 1), "did you mean 'auction'"),
        (lambda chooser: chooser.learn(0, "alone", float("nan")), "finite"),
        (lambda chooser: chooser.choose(0, 1, among=[]), "no mechanism"),
        (lambda chooser: MechanismChooser({"alone", "auction"}), "in order"),
    ],
)
def test_a_slip_is_named(use, said):
    with pytest.raises((ValueError, comity.BadInput), match=said):
        use(MechanismChooser(["alone", "auction"]))
