"""Random runs on several hosts against the same on one. In this process, so that there are many."""

import pickle

import cloudpickle
import pytest
from hubbub import SETTINGS, Hubbub
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import local, record_of
from village import Village

from comity.actors.runtime.clock import Clock, play_steps
from comity.actors.runtime.driver import driver
from comity.actors.runtime.host import control
from comity.actors.runtime.host.host import Host
from comity.actors.runtime.placement.choice import Deployer
from comity.actors.runtime.placement.local import LocalDeployment
from comity.tracing.parts import chunks, encoding


class SplitDeployment(LocalDeployment):
    def __init__(self, rules, count):
        self.all = [Host(rules, number, []) for number in range(count)]
        self.hosts, self.placed, self.clock = list(range(count)), 0, Clock(self)

    def play(self, due, time, last, seconds):
        def exchange(step, round, moment, turns, *limits):
            return [self.all[n].turn(step, round, moment, turns[n], *limits) for n in turns]

        return play_steps(due, time, last, seconds, exchange, self.all[0].rules.ranged)

    def place(self, names, places):
        self.placed += len(names)
        return [n % len(self.all) for n in range(self.placed - len(names), self.placed)]

    def collect(self, stored):
        return [control.collect(host, stored) for host in self.all]

    def call(self, function, arguments):
        return [
            function(self.all[n], *pickle.loads(cloudpickle.dumps(given)))
            for n, given in arguments.items()
        ]


@settings(max_examples=60)
@given(st.integers(0, 10_000), st.sampled_from([2, 3, 20]), SETTINGS)
def test_any_split_over_hosts_leaves_the_record_of_one_host(seed, hosts, chosen):
    expected = record_of(local(Hubbub, seed, **chosen))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Deployer, "open", lambda _, rules, watch: SplitDeployment(rules, hosts))
        assert record_of(local(Hubbub, seed, **chosen)) == expected


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from([2, 5]), SETTINGS, st.sampled_from([0, 0.1]))
def test_so_does_a_model_with_a_space_services_and_crashes(seed, hosts, chosen, crash):
    chosen = {**chosen, "steps": 8, "network": {**chosen["network"], "crash": crash}}
    expected = record_of(local(Village, seed, **chosen))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Deployer, "open", lambda _, rules, watch: SplitDeployment(rules, hosts))
        patch.setattr(chunks, "_LEAST_PART_SIZE", 1)
        patch.setattr(encoding, "_ROWS", 50)
        patch.setattr(driver, "SLICE_SECONDS", 0)
        assert record_of(local(Village, seed, **chosen)) == expected
