import json
import random
from itertools import pairwise

import pytest
from hubbub import Hubbub
from shortcuts import command, local, play, rows

from comity import Agent, BadInput, Content, Environment, on, trace
from comity.tracing import query
from comity.tracing.trace import causes


def test_a_chain_leads_through_messages_and_timers_to_the_start():
    run = local("contract-net", bidders=2, rounds=2)
    chain = trace.why(run, "bidder-0:2")
    ids = ["manager@1", "manager:1", "bidder-1:1", "manager:2", "bidder-0:2"]
    assert [link.id for link in chain.links] == ids
    assert chain.earlier is None
    short = trace.why(run, "manager:2", depth=1)
    assert ([link.id for link in short.links], short.earlier) == (
        ["bidder-1:1", "manager:2"],
        "manager:1",
    )
    assert [row["id"] for row in short.answers] == ["bidder-0:1", "bidder-1:1"]


@pytest.mark.slow
def test_each_link_is_the_recorded_cause_of_the_next(monkeypatch):
    monkeypatch.setattr(causes, "_READ_AHEAD", 3)
    run = local(Hubbub, 3, network={"jitter": 2, "duplication": 0.2}, order="shuffled")
    cause_of = dict(rows(run, "id", "cause") + rows(run, "id", "cause", table="events"))
    for (id,) in rows(run, "id")[::40]:
        links = trace.why(run, id, depth=None).links
        assert links[-1].id == id and cause_of.get(links[0].id) is None
        for cause, effect in pairwise(links):
            assert effect.inferred or cause_of[effect.id] == cause.id


def test_the_worlds_news_leads_back_to_the_last_action_of_whoever_heard_it(monkeypatch):
    monkeypatch.setattr(causes, "_RECENT_STEPS", 2)
    run = local("mechanisms", steps=400)
    messages = run.table("messages").to_pylist()
    for kind, action in (("Arrived", "Help"), ("Settled", "Hire")):
        news = [r for r in messages if (r["sender"], r["content_type"]) == ("environment", kind)][
            -1
        ]
        chain = trace.why(run, news["id"], depth=None)
        *_, acted, opening, _ = chain.links
        assert (acted.agent, acted.rows[0]["content_type"]) == (news["receiver"], action)
        assert [link for link in chain.links if link.inferred] == [opening]
        assert "may follow from the action above" in str(opening)
        assert chain.links[0].id.startswith("environment@")


class Bell(Environment):
    def apply(self, actions):
        for _, action in actions:
            self.tell("porter", action)


class Guest(Agent):
    def on_start(self):
        self.after(2, self.act, Number(value=1))


def test_news_for_an_agent_that_never_acted_leads_to_the_action_of_another():
    _, run = play({"guest": Guest(), "porter": Agent()}, environment=Bell(), steps=5)
    ids = ["guest@2", "guest:1", "environment@3", "environment:1"]
    assert [link.id for link in trace.why(run, "environment:1", depth=3).links] == ids
    assert [link.id for link in trace.why(run, "environment@3", depth=2).links] == ids[:-1]


@pytest.mark.slow
def test_the_answers_are_those_that_had_arrived_however_the_network_delayed_them():
    run = local("mechanisms", steps=300, network={"jitter": 3})
    messages = run.table("messages").to_pylist()
    firsts = {}
    for row in sorted(messages, key=lambda row: (row["step"], row["round"])):
        if row["performative"] in ("accept-proposal", "reject-proposal"):
            firsts.setdefault(row["conversation"], row["id"])
    assert len(firsts) > 3
    for talk, id in firsts.items():
        own = [row for row in messages if row["conversation"] == talk]
        answers = [row["id"] for row in own if row["performative"] in ("bid", "refuse")]
        assert [row["id"] for row in trace.why(run, id, depth=0).answers] == answers


@pytest.mark.slow
def test_the_mechanisms_surpluses_and_bids_are_on_the_way_to_an_award():
    run = local("mechanisms", steps=300)
    award = trace.show(run, messages=True, performative="accept-proposal")["id"][0].as_py()
    made = {decision.kind: decision.reasons for decision in trace.why(run, award).decisions}
    assert len(made["mechanism"]["scores"]) == 6 and len(made["team"]["bids"]) >= 3
    assert "decided mechanism: action=" in command("trace", "why", run.folder, award).stdout


@pytest.mark.slow
def test_the_ratio_and_kappa_are_on_the_way_to_asking_the_collective():
    run = local("cvi", episodes=1)
    ask = trace.show(run, messages=True, protocol="fipa-request", performative="request")["id"][0]
    data = json.loads(command("trace", "why", run.folder, ask.as_py(), "--json").stdout)
    made = {d["kind"]: d["reasons"] for link in data["links"] for d in link["decisions"]}
    assert {"ratio", "kappa"} <= made["regulation"].keys()


@pytest.mark.parametrize(
    ("id", "problem"),
    [
        ("manager:7", "those of manager run from manager:1 to manager:6"),
        ("manger:1", "did you mean 'manager'"),
        ("manager@9", "no timer of manager"),
        ("environment:1", "environment sent none"),
        ("12", "is not an id"),
    ],
)
def test_an_unknown_id_gets_a_clear_message(id, problem):
    with pytest.raises(BadInput, match=problem):
        trace.why(local("contract-net", rounds=2), id)


class Number(Content):
    value: float


class Counter(Agent):
    """Tells `sink` a number in each step, and in step 3 does something at random."""

    def __init__(self, fault=None):
        self.fault = fault

    def on_start(self):
        unseeded = random.random() if self.now == 3 and self.fault else 0
        self.after(1, self.on_start)
        if self.fault == "silence" and unseeded > 0.5:
            return
        self.decided("count", draw=unseeded)
        self.send("sink", "inform", Number(value=unseeded if self.fault == "content" else 0))

    @on("inform")
    def take(self, message):
        pass


def counting(draw, fault, monkeypatch, steps=6):
    monkeypatch.setattr(random, "random", lambda: draw)
    return play({"a": Counter(), "b": Counter(fault), "sink": Counter()}, steps=steps)[1]


@pytest.mark.parametrize("fault", ["content", "silence"])
@pytest.mark.parametrize("draws", [(0.2, 0.8), (0.8, 0.2)])
def test_an_unseeded_draw_is_traced_to_its_agent_and_step(fault, draws, monkeypatch):
    monkeypatch.setattr(query, "_BATCH_ROWS", 4)
    difference = trace.diff(*(counting(draw, fault, monkeypatch) for draw in draws))
    assert (difference.agent, difference.step, difference.seq) == ("b", 3, 10)
    assert difference.causes.links[-1].id == "b:4" and difference.inputs == {}
    assert difference.decisions[difference.side]["agent"] == "b"
    assert "a draw not from self.rng" in str(difference)


@pytest.mark.slow
def test_equal_runs_have_no_difference_and_other_inputs_are_named():
    a, b, other = local(Hubbub), local(Hubbub), local(Hubbub, 1, network={"loss": 0.1})
    assert trace.diff(a, b) is None
    assert command("trace", "diff", a.folder, b.folder).returncode == 0
    done = command("trace", "diff", a.folder, other.folder, "--json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["inputs"] == {"seed": [0, 1], "network.loss": [0, 0.1]}


def test_a_run_that_ends_sooner_parts_where_it_ends():
    difference = trace.diff(local("contract-net", rounds=2), local("contract-net", rounds=3))
    assert (difference.rows[0], difference.rows[1]["id"], difference.step) == (None, "manager:7", 2)
    assert "has no more messages" in str(difference)
