"""Network conditions."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
from bazaar import Bazaar
from hypothesis import given, settings
from hypothesis import strategies as st
from shortcuts import local, play, rows

import comity


class Tick(comity.Content):
    step: int


class Beacon(comity.Agent):
    """Tells everyone the step, each step."""

    def __init__(self):
        self.heard = []

    def on_start(self):
        self.send(self.find(Beacon), "inform", Tick(step=self.now))
        self.after(1, self.on_start)

    @comity.on("inform")
    def hear(self, tick: comity.Message[Tick]):
        self.heard.append((tick.sender, tick.content.step, self.now))


class Line(comity.Environment):
    """a and b stand still, and c walks away."""

    def positions(self):
        return {"a": (0, 0), "b": (3, 4), "c": np.array([self.now, 0])}


def beacons(network, steps=10):
    agents, run = play({n: Beacon() for n in "abc"}, Line(), {"network": network}, steps=steps)
    return {name: agent.heard for name, agent in agents.items()}, run


def steps_heard(heard, sender):
    return [sent for name, sent, _ in heard if name == sender]


def test_loss_and_duplication_come_at_about_their_rates():
    _, run = beacons({"loss": 0.3, "duplication": 0.2}, steps=1000)
    assert run.counts["dropped"] / run.messages == pytest.approx(0.3, abs=0.02)
    assert run.counts["duplicated"] / run.messages == pytest.approx(0.7 * 0.2, abs=0.02)


def test_a_message_takes_its_delay_and_up_to_its_jitter_more():
    heard, run = beacons({"delay": 2, "jitter": 3}, steps=60)
    assert {now - sent for _, sent, now in heard["a"]} == {2, 3, 4, 5}
    for step, delay, fate in rows(run, "step", "delay", "fate"):
        assert fate == ("delivered" if step + delay < 60 else "pending")


def test_a_partition_holds_for_its_steps():
    heard, run = beacons({"partitions": [{"groups": [["a"]], "start": 3, "end": 6}]})
    assert steps_heard(heard["a"], "b") == steps_heard(heard["c"], "a") == [0, 1, 2, 6, 7, 8, 9]
    assert steps_heard(heard["b"], "c") == list(range(10))
    assert Counter(rows(run, "dropped_by")) == {("partition",): 12, (None,): 48}


def test_a_range_follows_the_agents_as_they_move():
    heard, _ = beacons({"range": 5})
    assert steps_heard(heard["a"], "c") == [0, 1, 2, 3, 4, 5]
    assert steps_heard(heard["b"], "c") == [0, 1, 2, 3, 4, 5, 6]
    assert steps_heard(heard["a"], "b") == list(range(10))


def test_a_world_that_fails_to_give_positions_is_named_with_the_step():
    class Blind(Line):
        def positions(self):
            return {"a": (1 / (3 - self.now), 0)}

        def snapshot(self):
            return None

    with pytest.raises(comity.RunFailed, match="in step 3, giving positions") as caught:
        play({n: Beacon() for n in "abc"}, Blind(), {"network": {"range": 5}}, steps=9)
    assert {step for (step,) in rows(comity.load(caught.value.folder), "step")} == {0, 1, 2}


@pytest.mark.parametrize("topology", [nx.path_graph(3), [["a", "b"], ["c", "b"]], "line.graphml"])
def test_a_topology_is_a_graph_its_edges_or_its_file(topology):
    nx.write_graphml(nx.path_graph(3), "line.graphml")
    heard, _ = beacons({"topology": topology}, steps=1)
    senders = {name: [sender for sender, _, _ in got] for name, got in heard.items()}
    assert senders == {"a": ["b"], "b": ["a", "c"], "c": ["b"]}


def test_a_run_files_graph_lies_beside_it(tmp_path):
    (tmp_path / "files").mkdir()
    nx.write_graphml(nx.Graph([("manager", "bidder-2")]), "files/pair.graphml")
    text = 'model = "contract-net"\nsettings.network.topology = "pair.graphml"'
    (tmp_path / "files/net.toml").write_text(text)
    assert local("files/net.toml", rounds=5).metrics["checksum"] == 2 * 5


def test_a_directed_graph_carries_mail_one_way():
    heard, _ = beacons({"topology": nx.DiGraph([("a", "b")])}, steps=1)
    assert heard == {"a": [], "b": [("a", 0, 0)], "c": []}


def test_a_budget_lets_through_each_senders_first_messages_of_a_step():
    heard, _ = beacons({"budget": 1}, steps=2)
    assert [len(heard[name]) for name in "abc"] == [4, 2, 0]


@pytest.mark.parametrize(
    ("scope", "lost"),
    [
        ({"links": [["seller-*", "buyer"]]}, {"propose"}),
        ({"performatives": ["reject-proposal"]}, {"reject-proposal"}),
        ({"protocols": ["fipa-contract-net"]}, {"cfp"}),
        ({"protocols": ["fipa-request"]}, set()),
        ({}, {"cfp"}),
        ({"environment": True}, {"cfp", "request"}),
    ],
)
def test_a_condition_keeps_to_its_scope(scope, lost):
    run = local(Bazaar, spawns=[], network={"rules": [{"loss": 1, **scope}]})
    assert {verb for verb, fate in rows(run, "performative", "fate") if fate == "dropped"} == lost


def test_a_duplicate_in_a_conversation_is_recorded_and_handled_once():
    perfect, doubled = local("contract-net"), local("contract-net", network={"duplication": 1})
    assert doubled.metrics == perfect.metrics
    assert doubled.counts == {"duplicate": perfect.messages, "duplicated": perfect.messages}


def test_conditions_that_touch_no_message_leave_the_digest_alone():
    idle = {"loss": 1, "performatives": ["proxy"]}
    assert local(Bazaar, network=idle).digest == local(Bazaar).digest


@pytest.mark.slow
@settings(max_examples=30)
@given(
    seed=st.integers(0, 999),
    network=st.fixed_dictionaries(
        {},
        optional={
            "loss": st.floats(0, 1),
            "duplication": st.floats(0, 1),
            "delay": st.integers(0, 4),
            "jitter": st.integers(0, 9),
            "range": st.floats(0, 12),
            "budget": st.integers(0, 5),
            "environment": st.just(False),
            "partitions": st.just([{"groups": [["buyer", "pedlar-*"]], "start": 5, "end": 14}]),
        },
    ),
)
def test_every_message_is_accounted_for_under_any_conditions(seed, network):
    run = local(Bazaar, seed, sellers=3, network={**network, "spawned": True})
    copies = rows(run, "id", "receiver", "copy")
    fates = Counter(fate for (fate,) in rows(run, "fate"))
    assert run.status == "finished"
    assert len(copies) == len(set(copies)) == run.messages + run.counts.get("duplicated", 0)
    for fate in ("dropped", "dead-letter", "pending", "late", "duplicate"):
        assert fates.pop(fate, 0) == run.counts.get(fate, 0)
    assert set(fates) <= {"delivered"}


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        ({"loss": 1.5}, "network.loss = 1.5: input should be less than or equal to 1"),
        ({"duplication": -0.1}, "network.duplication"),
        ({"los": 0.1}, "did you mean 'loss'"),
        ({"partitions": [{"groups": [["bider-1"]]}]}, "did you mean 'bidder-1'"),
        ({"partitions": [{"groups": [["manager"]], "start": 4, "end": 2}]}, "must come after"),
        ({"partitions": [{"groups": [["bider-*"]]}]}, r"unknown agent 'bider-\*'"),
        ({"topology": [[0, 9]]}, "no agent 9"),
        ({"topology": [["manager", "bidder-*"]]}, r"unknown agent 'bidder-\*'"),
        ({"topology": "missing.graphml"}, "cannot read missing.graphml"),
        ({"loss": 1, "performatives": ["propos"]}, "did you mean 'propose'"),
        ({"loss": 1, "protocols": ["contract-net"]}, "did you mean 'fipa-contract-net'"),
        ({"range": 3}, "positions"),
    ],
)
def test_bad_conditions_are_refused_with_the_cause(network, cause, tmp_path):
    with pytest.raises(comity.BadInput, match=cause):
        local("contract-net", network=network)
    assert not list(tmp_path.iterdir())
