"""The rescue model's mechanisms, on good and bad networks."""

import json
from collections import defaultdict
from statistics import mean

import pytest
from shortcuts import local, record_of, rows

import comity
from comity.actors.rescue.model import Rescue
from comity.environment.rescue.world import RescueWorld

BY_RADIO = ["auction", "local-search", "collective"]
ROUGH = {"loss": 0.2, "duplication": 0.2, "jitter": 3, "crash": 0.01, "environment": True}


def town(mechanism, seed=0, **settings):
    settings = {"districts": [1, 1], "episodes": 1} | settings
    return local("rescue", seed, mechanism=mechanism, **settings)


def radio(run):
    mail = run.table("messages").to_pylist()
    return [row for row in mail if "environment" not in (row["sender"], row["receiver"])]


def test_the_convention_uses_no_radio():
    run = town("alone")
    assert radio(run) == [] and 0 < run.metrics["saved"] < 1


@pytest.mark.parametrize("mechanism", BY_RADIO)
def test_a_mechanism_keeps_to_its_protocols_and_to_the_radios_range(mechanism):
    run = town(mechanism, radio=6, network={"range": 6})
    assert radio(run) and comity.trace.check(run).ok
    assert "dropped" not in run.counts


@pytest.mark.slow
def test_each_mechanism_saves_more_than_the_convention_and_less_once_the_radio_is_dead():
    def saved(mechanism, **network):
        runs = (town(mechanism, seed, episodes=3, network=network) for seed in range(3))
        return mean(run.metrics["saved"] for run in runs)

    alone = saved("alone")
    for mechanism in BY_RADIO:
        assert saved(mechanism) > max(alone, saved(mechanism, loss=1))


@pytest.mark.parametrize("mechanism", ["auction", "collective"])
def test_deadlines_grow_to_fit_a_delay_that_nobody_is_told_of(mechanism):
    mail = radio(town(mechanism, network={"delay": 2}))
    asks = [row for row in mail if row["performative"] in ("cfp", "query-ref")]
    assert asks[-1]["reply_by"] - asks[-1]["step"] == 4


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", [*BY_RADIO, "learnt"])
def test_the_rescue_goes_on_under_every_fault_at_once(mechanism):
    run = town(mechanism, episodes=5, network=ROUGH)
    assert run.status == "finished" and run.metrics["saved"] > 0
    assert "not-understood" not in run.counts


@pytest.mark.slow
def test_learners_try_every_mechanism_and_tell_a_bad_radio_from_a_good_one():
    network = {"loss": 0.8, "links": [["d0-*", "*"]]}
    run = town("learnt", districts=[2, 1], episodes=5, network=network)
    chosen, states = set(), defaultdict(set)
    for agent, step, kind, reasons in rows(
        run, "agent", "step", "kind", "reasons", table="decisions"
    ):
        if kind == "mechanism":
            chosen.add(json.loads(reasons)["chosen"])
            if step >= 200:
                states[agent[:2]].add(json.loads(reasons)["radio"])
    assert chosen == {"alone", *BY_RADIO}
    assert states == {"d0": {"lossy and quick"}, "d1": {"clear and quick"}}


def test_every_mechanism_meets_the_same_disasters():
    def second_earthquake(mechanism):
        scenes = dict(rows(town(mechanism, episodes=2), "step", "state", table="world"))
        return json.loads(scenes[50])

    assert second_earthquake("alone") == second_earthquake("auction")


def test_an_invariant_catches_a_world_that_loses_a_person():
    class Careless(RescueWorld):
        def apply(self, actions):
            self.disaster.buried.popitem()
            super().apply(actions)

    class Leaky(Rescue):
        def build(self, rng):
            system = super().build(rng)
            system.environment.__class__ = Careless
            return system

    with pytest.raises(comity.RunFailed, match="everyone_is_accounted_for"):
        local(Leaky)


@pytest.mark.parametrize(
    ("tactics", "words"), [({"wiat": 3}, "wait"), ({"activation": 2}, "activation")]
)
def test_a_wrong_tactic_is_refused_by_name(tactics, words):
    with pytest.raises(comity.BadInput, match=words):
        town("alone", tactics=tactics)


def test_the_history_is_the_same_on_ray(shared_ray):
    settings = {"mechanism": "learnt", "episodes": 5, "districts": [1, 1], "network": ROUGH}
    there = comity.run("rescue", settings, placement="packed", hosts=2)
    assert record_of(there) == record_of(local("rescue", **settings))
