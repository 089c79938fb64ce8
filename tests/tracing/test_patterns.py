"""Each measure against a value worked out by hand, and the fast path against the plain one."""

import json
from collections import Counter
from math import sqrt
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import pytest
from bazaar import Bazaar
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from shortcuts import command, local, model_of, play

import comity
from comity import Agent, BadInput, Content, Environment, Model, System, on
from comity.tracing import shapes
from comity.tracing.conversations import conversations
from comity.tracing.patterns import network
from comity.tracing.patterns.network import Sociogram
from comity.tracing.patterns.scalars import MEASURES
from comity.tracing.patterns.variants import variant_label
from comity.tracing.query import Filter, connect


class Note(Content):
    text: str


class Scripted(Agent):
    """Does each (step, how, to). It answers a request after `pause` steps, or with None never."""

    def __init__(self, script=(), pause=0):
        self.script, self.pause = script, pause

    def on_start(self):
        for step, how, to in self.script:
            self.after(step, self.do, how, to)

    def do(self, how, to):
        if how == "request":
            self.request(to, Note(text="é"), then=self.ignore)  # {"text":"é"} is 13 bytes
        elif how == "act":
            self.act(Note(text=""))  # 11 bytes
        else:
            self.send(to, "inform")

    @on("request")
    def answer(self, request):
        if self.pause is not None:
            self.after(self.pause, self.reply, request, "inform")

    @on("inform")
    def ignore(self, _):
        pass


class Sink(Environment):
    def apply(self, actions):
        pass


class Office(Model):
    """step  0: a asks b, answered at once      5: a asks d, who never answers
    step  1: a asks c, answered in step 4    6: b acts on the environment
    step  8: c tells b                       9: a asks b, answered at once
    """

    def build(self):
        asks = [(0, "request", "b"), (1, "request", "c"), (5, "request", "d"), (9, "request", "b")]
        agents = {
            "a": Scripted(asks),
            "b": Scripted([(6, "act", None)]),
            "c": Scripted([(8, "inform", "b")], pause=3),
            "d": Scripted(pause=None),
        }
        return System(agents, Sink(), steps=10)

    def totals(self, metrics):
        return {"tasks": 2, "reward": 32.0}


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return comity.run(Office, placement="local", out=tmp_path_factory.mktemp("office"))


def listed(table):
    return [tuple(row.values()) for row in table.to_pylist()]


def graph_of(**weights):
    links = [{"sender": a, "receiver": b, "messages": n} for (a, b), n in weights.items()]
    return Sociogram(links)


def test_every_measure_equals_its_value_by_hand(office):
    # Talk in steps 0, 1, 4, 5, 8 and 9 leaves gaps of 1, 3, 1, 3 and 1.
    mean, deviation = 1.8, sqrt(4.2 - 1.8**2)
    expected = {
        "agent_messages": 8,
        "agent_bytes": 4 * 13,
        "environment_messages": 1,
        "environment_bytes": 11,
        "messages_per_step": 8 / 10,
        "messages_per_task": 8 / 2,
        "messages_per_reward": 8 / 32,
        "lost_share": 0,
        "conversations": 5,
        "messages_per_conversation": 8 / 5,
        "latency_mean": (0 + 3 + 0) / 3,
        "latency_p95": 3,
        "unfinished_share": 1 / 5,
        "variants": 3,
        "commonest_variant_share": 3 / 5,
        "density": 6 / 12,  # ab, ba, ac, ca, ad and cb
        "reciprocity": (2 + 2 + 1 + 1) / 8,
        "centralisation": (0 + 1 + 1 + 2) / (3 * 2),  # the degrees are 3, 2, 2 and 1
        "max_betweenness": 3 / 6,  # a is on the way from b to c, b to d and c to d
        "communities": 1,
        "modularity": 0,
        "burstiness": (deviation - mean) / (deviation + mean),
    }
    assert list(expected) == list(MEASURES)
    assert comity.patterns(office).summary == approx(expected)


def test_every_table_equals_its_rows_by_hand(office):
    found = comity.patterns(office.folder)
    assert listed(found.agents) == [
        ("a", 4, 3, 3, 0.5, 0),
        ("b", 2, 3, 2, 0.0, 0),
        ("c", 2, 1, 2, 0.0, 0),
        ("d", 0, 1, 1, 0.0, 0),
    ]
    assert found.matrix() == [[0, 2, 1, 1], [2, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]]
    assert listed(found.links)[:3] == [
        ("a", "b", 2, 26, 0),
        ("b", "a", 2, 0, 0),
        ("a", "c", 1, 13, 0),
    ]
    assert listed(found.performatives) == [("inform", 4, 0, 0), ("request", 4, 52, 0)]
    assert listed(found.protocols) == [
        ("fipa-request", 7, 52, 0, 4, 7 / 4, 1.0, 3.0),
        (None, 1, 0, 0, 1, 1.0, None, None),
    ]
    assert listed(found.outcomes) == [
        ("fipa-request", "done", 3, 0.6),
        ("fipa-request", "unanswered", 1, 0.2),
        (None, "delivered", 1, 0.2),
    ]
    assert listed(found.variants) == [
        ("fipa-request", "request → inform", 3, 0.6),
        ("fipa-request", "request", 1, 0.2),
        (None, "inform", 1, 0.2),
    ]


def test_a_window_has_its_own_messages_and_the_whole_conversations_begun_in_it(office):
    shift = comity.patterns(office, window=4).shift
    wanted = ["first", "last", "agent_messages", "conversations", "latency_mean"]
    assert listed(shift.select([*wanted, "messages_per_step", "messages_per_task"])) == [
        (0, 3, 3, 2, 1.5, 3 / 4, None),
        (4, 7, 2, 1, None, 2 / 4, None),
        (8, 9, 3, 2, 0.0, 3 / 2, None),
    ]
    part = comity.patterns(office, step=(4, 7))
    assert part.summary == comity.patterns(office, window=4).windows[1].summary


def test_the_environments_traffic_is_measured_apart(office):
    found = comity.patterns(office, environment=True)
    assert listed(found.links) == [("b", "environment", 1, 11, 0)]
    assert found.summary["conversations"] == 1


def test_losses_count_and_network_copies_do_not():
    lossy = local(Office, network={"loss": 1.0, "links": [["a", "b"]]})
    found = comity.patterns(lossy)
    assert found.summary["lost_share"] == approx(2 / 6)
    assert ("fipa-request", "lost", 2, 0.4) in listed(found.outcomes)
    doubled = comity.patterns(local(Office, network={"duplication": 1.0}))
    assert doubled.summary["agent_messages"] == 8


def test_latency_includes_the_last_messages_delay():
    agents = {"a": Scripted([(0, "request", "b")]), "b": Scripted()}
    run = local(model_of(agents, steps=9), network={"delay": 2})
    assert comity.patterns(run).summary["latency_mean"] == 4


def test_a_busy_link_is_a_short_path():
    # Through b the way from a to c is 1/10 + 1/10, and directly it is 1.
    assert graph_of(ab=10, bc=10, ac=1).betweenness == {"a": 0, "b": 1 / 2, "c": 0}
    assert graph_of(ab=1, bc=1, ac=10).betweenness["b"] == 0


def test_two_triangles_with_a_bridge_are_two_communities():
    found = graph_of(ab=1, bc=1, ca=1, de=1, ef=1, fd=1, cd=1, aa=50)
    assert found.community == {"a": 0, "b": 0, "c": 0, "d": 1, "e": 1, "f": 1}
    assert found.modularity == approx(2 * (3 / 7 - (7 / 14) ** 2))
    assert found.reciprocity == 0


def test_a_ring_is_not_centralised_and_a_pair_has_no_centre():
    assert graph_of(ab=1, bc=5, cd=1, da=1).centralisation == 0
    assert graph_of(ab=1, ba=3).centralisation is None


def test_betweenness_on_a_large_graph_is_estimated_and_says_so(monkeypatch):
    monkeypatch.setattr(network, "_PATH_BUDGET", 600)
    found = comity.patterns(local("contract-net", bidders=30, rounds=2))
    assert found.as_dict()["betweenness_sources"] == 600 // 60
    assert found.windows[0].network.sources == network._FEWEST_SOURCES
    assert found.agents.to_pylist()[0]["betweenness"] == approx(1, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("bidders", [2, 4, 17])
def test_a_contract_net_counts_3b_plus_1_messages_a_task(bidders):
    summary = comity.patterns(local("contract-net", bidders=bidders, rounds=12)).summary
    assert summary["messages_per_task"] == summary["messages_per_conversation"] == 3 * bidders + 1
    assert (summary["centralisation"], summary["burstiness"]) == (1, -1)


def test_concurrent_bids_are_one_variant_in_whatever_order_they_come():
    found = comity.patterns(local("contract-net", rounds=20, order="shuffled"))
    variant = "4 cfp → 4 propose → accept-proposal + 3 reject-proposal → inform"
    assert listed(found.variants) == [("fipa-contract-net", variant, 20, 1.0)]


def assert_as_if_each_were_followed(run):
    with connect(run) as database:
        talks = list(conversations(database, run, Filter()))
    found = comity.patterns(run)
    assert talks
    outcomes = Counter((talk.protocol, talk.outcome) for talk in talks)
    assert {row[:2]: row[2] for row in listed(found.outcomes)} == outcomes
    variants = Counter(
        (
            talk.protocol,
            variant_label(
                ([row.performative for row in thread.messages], 1) for thread in talk.threads
            ),
        )
        for talk in talks
    )
    assert {row[:2]: row[2] for row in listed(found.variants)} == variants
    assert sum(found.shift["conversations"].to_pylist()) == len(talks)


_RATES = st.sampled_from([0.0, 0.1, 0.4])
_MODELS = [(Bazaar, {}), ("mechanisms", {"steps": 600, "grid": [5, 5]}), ("contract-net", {})]


@pytest.mark.slow
@settings(max_examples=12)
@given(st.sampled_from(_MODELS), _RATES, _RATES, st.integers(0, 2), st.integers(0, 99))
def test_grouping_by_shape_agrees_with_following_every_conversation(
    chosen, loss, duplication, jitter, seed
):
    model, given = chosen
    faults = {"loss": loss, "duplication": duplication, "jitter": jitter}
    with TemporaryDirectory() as out, pytest.MonkeyPatch.context() as patch:
        patch.setattr(shapes, "_STRETCH", 400)
        run = comity.run(model, {**given, "network": faults}, seed=seed, placement="local", out=out)
        assert_as_if_each_were_followed(run)


@pytest.mark.slow
@pytest.mark.parametrize("network", [{}, {"loss": 0.1, "jitter": 2, "environment": True}])
def test_lone_messages_are_counted_in_their_windows_and_answered_ones_are_not_lone(
    network, monkeypatch
):
    class Chatty(Agent):
        def on_start(self):
            self.send("b", "inform")
            self.send(["b", "c"], "inform")
            self.send("c", "inform")
            self.act(Nudge())
            self.after(1, self.on_start)

    class Slow(Agent):
        @on("inform")
        def thank(self, message):
            self.after(3, self.reply, message, "confirm")

    class Nudge(Content):
        pass

    class Echo(Environment):
        def apply(self, actions):
            self.tell("c", Nudge())

    monkeypatch.setattr(shapes, "_STRETCH", 25)
    cast = {"a": Chatty(), "b": Slow(), "c": Agent()}
    _, run = play(cast, settings={"network": network}, environment=Echo(), steps=20)
    assert_as_if_each_were_followed(run)
    frame = run.table("messages").to_pandas()
    outside = (frame.sender == "environment") | (frame.receiver == "environment")
    for environment in (False, True):
        talks = frame[outside == environment].groupby("conversation").step.agg(["min", "size"])
        talks = talks[talks["min"] >= 2]
        expected = talks.groupby((talks["min"] - 2) // 6)["size"]
        shift = comity.patterns(run, step="2:", window=6, environment=environment).shift
        assert shift["conversations"].to_pylist() == list(expected.size())
        assert shift["messages_per_conversation"].to_pylist() == list(expected.mean())


def test_an_imported_log_is_judged_by_the_order_of_its_messages():
    def said(performative, sender, receiver, talk):
        return (
            f"({performative} :sender (agent-identifier :name {sender}) :receiver (set "
            f"(agent-identifier :name {receiver})) :protocol fipa-request "
            f":conversation-id {talk})\n"
        )

    log = ""
    for talk, answers in (("one", ["agree", "inform"]), ("two", ["inform", "agree"])):
        log += said("request", "a@h:1/JADE", "b@h:1/JADE", talk)
        log += "".join(said(answer, "b@h:1/JADE", "a@h:1/JADE", talk) for answer in answers)
    Path("log.acl").write_text(log)
    run = comity.trace.import_(["log.acl"], "imported")
    assert comity.patterns(run).outcomes["outcome"].to_pylist() == ["done", "violation"]
    assert_as_if_each_were_followed(run)


def test_a_silent_run_and_a_failed_one_have_measures():
    silent = comity.patterns(local(model_of({"a": Scripted()}, steps=3))).summary
    assert (silent["agent_messages"], silent["reciprocity"], silent["variants"]) == (0, None, 0)
    with pytest.raises(comity.RunFailed):
        comity.run(Bazaar, {"plant": ["raise", 5]}, placement="local", out="failed")
    assert comity.patterns("failed").last == 5


@pytest.mark.slow
def test_the_command_prints_text_and_json_and_saves_graphml(office):
    text = command("patterns", office.folder, "--graphml", "talk.graphml").stdout
    assert "request → inform" in text
    assert ["reciprocity", "0.75"] in [line.split()[:2] for line in text.splitlines()]
    graph = nx.read_graphml("talk.graphml")
    assert graph["a"]["b"] == {"weight": 2, "distance": 0.5, "bytes": 26, "lost": 0}
    assert graph.nodes["a"]["betweenness"] == 0.5
    data = json.loads(command("patterns", office.folder, "--json", "--window", 5).stdout)
    assert data["summary"] == comity.patterns(office).summary
    assert [window["summary"]["agent_messages"] for window in data["windows"]] == [4, 4]


@pytest.mark.slow
def test_names_stay_text_in_the_terminal_and_in_graphml():
    name = '</node><x a="1">&\x1b[31m'
    Path("log.acl").write_text(
        '(inform :sender (agent-identifier :name "</node><x a=\\"1\\">&\x1b[31m") '
        ":receiver (set (agent-identifier :name b)))"
    )
    comity.trace.import_(["log.acl"], "imported")
    shown = name.replace("\x1b", "\\x1b")
    text = command("patterns", "imported", "--graphml", "talk.graphml").stdout
    assert "\x1b" not in text and shown in text
    assert list(nx.read_graphml("talk.graphml").edges) == [(shown, "b")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"step": 10}, "no step 10: this run's are 0 to 9"),
        ({"step": "7:2"}, "end before they begin"),
        ({"window": 0}, "at least 1 step wide"),
    ],
)
def test_bad_options_name_their_cause(office, options, cause):
    with pytest.raises(BadInput, match=cause):
        comity.patterns(office, **options)


def test_limits_and_existing_files_are_refused(office):
    with pytest.raises(BadInput, match="at least 3 steps wide"):
        comity.patterns(local(model_of({"a": Scripted([(2400, "inform", "a")])})), window=1)
    Path("mine").write_text("kept")
    with pytest.raises(BadInput, match="already exists"):
        comity.patterns(office).write_graphml("mine")
    assert Path("mine").read_text() == "kept"
    with pytest.raises(BadInput, match="no trace"):
        comity.patterns(comity.run(Office, placement="local", trace=False))
