"""Agents that make any legal move at any time, on networks that do their worst."""

from collections import Counter
from functools import partial

import cloudpickle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import model_of

from comity import Agent, on, trace
from comity.actors.runtime.driver.plan import Placement, Plan
from comity.actors.runtime.driver.simulation import Simulation
from comity.protocol import fipa
from comity.protocol.message import PERFORMATIVES
from comity.running.catalog import configure


class Whimsical(Agent):
    """Opens conversations, and as a participant picks from what its own view allows."""

    def __init__(self, protocol, within, leaves):
        self.protocol, self.within, self.leaves = protocol, within, leaves
        self.awaiting = Counter()

    def on_start(self):
        for _ in range(3):
            self.after(self.rng.randrange(4), self.begin)
        if self.leaves and self.rng.random() < 0.4:
            self.after(self.rng.randrange(8), self.leave)

    def begin(self):
        opening = self.rng.choice(list(self.protocol.after_sending))
        talk = self.open(self.protocol, self.find(Agent), opening)
        talk.expect(talk.participants, within=self.within, then=self.callback(talk.participants))
        # Every conversation is called off in the end, so that all of them can close.
        self.after(self.rng.choice([0, 1, 2, 9]), self.call_off, talk)

    def call_off(self, talk):
        talk.cancel(within=self.within, then=self.callback(talk.participants, "cancel"))

    def callback(self, asked, kind=None):
        self.awaiting[kind] += 1
        return partial(self.gathered, asked, kind)

    def gathered(self, asked, kind, answers):
        self.awaiting[kind] -= 1
        heard = [message.sender for message in (*answers, *answers.refused)]
        assert sorted([*heard, *answers.silent]) == sorted(asked)
        talk = answers.conversation
        for name in talk.participants:
            moves = sorted(talk.states[name].sends.keys() - {"cancel"})
            if kind is None and moves != ["not-understood"]:
                talk.send(name, self.rng.choice(moves))

    @on(*PERFORMATIVES)
    def hear(self, message):
        wait = self.rng.choice([0, 0, 1, 3])
        self.after(wait, self.move, message) if wait else self.move(message)

    def move(self, message):
        view = self._port.views.get(message.conversation)
        if type(view) is tuple and (moves := sorted(view[0].sends.keys() - {"not-understood"})):
            self.reply(message, self.rng.choice([*moves * 4, "not-understood"]))
            if self.now < 12:
                self.after(1, self.move, message)


def played(protocol, seed, within, leaves, network, folder=None):
    agents = {name: Whimsical(protocol, within, leaves) for name in "abcd"}
    model = configure(model_of(agents), {"network": network})
    simulation = Simulation(Plan("whimsy", model, seed, Placement("local"), folder, bool(folder)))
    simulation.step(3)
    ports = cloudpickle.loads(cloudpickle.dumps([a._port for a in simulation.agents.values()]))
    assert [list(port.views) for port in ports] == [
        list(agent._port.views) for agent in simulation.agents.values()
    ]
    simulation.run()
    simulation.close()
    return simulation.agents.values()


PROTOCOLS, SEEDS = st.sampled_from(fipa.PROTOCOLS), st.integers(0, 10**6)


@settings(max_examples=200)
@given(PROTOCOLS, SEEDS, st.sampled_from([None, 0, 2]), st.booleans())
def test_on_a_perfect_network_every_cancel_is_settled(protocol, seed, within, leaves):
    for agent in played(protocol, seed, within, leaves, {}):
        assert agent.awaiting["cancel"] == 0
        assert [view for view in agent._port.views.values() if type(view) is not tuple] == []
        if within is None:
            assert agent._port.views == {}


@settings(max_examples=200)
@given(
    PROTOCOLS,
    SEEDS,
    st.integers(0, 3),
    st.booleans(),
    st.fixed_dictionaries(
        {
            "loss": st.sampled_from([0, 0.3]),
            "duplication": st.sampled_from([0, 0.3]),
            "jitter": st.integers(0, 3),
        }
    ),
)
def test_with_deadlines_no_network_strands_an_initiator(protocol, seed, within, leaves, network):
    for agent in played(protocol, seed, within, leaves, network):
        assert agent.awaiting["cancel"] == 0
        assert [view for view in agent._port.views.values() if type(view) is not tuple] == []


@pytest.mark.parametrize("protocol", fipa.PROTOCOLS, ids=repr)
@pytest.mark.parametrize("network", [{}, {"loss": 0.2, "duplication": 0.2, "jitter": 2}], ids=len)
def test_the_trace_check_allows_what_the_live_check_did(protocol, network, tmp_path):
    for seed in range(2):
        played(protocol, seed, 1, True, network, tmp_path / str(seed))
        report = trace.check(tmp_path / str(seed))
        assert report.ok, str(report)
