"""Agents that join and leave."""

import pytest
from shortcuts import play, rows

from comity import Agent, Environment, Message, RunFailed, on


class Member(Agent):
    """Runs each of `deeds` in the step that is its key, and notes its mail."""

    def __init__(self, deeds=None):
        self.deeds = deeds or {}
        self.seen = []

    def on_start(self):
        self.born = self.now
        for step, deed in self.deeds.items():
            self.after(step - self.now, deed, self)

    def look(self):
        self.seen.append((self.now, self.find(Member)))

    def gather(self, answers):
        self.seen.append((self.now, len(answers), [m.content.agent for m in answers.refused]))

    @on("failure", "confirm")
    def note(self, message: Message):
        self.seen.append((self.now, message.performative, message.sender))

    def results(self):
        return {self.name: self.now}


class Worker(Member):
    @on("request", "subscribe")
    def agree(self, request):
        self.reply(request, "agree")
        self.after(5, self.reply, request, "inform")

    @on("cfp")
    def bid(self, call):
        self.reply(call, "propose")


class Register(Environment):
    def start(self):
        self.entries = []

    def joined(self, agent):
        self.entries.append(f"{self.now} +{agent}")

    def left(self, agent):
        self.entries.append(f"{self.now} -{agent}")

    def results(self):
        return {"entries": self.entries}


def test_planned_changes_reach_the_directory_the_world_and_the_trace():
    watcher = Member(dict.fromkeys([1, 2, 3, 4], Member.look))
    agents, run = play(
        {"w": watcher, "guest": Member()}, Register(), joins={"guest": 2}, leaves={"guest": 4}
    )
    assert agents["w"].seen == [(1, ()), (2, ("guest",)), (3, ("guest",)), (4, ())]
    assert run.metrics == {"entries": ["0 +w", "2 +guest", "4 -guest"], "w": 4, "guest": 3}
    events = rows(run, "step", "kind", "agent", table="events")
    assert [(step, kind) for step, kind, name in events if name == "guest" and kind != "timer"] == [
        (2, "join"),
        (4, "leave"),
    ]


def test_a_spawned_agent_is_a_copy_that_starts_in_the_next_step():
    def spawn(parent):
        child = Member()
        parent.spawn("child", child)
        child.seen.append("changed after the spawn")
        parent.look()

    agents, _ = play({"p": Member({1: spawn, 2: lambda p: p.send("child", "confirm")})})
    assert agents["p"].seen == [(1, ())]
    assert (agents["child"].born, agents["child"].seen) == (2, [(2, "confirm", "p")])


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("p", "already uses"),
        ("gone", "already uses"),
        ("environment", "runtime's own"),
        ("", "text"),
    ],
)
def test_a_name_cannot_be_used_twice(name, problem):
    with pytest.raises(RunFailed, match=problem):
        play(
            {"p": Member({3: lambda p: p.spawn(name, Member())}), "gone": Member({0: Agent.leave})}
        )


def test_a_leavers_timers_go_with_it():
    agents, run = play({"a": Member({1: Agent.leave, 2: pytest.fail})})
    assert (agents, run.metrics) == ({}, {"a": 1})


def test_mail_to_a_leaver_comes_back_as_failure():
    deeds = {
        2: lambda a: a.send("gone", "confirm"),
        3: lambda a: a.request("gone", None, then=a.gather),
    }
    agents, run = play({"a": Member(deeds), "gone": Member({1: Agent.leave})})
    assert agents["a"].seen == [(2, "failure", "gone"), (3, 0, ["gone"])]
    assert run.counts == {"dead-letter": 2}


def test_a_participant_that_leaves_fails_what_it_had_agreed_to():
    asker = Member({0: lambda a: a.request(["w", "stays"], None, then=a.gather)})
    agents, _ = play({"a": asker, "w": Worker({1: Agent.leave}), "stays": Worker()})
    assert agents["a"].seen == [(5, 1, ["w"])]


def test_an_initiator_that_leaves_frees_its_participants():
    asker = Member({0: lambda a: a.subscribe("w"), 1: Agent.leave})
    agents, run = play({"a": asker, "w": Worker()})
    assert agents["w"].seen == [(2, "failure", "a")]
    assert agents["w"].open_conversations() == ()
    # The work that was under way may still be reported, to nobody.
    assert rows(run, "performative", "fate")[-2] == ("inform", "dead-letter")


def test_a_bid_from_one_who_has_since_left_can_be_accepted_and_fails():
    def call(agent):
        def dither(bids):
            agent.after(3, lambda: bids.accept(bids[0], then=agent.gather))

        agent.call_for_proposals(["w", "x"], None, then=dither)

    agents, _ = play({"a": Member({0: call}), "w": Worker({1: Agent.leave}), "x": Worker()})
    assert agents["a"].seen == [(2, "failure", "w"), (3, 0, ["w"])]
    assert not any(agent.open_conversations() for agent in agents.values())
