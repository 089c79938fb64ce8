"""Agents that make any legal move at any time, on networks that do their worst."""

from collections import Counter
from functools import partial

import cloudpickle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import model_of, record_of

from comity import Agent, load, on, trace
from comity.actors.runtime.driver.plan import Placement, Plan
from comity.actors.runtime.driver.simulation import Simulation
from comity.protocol import fipa
from comity.protocol.ends import End
from comity.protocol.performatives import PERFORMATIVES
from comity.running.catalog import configure


class Whimsical(Agent):
    """Opens conversations, and as a participant picks from what its own view allows."""

    def __init__(self, protocol, within, leaves):
        self.protocol, self.within, self.leaves = protocol, within, leaves
        self.awaiting = Counter()
        self.called_off = set()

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
        self.called_off.add(talk.id)
        talk.cancel(within=self.within, then=self.callback(talk.participants, "cancel"))

    def callback(self, asked, kind=None):
        self.awaiting[kind] += 1
        return partial(self.gathered, asked, kind)

    def gathered(self, asked, kind, answers):
        self.awaiting[kind] -= 1
        heard = [message.sender for message in (*answers, *answers.refused)]
        talk = answers.conversation
        if kind is None and talk.id in self.called_off:  # only some refused the cancel
            assert {*heard, *answers.silent} <= {*asked}
            return
        assert sorted([*heard, *answers.silent]) == sorted(asked)
        if kind == "cancel" and talk.participants:
            self.after(1, self.call_off, talk)
        for name in talk.participants:
            moves = [move for move in talk.legal_moves(name) if move != "cancel"]
            if kind is None and moves != ["not-understood"]:
                talk.send(name, self.rng.choice(moves))

    @on(*PERFORMATIVES)
    def hear(self, message):
        wait = self.rng.choice([0, 0, 1, 3])
        self.after(wait, self.move, message) if wait else self.move(message)

    def move(self, message):
        moves = [move for move in self.legal_moves(message) if move != "not-understood"]
        if moves and not message.conversation.startswith(f"{self.name}:"):
            self.reply(message, self.rng.choice([*moves * 4, "not-understood"]))
            if self.now < 12 and message.performative != "cancel":
                self.after(1, self.move, message)


class Lawless(Whimsical):
    """Also makes moves that its table does not allow, and answers what is long over."""

    def move(self, message):
        if self.now < 12 and self.rng.random() < 0.3:
            self.reply(
                message, self.rng.choice(["inform", "failure", "agree", "propose", "cancel"])
            )
        else:
            super().move(message)

    def gathered(self, asked, kind, answers):
        self.record("answers", len(answers) + len(answers.refused) / 10)


def played(protocol, seed, within, leaves, network, folder=None, kind=Whimsical):
    agents = {name: kind(protocol, within, leaves) for name in "abcd"}
    model = configure(model_of(agents), {"network": network, "check_protocols": kind is Whimsical})
    simulation = Simulation(Plan("whimsy", model, seed, Placement("local"), folder, bool(folder)))
    simulation.step(3)
    for agent in simulation.agents.values():
        copy = cloudpickle.loads(cloudpickle.dumps(agent))
        assert copy.open_conversations() == agent.open_conversations()
    simulation.run()
    simulation.close()
    return simulation.agents.values()


def begun_and_open(agent):
    return [id for id in agent.open_conversations() if id.startswith(f"{agent.name}:")]


PROTOCOLS, SEEDS = st.sampled_from(fipa.PROTOCOLS), st.integers(0, 10**6)


@pytest.mark.slow
@settings(max_examples=200)
@given(PROTOCOLS, SEEDS, st.sampled_from([None, 0, 2]), st.booleans())
def test_on_a_perfect_network_every_cancel_is_settled(protocol, seed, within, leaves):
    for agent in played(protocol, seed, within, leaves, {}):
        assert agent.awaiting["cancel"] == 0
        assert begun_and_open(agent) == []
        if within is None:
            assert agent.open_conversations() == ()


@pytest.mark.slow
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
        assert begun_and_open(agent) == []


@pytest.mark.slow
@pytest.mark.parametrize("protocol", fipa.PROTOCOLS, ids=repr)
@pytest.mark.parametrize("network", [{}, {"loss": 0.2, "duplication": 0.2, "jitter": 2}], ids=len)
def test_the_trace_check_allows_what_the_live_check_did(protocol, network, tmp_path):
    for seed in range(2):
        played(protocol, seed, 1, True, network, tmp_path / str(seed))
        report = trace.check(tmp_path / str(seed))
        assert report.ok, str(report)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", fipa.PROTOCOLS, ids=repr)
@pytest.mark.parametrize("network", [{}, {"loss": 0.2, "duplication": 0.2, "jitter": 2}], ids=len)
def test_the_inlined_moves_are_those_of_the_plain_rules(protocol, network, tmp_path, monkeypatch):
    def records(label):
        for seed in range(3):
            played(protocol, seed, 2, True, network, tmp_path / f"{label}{seed}", Lawless)
            yield record_of(load(tmp_path / f"{label}{seed}"))

    quick = list(records("quick"))
    monkeypatch.setattr(End, "quick_sends", {})
    monkeypatch.setattr(End, "quick_receives", {})
    assert list(records("plain")) == quick
    assert any(record["counts"].get("violation") for record in quick)
